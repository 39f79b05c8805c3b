#pragma once

// Plain texts that the device cannot order by their bytes are replaced by their ranks in a
// TextOrder (storage/text_orders.h).

#include "engine/exec/context.h"
#include "engine/exec/flow.h"

namespace pg_gpu::engine {

bool must_be_ranked(Context& context, const Flow& flow, const plan::SortKey& key);
bool must_be_ranked(Context& context, const Flow& flow, const plan::AggregateCall& call);

// Where that is so, both run the flow, and point their last argument at a new column of ranks.
void rank_texts(Context& context, Flow& flow, std::vector<plan::SortKey>& keys);
// Returns the texts by their ranks, or else null.
ColumnPointer rank_texts(Context& context, Flow& flow, plan::AggregateCall& call);

}  // namespace pg_gpu::engine
