#pragma once

#include "engine/exec/context.h"
#include "engine/exec/flow.h"

namespace pg_gpu::engine {

bool must_be_coded(Context& context, const Flow& flow, const plan::SortKey& key);
bool must_be_coded(Context& context, const Flow& flow, const plan::AggregateCall& call);

// Plain texts that the device cannot order by their bytes get ranks, or else dictionaries of their
// own, which takes the distinct ones through the host. Either runs the flow. Both functions point
// their last argument at such columns.
void code_texts_to_sort(Context& context, Flow& flow, std::vector<plan::SortKey>& keys);
void code_texts_to_rank(Context& context, Flow& flow, plan::AggregateCall& call);

}  // namespace pg_gpu::engine
