// AggregateBuilder, for calls that need each group's rows in an order.

#include <algorithm>

#include "postgres/common/trees.h"
#include "postgres/planner/aggregates/aggregates.h"
#include "postgres/planner/aggregates/keys.h"
#include "postgres/planner/expressions/digits.h"

extern "C" {
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
}

namespace pg_gpu::postgres {
namespace {

using plan::WindowFunction;

constexpr plan::Type int64_type{plan::Kind::int64};

// Between two intervals, by the fractional part of `place`.
Expr* interpolated(Expr* below, Expr* above, Number place) {
  const Number share =
      place - Number(function_call(F_FLOOR_FLOAT8, {place.expression()}), FLOAT8OID);
  Expr* step = function_call(F_INTERVAL_MUL,
                             {function_call(F_INTERVAL_MI, {above, below}), share.expression()});
  return when(share.exceeds(0), function_call(F_INTERVAL_PL, {step, below}), below);
}

// Never NULL. Both values are computed, as either may raise an error.
Expr* sorts_before(Expr* first, Expr* second, const SortGroupClause& order, Oid collation) {
  Expr* comparison = call_postgres([&] {
    Expr* made = make_opclause(order.sortop, BOOLOID, false, first, second, InvalidOid, collation);
    set_opfuncid(as<OpExpr>(made));
    return made;
  });
  Expr* yes = true_constant();
  Expr* no = negation(yes);
  Expr* has_second = is_not_null(second);
  return when(is_not_null(first), when(has_second, comparison, order.nulls_first ? no : yes),
              order.nulls_first ? has_second : both(has_second, no));
}

// NIL unless it is a constant list.
List* fractions_in(const Expr* array) {
  const auto* constant = reinterpret_cast<const Const*>(array);
  if (!IsA(array, Const) || constant->constisnull) return NIL;
  ArrayType* values = DatumGetArrayTypeP(constant->constvalue);
  if (ARR_NDIM(values) != 1 || ARR_LBOUND(values)[0] != 1 || ARR_HASNULL(values)) return NIL;
  List* fractions = NIL;
  for (const float8 each : std::span(as<float8>(ARR_DATA_PTR(values)), ARR_DIMS(values)[0])) {
    fractions = lappend(fractions, makeConst(FLOAT8OID, -1, InvalidOid, sizeof(float8),
                                             Float8GetDatum(each), false, true));
  }
  return fractions;
}

}  // namespace

AggregateBuilder::Order AggregateBuilder::order_of(const Aggref& call, const List* clauses) {
  Order order;
  for (SortGroupClause* clause : ListOf<SortGroupClause>(clauses)) {
    auto* value =
        as<Expr>(call_postgres([&] { return get_sortgroupclause_expr(clause, call.args); }));
    const Oid collation = collation_of(value);
    if (call.aggfilter != nullptr && !IsA(value, Var)) value = when(call.aggfilter, value);
    order.push_back(sort_key(builder(), value, clause->sortop, collation, clause->nulls_first));
  }
  return order;
}

plan::Expression AggregateBuilder::over_ordered(Order order, plan::WindowCall call,
                                                std::size_t peers, plan::FrameEdge frame) {
  plan::Window window{0, aggregate_.keys, {}, {{frame, {}}, {frame, {}}, {}}, {}};
  for (plan::SortKey& key : order) {
    builder().hoist(aggregate_.child, key.value);
    if (window.peers.size() < peers) window.peers.push_back(key.value);
  }
  auto next = order.begin();
  for (const plan::Expression& key : window.partition) next = order.insert(next, {key}) + 1;
  if (order != sorted_by_) aggregate_.child = builder().add(plan::Sort{aggregate_.child, order});
  sorted_by_ = std::move(order);

  const plan::Type type = call.type;
  const Source source = builder().new_source();
  window.child = aggregate_.child;
  window.calls.push_back(std::move(call));
  aggregate_.child = builder().add(std::move(window), source);
  return ColumnId::at(source, 0).column(type);
}

// Two arrays of one group must have its rows in the same places, whatever is sorted in between.
const AggregateBuilder::Order& AggregateBuilder::any_one_order() {
  if (!numbering_.empty()) return numbering_;
  const Source source = builder().new_source();
  aggregate_.child = builder().add(
      plan::Window{
          aggregate_.child, {}, {}, {}, {{WindowFunction::row_number, int64_type, {}, {}}}},
      source);
  return numbering_ = {{ColumnId::at(source, 0).column(int64_type)}};
}

Expr* AggregateBuilder::assemble(const Aggref& call) {
  // Its value is taken from any of the group's rows.
  if (is_total_) require_null_for_no_rows(call);
  plan::Expression counts =
      builder().translate(call.aggfilter != nullptr ? call.aggfilter : true_constant());
  Order order = order_of(call, call.aggdistinct != NIL ? call.aggdistinct : call.aggorder);
  if (order.empty()) order = input_order_;
  if (order.empty() && call_postgres([&] { return shows_input_order(call); }))
    order = any_one_order();
  if (call.aggdistinct != NIL) {
    if (call.aggfilter != nullptr) order.push_back({counts});
    const auto place = [&](WindowFunction function) {
      return over_ordered(order, {function, int64_type, {}, {}}, order.size());
    };
    const plan::Expression is_first = plan::predicate(
        plan::Function::equal, {place(WindowFunction::rank), place(WindowFunction::row_number)});
    counts = plan::predicate(plan::Function::logical_and, {counts, is_first});
  }
  const plan::Expression value = over_ordered(order, assembled(call, counts, false));
  return assembled_value(call, add_call({plan::AggregateFunction::any_value, value.type, value, {}},
                                        assembled_type(call), call.aggcollid));
}

// The argument of an ordered-set aggregate, which passes over NULLs, and the key that sorts it.
plan::Expression AggregateBuilder::ordered_argument(const Aggref& call, plan::SortKey& key) {
  Expr* value = argument_of(call, 0);
  const Oid collation = collation_of(value);
  if (call.aggfilter != nullptr) value = when(call.aggfilter, value);
  key =
      sort_key(builder(), value, nth<SortGroupClause>(call.aggorder, 0)->sortop, collation, false);
  return builder().translate(to_hold(value));
}

Expr* AggregateBuilder::chosen_argument(const Aggref& call, plan::Expression column) {
  Expr* value = argument_of(call, 0);
  return held_in(any_value_of(std::move(column), to_hold(value)), value);
}

// A grouping set makes NULLs of the keys that it lacks, but not within a call.
bool AggregateBuilder::is_made_of_keys(Expr* value) const {
  const auto without_keys = [&](Node* node) -> Expr* {
    const auto is_node = [&](const Key& key) {
      return same_node(key.source, node) && !key.is_rank;
    };
    return std::ranges::any_of(keys_, is_node) ? null_like(as<Expr>(node)) : nullptr;
  };
  return !contains(replaced(value, without_keys), [](Node* node) { return IsA(node, Var); });
}

Expr* AggregateBuilder::percentile(const Aggref& call) {
  plan::SortKey key;
  const plan::Expression value = ordered_argument(call, key);
  const bool is_discrete = call.aggfnoid == F_PERCENTILE_DISC_FLOAT8_ANYELEMENT ||
                           call.aggfnoid == F_PERCENTILE_DISC__FLOAT8_ANYELEMENT;
  const auto at = [&](Expr* fraction) {
    // PostgreSQL checks it even where there is no row, as a device would not.
    const auto* constant = as<Const>(fraction);
    const bool is_valid = IsA(fraction, Const) && !constant->constisnull &&
                          DatumGetFloat8(constant->constvalue) >= 0 &&
                          DatumGetFloat8(constant->constvalue) <= 1;
    if (!is_valid && (is_total_ || !is_made_of_keys(fraction)))
      throw Refusal{
          "the fraction of percentile_cont or percentile_disc is no constant between 0 and 1, and "
          "no key of all its groups; write it as a literal, or several as an array"};
    const auto found = [&](WindowFunction function) {
      const plan::WindowCall step{function, value.type, {value, builder().translate(fraction)}, {}};
      return chosen_argument(call, over_ordered({key}, step));
    };
    if (is_discrete) return found(WindowFunction::percentile_disc);
    if (value.type.kind != plan::Kind::interval) return found(WindowFunction::percentile_cont);
    Expr* below = found(WindowFunction::percentile_below);
    Expr* above = found(WindowFunction::percentile_above);
    const Number count(
        total(plan::AggregateFunction::count, argument_of(call, 0), call.aggfilter, INT8OID),
        FLOAT8OID);
    const Number share(nth<Expr>(lift(list_with({fraction})), 0), FLOAT8OID);
    return interpolated(below, above, share * (count - count.like(1)));
  };
  auto* wanted = nth<Expr>(call.aggdirectargs, 0);
  if (type_of(wanted) == FLOAT8OID) return at(wanted);

  const List* fractions = call_postgres([&] { return fractions_in(wanted); });
  if (fractions == NIL)
    throw Refusal{
        "the fractions of percentile_cont or percentile_disc are no constant array of one "
        "dimension without NULLs; write them as such"};
  ArrayExpr* array = call_postgres([] { return makeNode(ArrayExpr); });
  array->array_typeid = call.aggtype;
  array->array_collid = call.aggcollid;
  array->element_typeid = type_of(argument_of(call, 0));
  for (Expr* fraction : ListOf<Expr>(fractions)) push(array->elements, at(fraction));
  return when(is_not_null(nth<Expr>(array->elements, 0)), as<Expr>(array));
}

// From the number of rows before the one that it imagines. Null unless that is one constant.
Expr* AggregateBuilder::hypothetical(const Aggref& call) {
  auto* imagined = nth<Expr>(call.aggdirectargs, 0);
  if (list_length(call.args) != 1 || !is_parameter(imagined)) return nullptr;
  Expr* value = argument_of(call, 0);
  const auto& order = *nth<SortGroupClause>(call.aggorder, 0);
  const auto count = [&](Expr* condition) {
    return total(plan::AggregateFunction::count, nullptr, both(call.aggfilter, condition), INT8OID);
  };
  const bool counts_peers = call.aggfnoid == F_CUME_DIST_ANY;
  Expr* before =
      count(counts_peers ? negation(sorts_before(imagined, value, order, collation_of(value)))
                         : sorts_before(value, imagined, order, collation_of(value)));
  if (call.aggfnoid == F_RANK_ANY) return function_call(F_INT8PL, {before, bigint_constant(1)});
  const Number part(before, FLOAT8OID);
  const Number all(count(nullptr), FLOAT8OID);
  if (counts_peers) return ((part + part.like(1)) / (all + all.like(1))).expression();
  return when(all.exceeds(0), (part / all).expression(), all.expression());
}

// The first value among those that have the most peers.
Expr* AggregateBuilder::mode(const Aggref& call) {
  plan::SortKey key;
  const plan::Expression value = ordered_argument(call, key);
  const plan::AggregateCall count{plan::AggregateFunction::count, int64_type, value, {}};
  const plan::Expression peers = over_ordered(
      {key}, {WindowFunction::aggregate, int64_type, {}, count}, 1, plan::FrameEdge::peers);
  const plan::WindowCall first{WindowFunction::first_value, value.type, {value}, {}};
  return chosen_argument(call, over_ordered({{peers, true}, key}, first));
}

}  // namespace pg_gpu::postgres
