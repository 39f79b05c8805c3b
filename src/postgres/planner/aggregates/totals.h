#pragma once

#include "plan/fragment.h"
#include "postgres/planner/expressions/formulas.h"
#include "postgres/planner/fragment/fragment_builder.h"

namespace pg_gpu::postgres {

// What groups and window frames have in common: it makes PostgreSQL's aggregates of the few that a
// device has. Throws Refusal and PostgresError.
class TotalsBuilder {
 public:
  explicit TotalsBuilder(FragmentBuilder& builder) : builder_(builder) {}
  TotalsBuilder(const TotalsBuilder&) = delete;
  TotalsBuilder& operator=(const TotalsBuilder&) = delete;
  virtual ~TotalsBuilder() = default;

  // `argument` and `filter` may be null.
  Expr* total(plan::AggregateFunction function, Expr* argument, Expr* filter, Oid type,
              bool distinct = false);

 protected:
  // The aggregate as an expression of totals; null if it is none. Sums of floats are none where
  // their rows `have_order`, on which PostgreSQL's rounding then depends.
  Expr* from_totals(const Aggref& call, bool have_order);
  // As a call that the backend assembles from the rows for which `counts` is true.
  plan::WindowCall assembled(const Aggref& call, plan::Expression counts, bool is_window);

  // Whether the backend would see a row only a few times, if it assembled a call.
  virtual bool assembles_quickly() const { return true; }
  // Returns the column for it.
  virtual Expr* add_call(plan::AggregateCall call, Oid type, Oid collation) = 0;

  FragmentBuilder& builder() const { return builder_; }

 private:
  Expr* extreme(const Aggref& call, Oid ordering);
  Expr* count_distinct(const Aggref& call);
  Expr* wide_sum(const Aggref& call);

  FragmentBuilder& builder_;
};

Expr* argument_of(const Aggref& call, int position);
// Of the column that holds the call's value if the backend assembles it; and that value.
Oid assembled_type(const Aggref& call);
Expr* assembled_value(const Aggref& call, Expr* column);
// Whether the order of its rows can show in its value, as in an array; and whether the call leaves
// that order to its input. These raise errors.
bool depends_on_order(Oid aggregate, Oid result);
bool shows_input_order(const Aggref& call);
// Adds the aggregate's own functions to a plan's `invalItems`. PostgreSQL does not, since it looks
// at them only as the plan runs. Raises errors.
List* with_dependencies_of(const Aggref& call, List* items);
// Throws Refusal unless the call is NULL for no rows.
void require_null_for_no_rows(const Aggref& call);

}  // namespace pg_gpu::postgres
