// Translator, for joins.

#include <algorithm>
#include <utility>

#include "postgres/planner/expressions/formulas.h"
#include "postgres/planner/expressions/join_keys.h"
#include "postgres/planner/translate/postponing.h"
#include "postgres/planner/translate/translator.h"

namespace pg_gpu::postgres {
namespace {

using plan::JoinKind;

JoinKind kind_of(const Join& node) {
  switch (node.jointype) {
    case JOIN_INNER: return JoinKind::inner;
    case JOIN_LEFT: return JoinKind::left;
    case JOIN_SEMI: return JoinKind::semi;
    case JOIN_ANTI: return JoinKind::anti;
    default: throw Refusal{subquery_stays_native};
  }
}

bool are_all_columns(const List* outputs) {
  for (const Expr* output : ListOf<Expr>(outputs)) {
    if (!IsA(output, Var)) return false;
  }
  return true;
}

}  // namespace

Rows Translator::join(Join& node, List* hash_conditions) {
  // Where rows are hidden, a condition may be there to keep them from the join's own.
  if (is_whole_ && !hides_rows_) postpone_subqueries(node);
  Rows left = visit(outerPlan(&node));
  Rows right = visit(innerPlan(&node));
  List* conditions = concatenated(hash_conditions, node.joinqual);
  Rows rows = node.jointype == JOIN_FULL
                  ? full_join(node, conditions, std::move(left), std::move(right))
                  : joined(node, kind_of(node), conditions, std::move(left), std::move(right));
  show(node.plan, rows);
  return rows;
}

// A left join, and the right rows that it misses.
Rows Translator::full_join(const Join& node, List* conditions, Rows left, Rows right) {
  if (uses_outer_values(node.plan)) {
    depend(left);
    depend(right);
  }
  Rows matched = joined(node, JoinKind::left, conditions, left, right);

  plan::Join step{0, 0, identical(right.context, left.context), {}, JoinKind::anti};
  step.conditions = join_conditions(prepared_for_join(over(conditions, left, right), right, left));
  step.left = right.id;
  step.right = left.id;
  Rows unmatched{builder_.add(std::move(step), builder_.rows_of(right.id)), NIL, right.context};
  Rows nulls;
  for (const Expr* output : ListOf<Expr>(left.outputs)) push(nulls.outputs, null_like(output));
  order_pairs(unmatched, right, {});
  return united_in_order(
      {std::move(matched), after_join(node, std::move(unmatched), nulls, right)});
}

Rows Translator::joined(const Join& node, JoinKind kind, List* conditions, Rows left, Rows right) {
  // Where there is no match, an output is NULL whatever it would make of NULLs.
  if (plan::keeps_unmatched(kind) && !are_all_columns(right.outputs)) right = copied(right);
  conditions = over(conditions, left, right);
  List* afterwards = NIL;
  if (kind == JoinKind::inner) {
    const auto must_wait = [&](Node* each) { return IsA(each, SubPlan) || is_outer_value(each); };
    for (Expr* condition : ListOf<Expr>(std::exchange(conditions, NIL))) {
      push(contains(condition, must_wait) ? afterwards : conditions, condition);
    }
  } else {
    const auto needs_pairs = [&](Node* each) {
      return IsA(each, SubPlan) && side_for(each, left, right) == nullptr;
    };
    const bool may_pair = !uses_outer_values(node.plan);
    for (Expr* condition : ListOf<Expr>(std::exchange(conditions, NIL))) {
      const bool is_late = afterwards != NIL || (may_pair && contains(condition, needs_pairs));
      push(is_late ? afterwards : conditions, condition);
    }
    conditions = prepared_for_join(conditions, left, right);
    if (right.context != NIL) depend(left);
  }

  plan::Join step{left.id, right.id, identical(left.context, right.context),
                  join_conditions(conditions), kind};
  if (kind != JoinKind::inner && afterwards != NIL)
    step = joining_back(std::move(step), std::exchange(afterwards, NIL), node.plan);
  Rows rows{0, NIL, left.context != NIL ? left.context : right.context};
  rows.id = builder_.add(std::move(step), estimate(node.plan, rows));
  if (kind == JoinKind::inner && right.has_order_by && !left.has_order_by) {
    order_pairs(rows, right, left);  // PostgreSQL's joins often keep a subquery's order.
  } else {
    order_pairs(rows, left, kind == JoinKind::inner || kind == JoinKind::left ? right : Rows{});
  }
  filter(rows, afterwards, node.plan);
  return after_join(node, std::move(rows), left, right);
}

Rows* Translator::side_for(Node* expression, Rows& left, Rows& right) const {
  for (Rows* side : {&left, &right}) {
    const auto is_foreign = [&](Node* each) {
      return IsA(each, Var) && !builder_.yields(side->id, ColumnId::of(*as<Var>(each)).source);
    };
    if (!contains(expression, is_foreign)) return side;
  }
  return nullptr;
}

// A subquery over both sides needs the pairs first. An inner join finds those, and the ones that
// pass go back to their left rows by a number.
plan::Join Translator::joining_back(plan::Join join, List* late_conditions, const Plan& node) {
  const plan::Expression number = builder_.add_row_numbers(join.left, {});
  plan::Join back{join.left, 0, {{number, number}}, {}, std::exchange(join.kind, JoinKind::inner)};
  const double count = std::max(builder_.rows_of(join.left), builder_.rows_of(join.right));
  Rows pairs{builder_.add(std::move(join), count)};
  filter(pairs, late_conditions, node);
  back.right = pairs.id;
  return back;
}

// Each subquery is joined to the side whose values it needs.
List* Translator::prepared_for_join(List* conditions, Rows& left, Rows& right) {
  return replaced(conditions, [&](Node* node) -> Expr* {
    if (!IsA(node, SubPlan) && !is_outer_value(node)) return nullptr;
    if (Rows* side = side_for(node, left, right)) return prepared(*side, node);
    throw Refusal{
        "a subquery uses both sides of a full or a correlated outer join; move it into a LATERAL "
        "subquery with the right side",
        Stage::subplans};
  });
}

Rows Translator::after_join(const Join& node, Rows rows, const Rows& left, const Rows& right) {
  filter(rows, over(node.plan.qual, left, right), node.plan);
  rows.outputs = prepared(rows, over(target_expressions(node.plan), left, right));
  return rows;
}

Rows Translator::lateral_join(const NestLoop& node) {
  Rows left = visit(outerPlan(&node));
  std::vector<int> parameters;
  List* arguments = NIL;
  for (const NestLoopParam* each : ListOf<NestLoopParam>(node.nestParams)) {
    parameters.push_back(each->paramno);
    push(arguments, each->paramval);
  }
  arguments = over(arguments, left);
  if (node.join.jointype == JOIN_INNER && calls_of(*innerPlan(&node)) != NIL)
    return expanded_join(node, left, parameters, arguments);
  Rows right =
      copied(visit_for(left, innerPlan(&node), std::move(parameters), arguments, scan_order_));
  std::vector<plan::JoinKey> keys = identical(arguments, std::exchange(right.context, NIL));
  List* conditions = prepared_for_join(over(node.join.joinqual, left, right), left, right);
  if (right.context != NIL)
    throw Refusal{
        "the ON of a LATERAL join uses a column of an outer query; move it into the subquery's "
        "WHERE"};

  plan::Join step{left.id, right.id, std::move(keys), builder_.translate_all(conditions),
                  kind_of(node.join)};
  Rows rows{builder_.add(std::move(step), estimate(node.join.plan, left)), NIL, left.context};
  order_pairs(rows, left, right);
  rows = after_join(node.join, std::move(rows), left, right);
  show(node.join.plan, rows);
  return rows;
}

Translator::Expressions Translator::join_conditions(List* conditions) {
  return builder_.translate_all(
      concatenated(call_postgres([&] { return equal_hashes(conditions); }), conditions));
}

// No keys if either list is empty.
std::vector<plan::JoinKey> Translator::identical(const List* left, const List* right) {
  std::vector<plan::JoinKey> keys;
  if (left == NIL || right == NIL) return keys;
  Expressions values = builder_.translate_all(left);
  // A context ends with the columns that tell equal values apart, which arguments lack.
  for (std::size_t i = 0; std::ssize(values) < list_length(right); ++i) {
    const Expressions identity = plan::identity_of(values[i]);
    values.insert(values.end(), identity.begin() + 1, identity.end());
  }
  for (plan::Expression& other : builder_.translate_all(right)) {
    keys.push_back({std::move(values[keys.size()]), std::move(other), true});
  }
  return keys;
}

}  // namespace pg_gpu::postgres
