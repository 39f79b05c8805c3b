// Translator, for the nodes that look at rows with equal keys together, and for Appends.

#include <algorithm>

#include "postgres/planner/aggregates/aggregates.h"
#include "postgres/planner/aggregates/keys.h"
#include "postgres/planner/aggregates/windows.h"
#include "postgres/planner/translate/translator.h"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
}

namespace pg_gpu::postgres {
namespace {

using plan::Function;

// A device needs no sort to find groups, and sorts for itself where a call needs that.
Plan* unsorted_child(const Agg& node) {
  Plan* child = outerPlan(&node);
  bool sorts_for_groups = node.aggstrategy != AGG_PLAIN && node.aggstrategy != AGG_HASHED;
#if PG_VERSION_NUM >= 160000
  const auto is_presorted = [](Node* each) {
    return IsA(each, Aggref) && as<Aggref>(each)->aggpresorted;
  };
  sorts_for_groups = sorts_for_groups || contains(node.plan.targetlist, is_presorted) ||
                     contains(node.plan.qual, is_presorted);
#endif
  return sorts_for_groups && IsA(child, Sort) && child->initPlan == NIL ? outerPlan(child) : child;
}

// The expressions as they are for one grouping set, whose columns are `present` among `all`.
// With no sets, that leaves only GROUPING to replace.
List* for_set(List* expressions, const Bitmapset* present, const Bitmapset* all) {
  return replaced(expressions, [&](Node* node) -> void* {
    if (IsA(node, Aggref)) return node;
    if (IsA(node, GroupingFunc)) {
      const List* columns = as<GroupingFunc>(node)->cols;
      std::int32_t absent = 0;
      for (int i = 0; i < list_length(columns); ++i) {
        absent = absent * 2 + (bms_is_member(list_nth_int(columns, i), present) ? 0 : 1);
      }
      return integer_constant(absent);
    }
    if (!IsA(node, Var)) return nullptr;
    const int column = as<Var>(node)->varattno;
    return bms_is_member(column, all) && !bms_is_member(column, present) ? null_like(as<Expr>(node))
                                                                         : nullptr;
  });
}

Bitmapset* with_keys(Bitmapset* columns, const Agg& node, int count) {
  for (int i = 0; i < count; ++i) {
    columns = call_postgres([&] { return bms_add_member(columns, node.grpColIdx[i]); });
  }
  return columns;
}

// In any order of theirs.
bool starts_with(std::span<const plan::SortKey> order, const std::vector<plan::Expression>& keys) {
  return order.size() >= keys.size() &&
         std::ranges::is_permutation(order.first(keys.size()), keys, {}, &plan::SortKey::value);
}

struct SetKeys {
  std::span<const AttrNumber> columns;
  const Oid* comparisons;
  const Oid* collations;
};

SetKeys keys_of(const SetOp& node) {
  const auto count = static_cast<std::size_t>(node.numCols);
#if PG_VERSION_NUM >= 180000
  return {{node.cmpColIdx, count}, node.cmpOperators, node.cmpCollations};
#else
  return {{node.dupColIdx, count}, node.dupOperators, node.dupCollations};
#endif
}

}  // namespace

Rows Translator::aggregate(const Agg& node) {
  List* results = list_with({target_expressions(node.plan), node.plan.qual});
  const bool shows_order = contains(results, [](Node* each) {
    return IsA(each, Aggref) && shows_input_order(*as<Aggref>(each));
  });
  Rows input =
      visit_keeping(shows_order ? ScanOrder::of_all : ScanOrder::none, unsorted_child(node));
  if (top_groups_.groups == &node) keep_rows_of(top_groups_, input);
  Rows rows =
      node.groupingSets == NIL
          ? grouped(node, node, node.numCols, input, for_set(results, nullptr, nullptr))
          : in_stage(Stage::grouping_sets, [&] { return grouping_sets(node, input, results); });
  show(node.plan, rows);
  return rows;
}

// Each set is an aggregation by the first keys of the node or of one in its chain.
Rows Translator::grouping_sets(const Agg& node, const Rows& input, List* results) {
  const List* rollups = concatenated(list_with({const_cast<Agg*>(&node)}), node.chain);
  Bitmapset* all = nullptr;
  for (const Agg* rollup : ListOf<Agg>(rollups)) all = with_keys(all, *rollup, rollup->numCols);
  std::vector<Rows> sets;
  Rollup finer(builder_);
  builder_.expressions().share_parameters(true);  // So that the sets' calls are equal.
  for (const Agg* rollup : ListOf<Agg>(rollups)) {
    for (const List* set : ListOf<List>(rollup->groupingSets)) {
      const int count = list_length(set);
      sets.push_back(grouped(node, *rollup, count, input,
                             for_set(results, with_keys(nullptr, *rollup, count), all), &finer));
    }
  }
  builder_.expressions().share_parameters(false);
  return united(std::move(sets));
}

// `results` is the list of outputs and the list of conditions.
Rows Translator::grouped(const Agg& node, const Agg& keys, int key_count, Rows input, List* results,
                         Rollup* finer) {
  results = replaced(over(results, input), [&](Node* each) {
    return IsA(each, Aggref) ? prepared(input, each) : nullptr;
  });
  AggregateBuilder groups(builder_, input.id, input.outputs, input.order);
  for (Expr* key : ListOf<Expr>(input.context)) groups.add_key(key);
  for (int i = 0; i < key_count; ++i) {
    groups.add_key(nth<Expr>(input.outputs, keys.grpColIdx[i] - 1), keys.grpOperators[i],
                   keys.grpCollations[i]);
  }
  results = groups.lift(results);
  // Where the planner has dropped keys that are constant, no rows must still give no group.
  const bool is_total =
      key_count == 0 && (node.aggstrategy == AGG_PLAIN || node.groupingSets != NIL);
  List* has_rows = NIL;
  if (key_count == 0 && !is_total) {
    Expr* count = groups.total(plan::AggregateFunction::count, nullptr, nullptr, INT8OID);
    push(has_rows, count_exceeds(count, 0));
  }
  Rows rows{0, NIL, groups.lift(input.context)};
  const double count = key_count == 0 ? 1 : static_cast<double>(keys.numGroups);
  rows.id = groups.finish(
      rows.context == NIL ? count : count * builder_.rows_of(correlation_->domain.id), finer);

  if (is_total && rows.context != NIL) {
    const Rows all = domain();
    plan::Join step{all.id, rows.id, identical(all.context, rows.context), {}, plan::JoinKind::any};
    rows = {builder_.add(std::move(step), builder_.rows_of(all.id)), NIL, all.context};
    results = replaced(results, [&](Node* each) -> Expr* {
      if (!IsA(each, Var) || !groups.is_count(*as<Var>(each))) return nullptr;
      return when(is_not_null(as<Expr>(each)), as<Expr>(each),
                  function_call(F_INT8_INT4, {integer_constant(0)}));
    });
  }
  filter(rows, concatenated(has_rows, nth<List>(results, 1)), node.plan);
  rows.outputs = prepared(rows, nth<List>(results, 0));
  return rows;
}

Rows Translator::window(const WindowAgg& node) {
  const bool shows_order = node.ordNumCols == 0 && contains(node.plan.targetlist, [](Node* each) {
                             const auto* call = as<WindowFunc>(each);
                             return IsA(each, WindowFunc) && call->winagg &&
                                    depends_on_order(call->winfnoid, call->wintype);
                           });
  Rows rows = visit_keeping(shows_order ? ScanOrder::of_all : scan_order_, outerPlan(&node));
  List* results =
      replaced(over(list_with({target_expressions(node.plan), node.plan.qual}), rows),
               [&](Node* each) { return IsA(each, WindowFunc) ? prepared(rows, each) : nullptr; });
  WindowBuilder functions(builder_, node, rows.outputs, builder_.translate_all(rows.context),
                          !rows.order.empty());
  results = functions.lift(results);
  if (functions.needs_order())
    put_in_order(rows, functions.rows_wanted(rows.order), node.partNumCols);
  rows.id = functions.finish(rows.id);
  rows.outputs = prepared(rows, nth<List>(results, 0));

  // The top window repeats the conditions of those beneath it.
  if (node.topWindow) {
    filter(rows, concatenated(over(node.runCondition, rows), nth<List>(results, 1)), node.plan);
    const bool is_sorted_for_itself = node.partNumCols > 0 || node.ordNumCols > 0;
    if (is_sorted_for_itself) rows.forget_order();
  }
  show(node.plan, rows);
  return rows;
}

Rows Translator::unique(const Unique& node) {
  Rows rows = visit(outerPlan(&node));
  const auto key = [&](int i) { return nth<Expr>(rows.outputs, node.uniqColIdx[i] - 1); };
  if (node.numCols > 0 && node.numCols == list_length(rows.outputs)) {
    AggregateBuilder groups(builder_, rows.id);
    for (Expr* outer : ListOf<Expr>(rows.context)) groups.add_key(outer);
    for (int i = 0; i < node.numCols; ++i)
      groups.add_key(key(i), node.uniqOperators[i], node.uniqCollations[i]);
    Rows distinct{0, groups.lift(rows.outputs), groups.lift(rows.context)};
    distinct.id = groups.finish(estimate(node.plan, rows));
    rows = std::move(distinct);
  } else {
    Expressions keys;
    for (int i = 0; i < node.numCols; ++i) {
      keys.push_back(
          group_key(builder_, key(i), node.uniqOperators[i], node.uniqCollations[i]).value);
    }
    if (starts_with(rows.order, keys)) put_in_order(rows, 1, node.numCols);
    const plan::Expression place =
        numbered(rows, plan::WindowFunction::row_number, std::move(keys));
    const plan::Filter first{rows.id,
                             {plan::predicate(Function::equal, {place, builder_.integer(1)})}};
    rows = {builder_.add(first, estimate(node.plan, rows)), rows.outputs, rows.context};
  }
  show(node.plan, rows);
  return pass_on(node.plan, std::move(rows));
}

Rows Translator::append(const Plan& node, const List* children) {
  return in_stage(Stage::appends, [&] {
    std::vector<Rows> branches;
    for (Plan* child : ListOf<Plan>(children)) branches.push_back(visit(child));
    Rows rows = united_in_order(std::move(branches));
    show(node, rows);
    return pass_on(node, std::move(rows));
  });
}

// Counts each value's rows on both sides.
Rows Translator::set_operation(const SetOp& node) {
#if PG_VERSION_NUM >= 180000
  std::vector<Rows> sides{visit(outerPlan(&node)), visit(innerPlan(&node))};
  for (int side = 0; side < 2; ++side) {
    sides[side].outputs = concatenated(sides[side].outputs, list_with({integer_constant(side)}));
  }
  Rows rows = united(std::move(sides));
  auto* side = as<Expr>(llast(rows.outputs));
#else
  Rows rows = visit(outerPlan(&node));
  auto* side = nth<Expr>(rows.outputs, node.flagColIdx - 1);
#endif
  const SetKeys keys = keys_of(node);
  const auto key = [&](std::size_t i) { return nth<Expr>(rows.outputs, keys.columns[i] - 1); };
  const auto is_side = [&](int number) {
    return function_call(F_INT4EQ, {side, integer_constant(number)});
  };
  const bool intersects = node.cmd == SETOPCMD_INTERSECT || node.cmd == SETOPCMD_INTERSECT_ALL;
  const auto count = plan::AggregateFunction::count;

  if (node.cmd == SETOPCMD_INTERSECT || node.cmd == SETOPCMD_EXCEPT) {
    AggregateBuilder groups(builder_, rows.id);
    for (Expr* outer : ListOf<Expr>(rows.context)) groups.add_key(outer);
    for (std::size_t i = 0; i < keys.columns.size(); ++i)
      groups.add_key(key(i), keys.comparisons[i], keys.collations[i]);
    const auto occurs_in = [&](int number) {
      return count_exceeds(groups.total(count, nullptr, is_side(number), INT8OID), 0);
    };
    List* kept = list_with({occurs_in(0), intersects ? occurs_in(1) : negation(occurs_in(1))});
    Rows values{0, groups.lift(rows.outputs), groups.lift(rows.context)};
    values.id = groups.finish(builder_.rows_of(rows.id));
    rows = std::move(values);
    filter(rows, kept, node.plan);
  } else {
    Expressions partition;
    rows.forget_order();
    for (std::size_t i = 0; i < keys.columns.size(); ++i) {
      partition.push_back(
          group_key(builder_, key(i), keys.comparisons[i], keys.collations[i]).value);
      builder_.hoist(rows.id, partition.back());
      rows.order.push_back({partition.back()});
    }
    Expressions group = partition;
    for (plan::Expression& outer : builder_.translate_all(rows.context))
      group.push_back(std::move(outer));
    const plan::Type int64_type{plan::Kind::int64};
    const Source counted = builder_.new_source();
    builder_.broadcast(rows.id, std::move(group),
                       {{count, int64_type, {}, builder_.translate(is_side(1))}}, counted);
    filter(rows, list_with({is_side(0)}), node.plan);
    const plan::Expression place =
        numbered(rows, plan::WindowFunction::row_number, std::move(partition));
    const plan::Expression kept =
        plan::predicate(intersects ? Function::less_equal : Function::greater,
                        {place, ColumnId::at(counted, 0).column(int64_type)});
    rows = {builder_.add(plan::Filter{rows.id, {kept}}, estimate(node.plan, rows)), rows.outputs,
            rows.context};
  }
  show(node.plan, rows);
  return pass_on(node.plan, std::move(rows));
}

}  // namespace pg_gpu::postgres
