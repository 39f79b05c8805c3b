#include "postgres/planner/aggregates/totals.h"

#include "postgres/common/trees.h"
#include "postgres/planner/aggregates/keys.h"
#include "postgres/planner/aggregates/statistics.h"
#include "postgres/planner/expressions/digits.h"
#include "postgres/types/datum.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"
#include "utils/typcache.h"
}

namespace pg_gpu::postgres {
namespace {

using enum plan::AggregateFunction;

HeapTuple catalog_row(Oid aggregate) {
  return SearchSysCacheCopy1(AGGFNOID, ObjectIdGetDatum(aggregate));
}

const FormData_pg_aggregate& definition_of(Oid aggregate) {
  return *as<FormData_pg_aggregate>(GETSTRUCT(catalog_row(aggregate)));
}

// Valid for the aggregates that pick the first value in some order.
Oid sort_operator_of(Oid aggregate) { return definition_of(aggregate).aggsortop; }

// The backend runs each aggregate as PostgreSQL runs it over a window that has no inverse.
const char* objection_to_users(Oid aggregate, bool is_window) {
  const FormData_pg_aggregate& definition = definition_of(aggregate);
  for (const Oid function : {definition.aggtransfn, definition.aggfinalfn}) {
    if (const char* objection = OidIsValid(function) ? objection_to_calling(function) : nullptr)
      return psprintf("cannot be assembled, since %s", objection);
  }
  if (definition.aggfinalmodify != AGGMODIFY_READ_ONLY)
    return "has a final function that changes its state; if it does not, declare FINALFUNC_MODIFY "
           "= READ_ONLY";
  const bool is_moving = is_window && OidIsValid(definition.aggmtransfn);
  return is_moving ? "has an MSFUNC for a moving frame, which only a native plan calls" : nullptr;
}

[[noreturn]] void refuse(const Aggref& call, const char* fault) {
  throw Refusal{
      call_postgres([&] { return psprintf("%s %s", format_procedure(call.aggfnoid), fault); })};
}

// ORDER BY ... USING can give DISTINCT another equality than that of the argument's type.
bool has_unusual_equality(const Aggref& call) {
  return call_postgres([&] {
    for (SortGroupClause* clause : ListOf<SortGroupClause>(call.aggdistinct)) {
      const Oid type = type_of(get_sortgroupclause_expr(clause, call.args));
      if (clause->eqop != lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr) return true;
    }
    return false;
  });
}

// Whether its totals have too long a fraction for a device, and so its value has too.
bool has_wide_totals(const Aggref& call) {
  switch (call.aggfnoid) {
    case F_AVG_NUMERIC:
    case F_MAX_NUMERIC:
    case F_MIN_NUMERIC:
    case F_SUM_NUMERIC: return has_wide_fraction(argument_of(call, 0));
    default: return has_wide_squares(call);
  }
}

}  // namespace

Expr* argument_of(const Aggref& call, int position) {
  return nth<TargetEntry>(call.args, position)->expr;
}

Oid assembled_type(const Aggref& call) { return has_wide_totals(call) ? BYTEAOID : call.aggtype; }

Expr* assembled_value(const Aggref& call, Expr* column) {
  return type_of(column) == call.aggtype ? column : unpacked(column);
}

bool depends_on_order(Oid aggregate, Oid result) {
  if (is_users_function(aggregate)) return true;
  return get_typlen(result) == -1 && result != NUMERICOID && result != BITOID &&
         !OidIsValid(sort_operator_of(aggregate));
}

bool shows_input_order(const Aggref& call) {
  return call.aggkind == AGGKIND_NORMAL && call.aggorder == NIL && call.aggdistinct == NIL &&
         depends_on_order(call.aggfnoid, call.aggtype);
}

List* with_dependencies_of(const Aggref& call, List* items) {
  const FormData_pg_aggregate& definition = definition_of(call.aggfnoid);
  for (const Oid function : {definition.aggtransfn, definition.aggfinalfn}) {
    if (!is_users_function(function)) continue;
    PlanInvalItem* item = makeNode(PlanInvalItem);
    item->cacheId = PROCOID;
    item->hashValue = GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(function));
    items = lappend(items, item);
  }
  return items;
}

void require_null_for_no_rows(const Aggref& call) {
  if (call.aggfnoid == F_REGR_COUNT)
    refuse(call, "has DISTINCT and no GROUP BY; use count(DISTINCT (y, x))");
  const bool is_null = !is_users_function(call.aggfnoid) || call_postgres([&] {
    HeapTuple row = catalog_row(call.aggfnoid);
    const Oid final_function = as<FormData_pg_aggregate>(GETSTRUCT(row))->aggfinalfn;
    return heap_attisnull(row, Anum_pg_aggregate_agginitval, nullptr) &&
           (!OidIsValid(final_function) || func_strict(final_function));
  });
  if (!is_null)
    refuse(call, "may have a value for no rows, so it needs a GROUP BY to be offloaded");
}

Expr* TotalsBuilder::total(plan::AggregateFunction function, Expr* argument, Expr* filter, Oid type,
                           bool distinct) {
  plan::AggregateCall call{function, device_type(type, -1).value(), {}, {}, plan::bytewise,
                           distinct};
  if (argument != nullptr) call.argument = builder_.translate(argument);
  if (filter != nullptr) call.filter = builder_.translate(filter);
  Expr* column = add_call(std::move(call), type, InvalidOid);
  return argument != nullptr ? held_in(column, argument) : column;
}

Expr* TotalsBuilder::extreme(const Aggref& call, Oid ordering) {
  Expr* argument = argument_of(call, 0);
  // The engine keeps such an order, and a row type's changes with its attributes.
  if (has_composite(type_of(argument))) return nullptr;
  plan::Expression value = builder_.translate(argument);
  const auto [descending, collation] =
      find_ordering(argument, value.type, ordering, call.inputcollid);
  plan::AggregateCall step{descending ? max : min, value.type, std::move(value), {}, collation};
  if (call.aggfilter != nullptr) step.filter = builder_.translate(call.aggfilter);
  return held_in(add_call(std::move(step), call.aggtype, call.aggcollid), argument);
}

Expr* TotalsBuilder::from_totals(const Aggref& call, bool have_order) {
  if (has_unusual_equality(call))
    refuse(call, "has a DISTINCT whose equality comes of ORDER BY ... USING; use ASC or DESC");
  builder_.expressions().require_function(call.aggfnoid);
  if (is_users_function(call.aggfnoid) || (has_wide_totals(call) && assembles_quickly()))
    return nullptr;
  if (const Oid ordering = call_postgres([&] { return sort_operator_of(call.aggfnoid); }))
    return extreme(call, ordering);

  Expr* argument = call.args != NIL ? argument_of(call, 0) : nullptr;
  const bool distinct = call.aggdistinct != NIL;
  const auto of_argument = [&](plan::AggregateFunction function, Oid type) {
    return total(function, argument, call.aggfilter, type, distinct);
  };
  // PostgreSQL's final functions do just this. With no rows the sum is NULL, and so is the
  // quotient.
  const auto exact_average = [&](Oid sum_type) {
    const Number dividend(of_argument(sum, sum_type), NUMERICOID);
    return (dividend / Number(of_argument(count, INT8OID), NUMERICOID)).expression();
  };
  switch (call.aggfnoid) {
    case F_COUNT_:
    case F_COUNT_ANY: break;
    case F_SUM_INT2:
    case F_SUM_INT4:
    case F_SUM_INT8:
    case F_SUM_INTERVAL: return of_argument(sum, call.aggtype);
    case F_SUM_NUMERIC: return is_wide(argument) ? wide_sum(call) : of_argument(sum, NUMERICOID);
    case F_SUM_MONEY:
      return only_for_device(
          relabelled(function_call(F_INT8_NUMERIC, {of_argument(sum, NUMERICOID)}), MONEYOID));
    case F_AVG_INTERVAL:
      return function_call(F_INTERVAL_DIV,
                           {of_argument(sum, INTERVALOID),
                            Number(of_argument(count, INT8OID), FLOAT8OID).expression()});
    case F_AVG_INT2:
    case F_AVG_INT4: return exact_average(INT8OID);
    case F_AVG_INT8:
    case F_AVG_NUMERIC: return exact_average(NUMERICOID);
    case F_SUM_FLOAT4:
    case F_SUM_FLOAT8: return have_order ? nullptr : of_argument(sum, call.aggtype);
    case F_AVG_FLOAT4:
    case F_AVG_FLOAT8: return have_order ? nullptr : of_argument(average, call.aggtype);
    default: return distinct ? nullptr : exact_statistic(*this, call);
  }
  if (distinct) return count_distinct(call);
  return total(count, argument != nullptr ? to_hold(argument) : nullptr, call.aggfilter, INT8OID);
}

// The backend cuts each value in two, and puts the two sums together. NaN and the infinities are
// all in the upper part, since their remainder is NaN.
Expr* TotalsBuilder::wide_sum(const Aggref& call) {
  Expr* base = wide_factor();
  Expr* value = argument_of(call, 0);
  const plan::Expression upper = builder_.translate(function_call(F_DIV, {value, base}));
  const plan::Expression lower =
      builder_.translate(unless_nan(function_call(F_NUMERIC_MOD, {value, base})));
  const auto sum_of = [&](const plan::Expression& part, const plan::Expression& other) {
    plan::AggregateCall step{sum, part.type, part, {}, plan::bytewise, call.aggdistinct != NIL};
    if (step.distinct) step.distinct_with = {other};
    if (call.aggfilter != nullptr) step.filter = builder_.translate(call.aggfilter);
    return Number(add_call(std::move(step), NUMERICOID, InvalidOid), NUMERICOID);
  };
  const Number high = sum_of(upper, lower) * Number(base, NUMERICOID);
  const Number low = sum_of(lower, upper);
  return when(is_not_null(low.expression()), (high + low).expression(), high.expression());
}

Expr* TotalsBuilder::count_distinct(const Aggref& call) {
  Expr* argument = argument_of(call, 0);
  plan::AggregateCall step{count, {plan::Kind::int64}, {}, {}, plan::bytewise, true};
  if (IsA(argument, RowExpr) && type_of(argument) == RECORDOID) {
    // Such a row is never NULL, and is compared field by field.
    for (Expr* field : ListOf<Expr>(as<RowExpr>(argument)->args)) {
      const Oid equality = call_postgres(
          [&] { return lookup_type_cache(type_of(field), TYPECACHE_EQ_OPR)->eq_opr; });
      step.distinct_with.push_back(group_key(builder_, field, equality, collation_of(field)).value);
    }
  } else {
    const Oid equality = nth<SortGroupClause>(call.aggdistinct, 0)->eqop;
    step.argument = group_key(builder_, argument, equality, collation_of(argument)).value;
  }
  if (call.aggfilter != nullptr) step.filter = builder_.translate(call.aggfilter);
  return add_call(std::move(step), INT8OID, InvalidOid);
}

plan::WindowCall TotalsBuilder::assembled(const Aggref& call, plan::Expression counts,
                                          bool is_window) {
  const std::optional<plan::Type> type = device_type(assembled_type(call), -1);
  if (!type) refuse(call, "yields a pseudo-type, which a device cannot hold");
  if (call.aggkind != AGGKIND_NORMAL) {
    refuse(call,
           "has WITHIN GROUP, with which a device takes only percentiles, mode, and the rank, "
           "percent_rank or cume_dist of one constant; write it with count(...) FILTER (...)");
  }
  if (call.aggvariadic) refuse(call, "takes VARIADIC arguments; declare it with an array instead");
  if (is_users_function(call.aggfnoid)) {
    const auto objection = [&] { return objection_to_users(call.aggfnoid, is_window); };
    if (const char* fault = call_postgres(objection)) refuse(call, fault);
    builder_.expressions().note_users_call();
  }
  plan::WindowCall step{plan::WindowFunction::assemble, *type, {}, {}};
  for (int i = 0; i < list_length(call.aggargtypes); ++i) {
    Expr* value = argument_of(call, i);
    plan::Expression argument = builder_.translate(is_wide(value) ? packed(value) : value);
    const bool may_fail = !argument.arguments.empty() && call.aggfilter != nullptr;
    step.arguments.push_back(may_fail ? plan::only_if(counts, argument) : argument);
  }
  step.arguments.push_back(std::move(counts));

  Aggref* bare = call_postgres([] { return makeNode(Aggref); });
  bare->aggfnoid = call.aggfnoid;
  bare->aggtype = assembled_type(call);
  bare->inputcollid = call.inputcollid;
  bare->aggargtypes = call.aggargtypes;
  step.call =
      builder_.expressions().add_backend_call({BackendCall::Kind::aggregate}, as<Node>(bare));
  return step;
}

}  // namespace pg_gpu::postgres
