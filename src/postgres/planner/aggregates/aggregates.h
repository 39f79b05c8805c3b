#pragma once

#include <vector>

#include "postgres/planner/aggregates/rollup.h"
#include "postgres/planner/aggregates/totals.h"

namespace pg_gpu::postgres {

// Builds an Aggregate operator from its keys, and from the expressions that use its result. A call
// that needs its group's rows in order gets a Window beneath, of which any row's value is taken.
class AggregateBuilder final : public TotalsBuilder {
 public:
  using Order = std::vector<plan::SortKey>;

  // `inputs` are the child's outputs, and `order` is that of its rows, if the query gives them one.
  AggregateBuilder(FragmentBuilder& builder, plan::OperatorId child, const List* inputs = NIL,
                   Order order = {});

  // All keys come first. With no `comparison`, a key is taken as the device holds it.
  void add_key(Expr* key, Oid comparison = InvalidOid, Oid collation = InvalidOid);

  // Rewrites expressions over groups of input rows as expressions over the operator's columns, and
  // adds the calls for that.
  List* lift(List* expressions);
  // Whether a lifted column is 0 rather than NULL where there are no rows.
  bool is_count(const Var& column) const;

  plan::OperatorId finish(double groups, Rollup* finer = nullptr);

 private:
  struct Key {
    Expr* source;
    bool is_rank;
  };

  Expr* add_call(plan::AggregateCall call, Oid type, Oid collation) override;
  Expr* any_value_of(Expr* value);
  Expr* any_value_of(plan::Expression value, const Expr* like);
  Expr* replacement(Expr* expression);
  Expr* add_aggref(const Aggref& call);
  Expr* over_group(plan::AggregateFunction function, Expr* value, Expr* filter);

  // These are in ordered_aggregates.cpp.
  Expr* assemble(const Aggref& call);
  const Order& any_one_order();
  bool is_made_of_keys(Expr* value) const;
  Expr* percentile(const Aggref& call);
  Expr* hypothetical(const Aggref& call);
  Expr* mode(const Aggref& call);
  Order order_of(const Aggref& call, const List* clauses);
  plan::Expression ordered_argument(const Aggref& call, plan::SortKey& key);
  // For the group, from a window's column that has one of those arguments.
  Expr* chosen_argument(const Aggref& call, plan::Expression column);
  // Puts each group's rows in this order, and gives the call's column. `peers` are the first keys.
  plan::Expression over_ordered(Order order, plan::WindowCall call, std::size_t peers = 0,
                                plan::FrameEdge frame = plan::FrameEdge::partition);

  Source source_;
  const List* inputs_;
  Order input_order_;
  plan::Aggregate aggregate_;
  std::vector<Key> keys_;
  bool is_total_ = true;  // No key has a comparison, so a group may have no rows.
  Order sorted_by_;
  Order numbering_;
  Source broadcast_source_ = 0;
  std::vector<plan::AggregateCall> broadcast_;
};

}  // namespace pg_gpu::postgres
