#include "postgres/planner/elimination/aggregates.h"

#include <algorithm>
#include <limits>

#include "postgres/planner/elimination/polynomial.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"
}

namespace pg_gpu::postgres::elimination {
namespace {

using enum Measure::Kind;

enum class Fold : std::uint8_t { other, count, sum, average, least, greatest, other_extreme };

bool picks_an_argument(Oid function) {
  HeapTuple row = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(function));
  const bool picks = OidIsValid(reinterpret_cast<Form_pg_aggregate>(GETSTRUCT(row))->aggsortop);
  ReleaseSysCache(row);
  return picks && !is_users_function(function);
}

Fold fold_of(const Aggref& call) {
  const auto is_among = [&](std::initializer_list<Oid> functions) {
    return std::ranges::count(functions, call.aggfnoid) != 0;
  };
  if (is_among({F_COUNT_, F_COUNT_ANY})) return Fold::count;
  if (is_among({F_SUM_INT2, F_SUM_INT4, F_SUM_INT8, F_SUM_NUMERIC, F_SUM_FLOAT4, F_SUM_FLOAT8}))
    return Fold::sum;
  if (is_among({F_AVG_INT2, F_AVG_INT4, F_AVG_INT8, F_AVG_NUMERIC, F_AVG_FLOAT4, F_AVG_FLOAT8}))
    return Fold::average;
  if (is_among({F_MIN_INT2, F_MIN_INT4, F_MIN_INT8, F_MIN_NUMERIC})) return Fold::least;
  if (is_among({F_MAX_INT2, F_MAX_INT4, F_MAX_INT8, F_MAX_NUMERIC})) return Fold::greatest;
  return picks_an_argument(call.aggfnoid) ? Fold::other_extreme : Fold::other;
}

Expr* argument_of(const Aggref& call) {
  return call.aggstar ? nullptr : nth<TargetEntry>(call.args, 0)->expr;
}

bool is_float(const Expr* value) {
  return type_of(value) == FLOAT4OID || type_of(value) == FLOAT8OID;
}

bool is_plain_part(Expr* value) {
  return bms_num_members(tables_of(value)) == 1 && cannot_raise(value);
}

List* as_parts(Expr* value, Expr* of) {
  const auto table = static_cast<AttrNumber>(bms_singleton_member(tables_of(of)));
  return lappend(NIL, makeTargetEntry(value, table, nullptr, false));
}

// Only a sum's or a product's extremes follow from those of its parts.
std::optional<Measure> extreme_of(const Polynomial& polynomial, Oid function) {
  if (List* parts = polynomial.parts_of_sum()) {
    const bool is_unbounded = polynomial.may_be_infinite && list_length(parts) > 1;
    return Measure{is_unbounded ? extreme_of_unbounded_sum : extreme_of_sum, parts, function};
  }
  // A NaN would hide a group's greatest number.
  if (list_length(polynomial.products) > 1 || !polynomial.has_only_integers) return std::nullopt;
  return Measure{extreme_of_product, polynomial.parts_of_product(nth<List>(polynomial.products, 0)),
                 function};
}

// Unlike the operator /, avg lets a quotient underflow to zero. And its sum starts from +0.
Expr* mean_of_floats(Expr* sum, Expr* count) {
  sum = operation("+", sum, float_number(0));
  Expr* least = operation("*", count, float_number(std::numeric_limits<double>::denorm_min()));
  Expr* size = magnitude_of(sum);
  return when(operation("<=", size, operation("-", least, size)),
              operation("*", sum, float_number(0)), operation("/", sum, count));
}

class Rewriter {
 public:
  Rewriter(Aggref* call, Factor& top)
      : call_(call), top_(top), fold_(fold_of(*call)), argument_(argument_of(*call)) {}

  Expr* by_measures() const {
    if (argument_ == nullptr) return finished(nullptr, total({sum_of_product, NIL}));
    if (const std::optional<Polynomial> polynomial = Polynomial::of(argument_)) {
      return checked(of_polynomial(*polynomial));
    }
    if (fold_ >= Fold::least)
      return total({extreme_of_sum, as_parts(argument_, argument_), call_->aggfnoid});
    return finished(
        fold_ == Fold::count ? nullptr : sum_of_floats(),
        fold_ == Fold::sum ? nullptr : sum_of_part(when(is_not_null(argument_), number(1))));
  }

  Expr* at_the_top() const {
    if (call_->aggdistinct != NIL || fold_ >= Fold::least) return top_.translated(&call_->xpr);
    Expr* weight = top_.value_of({sum_of_product, NIL});
    const auto sum = [&](Expr* value) {
      Aggref* call = sum_of(value);
      call->aggfilter = top_.translated(call_->aggfilter);
      return &call->xpr;
    };
    if (argument_ == nullptr) return finished(nullptr, sum(weight));
    Expr* value = top_.translated(argument_);
    Expr* count = sum(when(is_not_null(value), weight));
    if (fold_ == Fold::count) return finished(nullptr, count);
    return finished(
        sum(operation("*", converted(value, is_float(value) ? FLOAT8OID : NUMERICOID), weight)),
        count);
  }

 private:
  Expr* total(const Measure& measure) const {
    Expr* value = top_.value_of(measure);
    return &(measure.kind == sum_of_product ? sum_of(value) : aggregate(measure.function, value))
                ->xpr;
  }

  Expr* sum_of_part(Expr* part) const { return total({sum_of_product, as_parts(part, argument_)}); }

  // Rows that will join nothing are summed too, and must not overflow. So huge values are summed
  // apart, divided by a power of two, which loses no bit.
  Expr* sum_of_floats() const {
    Expr* value = converted(argument_, FLOAT8OID);
    if (type_of(argument_) == FLOAT4OID) return sum_of_part(value);
    Expr* unit = float_number(0x1p512);
    Expr* is_huge = operation(">", magnitude_of(value), unit);
    Expr* modest = sum_of_part(when(is_huge, float_number(0), value));
    Expr* huge = sum_of_part(when(is_huge, operation("/", value, unit)));
    return or_else(operation("+", operation("*", huge, unit), modest), modest);
  }

  // A count or a sum that passes bigint raises its error here.
  Expr* finished(Expr* sum, Expr* count) const {
    if (fold_ == Fold::count) return converted(or_else(count, number(0)), INT8OID);
    if (fold_ == Fold::average && is_float(sum)) return mean_of_floats(sum, count);
    return converted(fold_ == Fold::sum ? sum : operation("/", sum, count), call_->aggtype);
  }

  Expr* sum_of_products(const Polynomial& polynomial) const {
    Expr* sum = nullptr;
    for (List* product : ListOf<List>(polynomial.products)) {
      List* parts = polynomial.parts_of_product(product);
      Expr* term = total({sum_of_product, parts});
      if (polynomial.may_be_infinite && bms_num_members(tables_of(product)) > 1) {
        // An infinity times a sum does not show whether some of the products have the other sign.
        Expr* ends = operation("+", total({extreme_of_product, parts, F_MIN_NUMERIC}),
                               total({extreme_of_product, parts, F_MAX_NUMERIC}));
        term = when(operation("=", operation("-", term, term), number(0)), term, ends);
      }
      sum = operation("+", sum, term);
    }
    return sum;
  }

  Expr* of_polynomial(const Polynomial& polynomial) const {
    if (fold_ >= Fold::least) {
      const Oid function = fold_ == Fold::least ? F_MIN_NUMERIC : F_MAX_NUMERIC;
      return converted(total(extreme_of(polynomial, function).value()), call_->aggtype);
    }
    return finished(
        fold_ == Fold::count ? nullptr : sum_of_products(polynomial),
        fold_ == Fold::sum ? nullptr : total({sum_of_product, polynomial.parts_of_product(NIL)}));
  }

  // Raises the error that some row of the join would have.
  Expr* checked(Expr* result) const {
    List* tests = NIL;
    for (Expr* operation_on_integers : ListOf<Expr>(possible_overflows(argument_))) {
      const std::optional<Polynomial> polynomial = Polynomial::of(operation_on_integers);
      for (const Oid end : {F_MIN_NUMERIC, F_MAX_NUMERIC}) {
        const std::optional<Measure> measure =
            polynomial ? extreme_of(*polynomial, end) : std::nullopt;
        if (!measure) continue;
        Expr* cast = converted(total(*measure), type_of(operation_on_integers));
        Expr* holds = operation("<=", cast, copy_node(cast));
        tests = lappend(tests, or_else(holds, as<Expr>(makeBoolConst(true, false))));
      }
    }
    return tests == NIL ? result : when(make_ands_explicit(tests), result);
  }

  Aggref* call_;
  Factor& top_;
  Fold fold_;
  Expr* argument_;
};

}  // namespace

Handling handling_of(const Aggref& call) {
  if (call.aggkind != AGGKIND_NORMAL || call.agglevelsup != 0) return Handling::none;
  if (call.aggdistinct != NIL) return Handling::at_the_top;
  const Fold fold = fold_of(call);
  if (fold == Fold::other || call.aggorder != NIL) return Handling::none;
  if (call.aggfilter != nullptr) return Handling::at_the_top;
  Expr* argument = argument_of(call);
  if (argument == nullptr) return Handling::measures;
  const std::optional<Polynomial> polynomial = Polynomial::of(argument);
  const bool is_made_of_parts =
      !polynomial ? is_plain_part(argument) &&
                        (fold == Fold::count || is_float(argument) ||
                         (fold == Fold::other_extreme && type_of(argument) == call.aggtype))
      : fold >= Fold::least ? extreme_of(*polynomial, F_MIN_NUMERIC).has_value()
                            : !(polynomial->may_be_infinite && polynomial->was_multiplied_out);
  return is_made_of_parts ? Handling::measures : Handling::at_the_top;
}

Expr* rewritten(Aggref* call, Factor& top) {
  const Rewriter rewriter(call, top);
  return handling_of(*call) == Handling::measures ? rewriter.by_measures() : rewriter.at_the_top();
}

}  // namespace pg_gpu::postgres::elimination
