#pragma once

#include <vector>

#include "postgres/planner/aggregates/totals.h"

extern "C" {
#include "nodes/plannodes.h"
}

namespace pg_gpu::postgres {

// Builds the operators for a WindowAgg. Throws Refusal and PostgresError.
class WindowBuilder final : public TotalsBuilder {
 public:
  // `inputs` are the outputs of its child, and `outer_keys` split every partition further.
  WindowBuilder(FragmentBuilder& builder, const WindowAgg& node, const List* inputs,
                FragmentBuilder::Expressions outer_keys, bool input_has_order);

  // Replaces window functions by expressions over new columns.
  List* lift(List* expressions);

  // Not if all it computes are totals of whole partitions.
  bool needs_order() const;
  // How many rows of each partition matter, if they come in this order.
  std::uint64_t rows_wanted(const std::vector<plan::SortKey>& order) const;
  plan::OperatorId finish(plan::OperatorId child);

 private:
  bool assembles_quickly() const override;
  Expr* add_call(plan::AggregateCall call, Oid type, Oid collation) override;
  Expr* add_call(plan::WindowCall call, Oid type, Oid collation);
  Expr* add_function(const WindowFunc& function);
  Expr* add_aggregate(const WindowFunc& function);
  plan::FrameBound bound(bool is_end);
  plan::Expression value_at_distance(Expr* distance, bool preceding);
  plan::Expression group_at_distance(plan::Expression distance);
  void keep_from_going_back(plan::FrameBound& bound);

  const WindowAgg& node_;
  const List* inputs_;
  Source source_;
  Source groups_source_ = 0;  // Of the rows' dense ranks, if the frame counts GROUPS.
  bool has_order_;
  plan::Window window_;
};

}  // namespace pg_gpu::postgres
