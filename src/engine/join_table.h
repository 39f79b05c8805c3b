#pragma once

#include <vector>

#include "engine/context.h"

namespace pg_gpu::engine {

// One side of a join, written out, with the arrays of kernels/join_table.h to find its rows by key.
struct BuiltSide {
  Table rows;
  codegen::JoinTable table;
  std::vector<device::Buffer> arrays;
};

// `keys` are over the flow's slots. If `any_row_will_do`, the table has one row for each key.
// `probes` is about how many there will be; with 0, the rows stay as they were written.
BuiltSide build_side(Context& context, const Flow& flow, const std::vector<plan::Expression>& keys,
                     std::shared_ptr<const codegen::JoinKey> key, bool any_row_will_do,
                     double probes);

}  // namespace pg_gpu::engine
