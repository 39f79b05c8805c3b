#pragma once

#include <optional>
#include <vector>

#include "engine/exec/context.h"
#include "engine/exec/flow.h"

namespace pg_gpu::engine {

// One side of a join, written out, with the arrays of kernels/join_table.h to find its rows by key.
struct BuiltSide {
  Table rows;
  codegen::JoinTable table;
  std::vector<device::Buffer> arrays;
};

// How a table will be probed.
struct Probing {
  double rows = 0;  // About. With 0, the table's rows stay as they were written.
  bool any_row_will_do = false;
  bool can_be_built_instead = false;
  double most_rows = 0;
};

// `keys` are over the flow's slots. Returns nothing if the probing side can be built instead, and a
// very common key makes that the better choice.
std::optional<BuiltSide> build_side(Context& context, const Flow& flow,
                                    const std::vector<plan::Expression>& keys,
                                    std::shared_ptr<const codegen::JoinKey> key, Probing probing);

}  // namespace pg_gpu::engine
