#include "postgres/planner/aggregates/statistics.h"

#include <optional>

#include "postgres/planner/expressions/digits.h"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
}

namespace pg_gpu::postgres {
namespace {

using enum plan::AggregateFunction;

struct Spread {
  bool of_sample;
  bool as_deviation;
};

#define OF_EVERY_TYPE(name) \
  case F_##name##_INT2:     \
  case F_##name##_INT4:     \
  case F_##name##_INT8:     \
  case F_##name##_NUMERIC:  \
  case F_##name##_FLOAT4:   \
  case F_##name##_FLOAT8

std::optional<Spread> find_spread(Oid aggregate) {
  // clang-format off
  switch (aggregate) {
    OF_EVERY_TYPE(VAR_POP): return Spread{false, false};
    OF_EVERY_TYPE(VAR_SAMP): OF_EVERY_TYPE(VARIANCE): return Spread{true, false};
    OF_EVERY_TYPE(STDDEV_POP): return Spread{false, true};
    OF_EVERY_TYPE(STDDEV_SAMP): OF_EVERY_TYPE(STDDEV): return Spread{true, true};
    default: return std::nullopt;
  }
  // clang-format on
}

#undef OF_EVERY_TYPE

// Sums of distances from the group's mean, so that no digits cancel.
class Moments {
 public:
  Moments(TotalsBuilder& totals, const OverGroup& over_group, Expr* filter)
      : totals_(totals), over_group_(over_group), filter_(filter) {}

  Number rows() const { return {totals_.total(count, nullptr, filter_, INT8OID), FLOAT8OID}; }
  Number mean(Number value) const { return total(average, value); }

  Number products(Number left, Number right) const {
    const Number first = distance(left);
    const Number second = distance(right);
    return total(sum, first * second) - total(sum, first) * total(sum, second) / rows();
  }

  Number squares(Number value) const {
    const Number found = products(value, value);
    return found.unless(negation(found.exceeds(0)), found.like(0)).only_if(rows().exceeds(0));
  }

 private:
  Number total(plan::AggregateFunction function, Number value) const {
    return {totals_.total(function, value.expression(), filter_, FLOAT8OID), FLOAT8OID};
  }

  // The mean of equal values may be off by a rounding, yet their distances must be 0.
  Number distance(Number value) const {
    const auto of_group = [&](plan::AggregateFunction function) {
      return Number(over_group_(function, value.expression(), filter_), FLOAT8OID);
    };
    const Number least = of_group(min);
    return value - of_group(average).unless(least.equals(of_group(max)), least);
  }

  TotalsBuilder& totals_;
  const OverGroup& over_group_;
  Expr* filter_;
};

Number root(Number value) { return {function_call(F_DSQRT, {value.expression()}), FLOAT8OID}; }

Number per_row(Number total, Number rows, bool of_sample) {
  return of_sample ? (total / (rows - rows.like(1))).only_if(rows.exceeds(1)) : total / rows;
}

std::optional<Number> regression(Oid aggregate, const Moments& moments, Number y, Number x) {
  const auto varies = [&](Number value) {
    const Number squares = moments.squares(value);
    return negation(squares.equals(squares.like(0)));
  };
  const auto slope = [&] {
    return (moments.products(x, y) / moments.squares(x)).only_if(varies(x));
  };
  switch (aggregate) {
    case F_REGR_AVGX: return moments.mean(x);
    case F_REGR_AVGY: return moments.mean(y);
    case F_REGR_SXX: return moments.squares(x);
    case F_REGR_SYY: return moments.squares(y);
    case F_REGR_SXY: return moments.products(x, y);
    case F_COVAR_POP: return per_row(moments.products(x, y), moments.rows(), false);
    case F_COVAR_SAMP: return per_row(moments.products(x, y), moments.rows(), true);
    case F_REGR_SLOPE: return slope();
    case F_REGR_INTERCEPT: return moments.mean(y) - slope() * moments.mean(x);
    case F_CORR: {
      const Number spread = root(moments.squares(x) * moments.squares(y));
      return (moments.products(x, y) / spread).only_if(both(varies(x), varies(y)));
    }
    case F_REGR_R2: {
      const Number products = moments.products(x, y);
      const Number share = products * products / (moments.squares(x) * moments.squares(y));
      return share.unless(negation(varies(y)), share.like(1)).only_if(varies(x));
    }
    default: return std::nullopt;
  }
}

Expr* has_both(const Aggref& call) {
  return both(call.aggfilter,
              both(is_not_null(argument_of(call, 0)), is_not_null(argument_of(call, 1))));
}

}  // namespace

bool has_wide_squares(const Aggref& call) {
  return find_spread(call.aggfnoid) && has_wide_square(argument_of(call, 0));
}

Expr* exact_statistic(TotalsBuilder& totals, const Aggref& call) {
  if (call.aggfnoid == F_REGR_COUNT) return totals.total(count, nullptr, has_both(call), INT8OID);
  const std::optional<Spread> spread = find_spread(call.aggfnoid);
  if (!spread || call.aggtype != NUMERICOID) return nullptr;
  const Number value(argument_of(call, 0), NUMERICOID);
  const auto total = [&](plan::AggregateFunction function, Number argument, Oid type) {
    return Number(totals.total(function, argument.expression(), call.aggfilter, type), NUMERICOID);
  };
  const Number rows = total(count, value, INT8OID);
  const Number values = total(sum, value, NUMERICOID);
  const Number dividend = rows * total(sum, value * value, NUMERICOID) - values * values;
  const Number variance = dividend / (rows * (spread->of_sample ? rows - rows.like(1) : rows));
  const Number result(
      spread->as_deviation ? root_at_own_scale(variance.expression()) : variance.expression(),
      NUMERICOID);
  return result.unless(negation(dividend.exceeds(0)), result.like(0))
      .only_if(rows.exceeds(spread->of_sample ? 1 : 0))
      .expression();
}

Expr* float_statistic(TotalsBuilder& totals, const Aggref& call, const OverGroup& over_group) {
  if (call.aggtype != FLOAT8OID || call.args == NIL) return nullptr;
  const Number first(argument_of(call, 0), FLOAT8OID);
  if (const std::optional<Spread> spread = find_spread(call.aggfnoid)) {
    const Moments moments(totals, over_group,
                          both(call.aggfilter, is_not_null(first.expression())));
    const Number variance = per_row(moments.squares(first), moments.rows(), spread->of_sample);
    return (spread->as_deviation ? root(variance) : variance).expression();
  }
  if (list_length(call.args) != 2) return nullptr;
  const std::optional<Number> result =
      regression(call.aggfnoid, {totals, over_group, has_both(call)}, first,
                 {argument_of(call, 1), FLOAT8OID});
  return result ? result->expression() : nullptr;
}

}  // namespace pg_gpu::postgres
