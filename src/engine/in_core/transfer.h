#pragma once

// Predicate transfer: the keys that one side of a join can have are tested where the other side's
// rows are scanned, before those are grouped, appended or built into a table.

#include <memory>
#include <vector>

#include "engine/exec/context.h"
#include "engine/in_core/lineage.h"

namespace pg_gpu::engine {

struct KeySet {
  codegen::JoinTable table;
  std::vector<device::Buffer> held;
  double passing = 1;  // The share of rows that has passed it, by estimate; 1 until it is tested.
};

// A set on its way down. Rows whose column is not in it may be dropped.
struct Transfer {
  std::shared_ptr<KeySet> keys;
  std::uint32_t column;
  bool is_past_breaker;  // Before that, the join's own bitmap does the same.
};
using Transfers = std::vector<Transfer>;

// Which side of a join is opened first, and so passes its keys to the other.
struct TransferPlan {
  bool starts_left = true;
  bool to_built_side = true;
  const plan::JoinKey* collected = nullptr;  // A key that is worth a set of its own.
};

TransferPlan plan_transfer(const Context& context, const plan::Fragment& fragment,
                           const std::vector<Need>& needs, const plan::Join& join);

// For the second side: the tables that the first has probed by the same keys, or else a set of its
// keys, for which `first` is written out.
Transfers transfers_from(Context& context, Flow& first, const plan::Join& join,
                         const TransferPlan& plan);

// Unless it would drop too few rows.
void test_keys(Context& context, Flow& flow, const Transfer& transfer);

// The share of an operator's rows that is left, once its flow has been built.
double passing_share(const Transfers& transfers);

}  // namespace pg_gpu::engine
