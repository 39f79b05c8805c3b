#pragma once

#include <optional>

#include "engine/exec/context.h"
#include "engine/exec/flow.h"

namespace pg_gpu::engine {

// Spares most texts their ranking, where only the `wanted` first of each group matter. A sample's
// text at that place is the group's pivot, and no row that surely comes after it can be wanted.
// Returns a condition that is false for those, over columns that it adds to the flow; or nothing,
// if the rows are few or the device cannot compare them. NULLs always pass.
std::optional<plan::Expression> not_after_pivot(Context& context, Flow& flow,
                                                const std::vector<plan::Expression>& groups,
                                                const plan::SortKey& key, std::uint64_t wanted);

// Likewise where the `wanted` first of all rows matter, for a key that is no text. The pivot is a
// constant, which a scan can test before it reads other columns.
std::optional<plan::Expression> not_after_sample(Context& context, const Flow& flow,
                                                 plan::SortKey key, std::uint64_t wanted);

// Likewise where one row of each group is wanted, for a key that is a whole number or a time. The
// pivot is then the group's best value. Nothing if the groups are small.
std::optional<plan::Expression> not_after_best(Context& context, Flow& flow,
                                               const std::vector<plan::Expression>& groups,
                                               const plan::SortKey& key);

}  // namespace pg_gpu::engine
