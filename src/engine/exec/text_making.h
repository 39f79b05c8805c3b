#pragma once

#include "engine/exec/context.h"
#include "engine/exec/flow.h"

namespace pg_gpu::engine {

// Runs the flow, and makes the new texts of a formula over its columns. They become further
// columns, which take the calls' places in the formula. Returns conditions for the rows where one
// is in doubt.
std::vector<plan::Expression> make_texts(Context& context, Flow& flow, plan::Expression& formula);

}  // namespace pg_gpu::engine
