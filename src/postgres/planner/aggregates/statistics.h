#pragma once

// The variance and regression family, as formulas of sums. The formulas are null for any other
// aggregate, and throw Refusal and PostgresError.

#include <functional>

#include "postgres/planner/aggregates/totals.h"

namespace pg_gpu::postgres {

// Whether it sums the squares of numerics, and a device is unlikely to hold those.
bool has_wide_squares(const Aggref& call);

// Of integers and numerics, with PostgreSQL's digits.
Expr* exact_statistic(TotalsBuilder& totals, const Aggref& call);

// Gives, in each row, an aggregate of a float8 over the rows of its group that pass a filter.
using OverGroup = std::function<Expr*(plan::AggregateFunction function, Expr* value, Expr* filter)>;

Expr* float_statistic(TotalsBuilder& totals, const Aggref& call, const OverGroup& over_group);

}  // namespace pg_gpu::postgres
