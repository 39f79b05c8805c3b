#pragma once

#include "engine/exec/context.h"
#include "engine/exec/flow.h"

namespace pg_gpu::engine {

bool must_be_coded(Context& context, const Flow& flow, const plan::SortKey& key);
bool must_be_coded(Context& context, const Flow& flow, const plan::AggregateCall& call);

// Plain texts that the device cannot order by itself get dictionaries of their own, which runs the
// flow and takes the distinct ones through the host. Both functions point their last argument at
// such columns.
void code_texts_to_sort(Context& context, Flow& flow, std::vector<plan::SortKey>& keys);
void code_texts_to_rank(Context& context, Flow& flow, plan::AggregateCall& call);

}  // namespace pg_gpu::engine
