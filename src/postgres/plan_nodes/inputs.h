#pragma once

#include <span>
#include <vector>

#include "postgres/cache/scan/run_input.h"
#include "postgres/plan_nodes/fragment_plan.h"

extern "C" {
#include "nodes/params.h"
}

namespace pg_gpu::postgres {

// A partition that is pruned stays closed, and has no rows. Throws PostgresError.
std::vector<RunInput> open_inputs(const FragmentPlan& fragment, ParamListInfo parameters);
void close_inputs(std::span<const RunInput> inputs);

}  // namespace pg_gpu::postgres
