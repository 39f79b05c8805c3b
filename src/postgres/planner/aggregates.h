#pragma once

#include <vector>

#include "plan/fragment.h"
#include "postgres/planner/expressions.h"

namespace pg_gpu::postgres {

// Builds an Aggregate operator from its keys, and from the expressions that use its result. Throws
// PostgresError.
class AggregateBuilder {
 public:
  // `id` is the operator's own, which names its columns. `inputs` are the outputs of its child.
  AggregateBuilder(ExpressionTranslator& expressions, plan::OperatorId id, const List* inputs = NIL)
      : expressions_(expressions), id_(id), inputs_(inputs) {}

  // All keys come first.
  void add_key(Expr* key, Oid equality, Oid collation);

  // Rewrites expressions over groups of input rows as expressions over the operator's columns, and
  // adds the calls for that. An exact avg becomes a division, which only the backend can do.
  List* lift(List* expressions);

  // The column for count(*).
  plan::Expression row_count();

  // Whether a device can do all that was asked for. If not, the rest is of no use.
  bool possible() const { return possible_; }
  plan::Aggregate& aggregate() { return aggregate_; }

 private:
  Expr* replacement(Expr* expression);
  Expr* add_aggref(const Aggref& aggref);
  Expr* add_exact_average(plan::AggregateCall call);
  Expr* add_call(plan::AggregateCall call, Oid type, Oid collation);
  Expr* column_var(std::size_t position, plan::Type device, Oid type, Oid collation) const;
  std::optional<plan::Expression> translate(Expr* expression);

  ExpressionTranslator& expressions_;
  plan::OperatorId id_;
  const List* inputs_;
  plan::Aggregate aggregate_;
  std::vector<Expr*> keys_;
  bool possible_ = true;
};

}  // namespace pg_gpu::postgres
