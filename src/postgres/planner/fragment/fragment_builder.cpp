#include "postgres/planner/fragment/fragment_builder.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "plan/traversal.h"
#include "postgres/common/trees.h"
#include "postgres/planner/expressions/formulas.h"
#include "postgres/planner/expressions/size_limits.h"

namespace pg_gpu::postgres {

using plan::Expression;
using plan::Function;
using Id = FragmentBuilder::Id;

namespace {

// Of an Evaluate.
Expression checked_answer(Source source, plan::Type type) {
  return plan::call(Function::checked, type,
                    {ColumnId::at(source, 1).column({plan::Kind::boolean}),
                     ColumnId::at(source, 0).column(type)});
}

}  // namespace

bool calls_backend(const Expression& expression) {
  return is_backend_call(expression) ||
         std::any_of(expression.arguments.begin(), expression.arguments.end(), calls_backend);
}

Expression FragmentBuilder::translate(Expr* expression) {
  std::optional<Expression> translated = expressions_.translate(expression);
  if (!translated) throw Refusal{expressions_.refusal()};
  return *std::move(translated);
}

Expression FragmentBuilder::translate_for_all_rows(Expr* expression) {
  const Exposure usual = expressions_.expose_to(Exposure::all_rows);
  Expression translated = translate(expression);
  expressions_.expose_to(usual);
  return translated;
}

FragmentBuilder::Expressions FragmentBuilder::translate_all(const List* expressions) {
  Expressions all;
  for (Expr* each : ListOf<Expr>(expressions)) all.push_back(translate(each));
  return all;
}

Expression FragmentBuilder::integer(std::int32_t value) {
  return translate(integer_constant(value));
}

bool FragmentBuilder::yields(Id id, Source source) const {
  return std::find(yielded_[id].begin(), yielded_[id].end(), source) != yielded_[id].end();
}

bool FragmentBuilder::is_over(Id id, const Expression& expression) const {
  bool any = false;
  bool all = true;
  plan::for_each_column(expression, [&](const Expression& column) {
    any = true;
    all = all && yields(id, ColumnId::of(column).source);
  });
  return any && all;
}

template <typename Step>
Id FragmentBuilder::push(Step step, double rows, Source source) {
  if (fragment_.operators.size() >= max_fragment_operators)
    throw Refusal{"it needs more than 8,192 operators; split the statement"};
  assert(std::ranges::all_of(plan::children_of(step),
                             [&](Id child) { return child < fragment_.operators.size(); }));
  constexpr bool hides_children =
      std::is_same_v<Step, plan::Project> || std::is_same_v<Step, plan::Aggregate> ||
      std::is_same_v<Step, plan::Append> || std::is_same_v<Step, plan::Recursion>;
  std::vector<Source> yielded;
  for (const Id child : hides_children ? std::vector<Id>() : plan::children_of(step)) {
    yielded.insert(yielded.end(), yielded_[child].begin(), yielded_[child].end());
  }
  if (yielded.size() >= max_fragment_operators)
    throw Refusal{"it needs more than 8,192 operators; split the statement"};
  if (source != 0) yielded.push_back(source);
  yielded_.push_back(std::move(yielded));
  sources_.push_back(source);
  fragment_.operators.push_back({std::move(step), rows});
  return static_cast<Id>(fragment_.operators.size() - 1);
}

template <typename Step>
void FragmentBuilder::hoist_all(Step& step) {
  plan::for_each_expression(step, [&](Expression& each) { hoist(step.child, each); });
}

Id FragmentBuilder::add(plan::Scan scan, double rows, Source source) {
  return push(scan, rows, source);
}

// The backend gets only the rows that the conditions before have left.
Id FragmentBuilder::add(plan::Filter filter, double rows) {
  plan::Filter part{filter.child, {}};
  for (Expression& condition : filter.conditions) {
    if (calls_backend(condition) && !part.conditions.empty()) {
      part = {push(part, rows_of(part.child), 0), {}};
    }
    hoist(part.child, condition);
    part.conditions.push_back(std::move(condition));
  }
  return part.conditions.empty() ? part.child : push(std::move(part), rows, 0);
}

Id FragmentBuilder::add(plan::Project project, Source source) {
  hoist_all(project);
  const double rows = rows_of(project.child);
  return push(std::move(project), rows, source);
}

Id FragmentBuilder::add(plan::Join join, double rows) {
  constexpr double pairs_for_each_match = 32;
  constexpr double few_matches = 1 << 20;
  join.is_selective = rows <= std::max(few_matches, rows_of(join.left) * rows_of(join.right) /
                                                        pairs_for_each_match) ||
                      join.kind == plan::JoinKind::semi || join.kind == plan::JoinKind::anti;
  const bool is_inner = join.kind == plan::JoinKind::inner;
  Expressions afterwards;
  for (Expression& condition : std::exchange(join.conditions, {})) {
    if (take_as_key(join, condition)) continue;
    const bool must_wait = !afterwards.empty() ||
                           (is_inner ? calls_backend(condition) : !hoist_to_sides(join, condition));
    (must_wait ? afterwards : join.conditions).push_back(std::move(condition));
  }
  if (!is_inner && !afterwards.empty()) {
    return add_by_pairs(std::move(join), std::move(afterwards), rows);
  }
  for (plan::JoinKey& key : join.keys) {
    hoist(join.left, key.left);
    hoist(join.right, key.right);
  }
  // In a row with no match they are NULL, whatever their call makes of NULLs.
  if (plan::keeps_unmatched(join.kind)) {
    std::erase_if(evaluated_,
                  [&](const Evaluated& each) { return yields(join.right, each.source); });
  }
  return add(plan::Filter{push(std::move(join), rows, 0), std::move(afterwards)}, rows);
}

bool FragmentBuilder::take_as_key(plan::Join& join, const Expression& condition) const {
  const Expression* test = &condition;
  while (test->function == Function::logical_not &&
         test->arguments[0].function == Function::logical_not) {
    test = test->arguments[0].arguments.data();
  }
  const bool nulls_match = test->function == Function::coalesce;
  const Expression& equality = nulls_match ? test->arguments[0] : *test;
  if (equality.function != Function::equal) return false;
  const Expression* left = equality.arguments.data();
  const Expression* right = &equality.arguments[1];
  if (nulls_match && *test != plan::same(*left, *right)) return false;
  if (is_over(join.right, *left)) std::swap(left, right);
  if (!is_over(join.left, *left) || !is_over(join.right, *right)) return false;
  join.keys.push_back({*left, *right, nulls_match});
  return true;
}

bool FragmentBuilder::hoist_to_sides(plan::Join& join, Expression& condition) {
  if (!calls_backend(condition)) return true;
  for (Id* side : {&join.left, &join.right}) {
    if (!is_over(*side, condition)) continue;
    hoist(*side, condition);
    return true;
  }
  return !is_backend_call(condition) &&
         std::all_of(condition.arguments.begin(), condition.arguments.end(),
                     [&](Expression& each) { return hoist_to_sides(join, each); });
}

Id FragmentBuilder::add(plan::Aggregate aggregate, double rows, Source source) {
  for (plan::AggregateCall& call : aggregate.calls) hoist(aggregate.child, call);
  hoist_all(aggregate);
  return push(std::move(aggregate), rows, source);
}

Id FragmentBuilder::add(plan::Sort sort) {
  if (sort.keys.empty()) return sort.child;
  hoist_all(sort);
  const double rows = rows_of(sort.child);
  return push(std::move(sort), rows, 0);
}

Id FragmentBuilder::add(plan::Limit limit, double rows) { return push(limit, rows, 0); }

Id FragmentBuilder::add(plan::Append append, Source source) {
  double rows = 0;
  for (const Id child : append.children) rows += rows_of(child);
  return push(std::move(append), rows, source);
}

Id FragmentBuilder::add(plan::Window window, Source source) {
  for (plan::WindowCall& call : window.calls) hoist(window.child, call.aggregate);
  hoist_all(window);
  const double rows = rows_of(window.child);
  return push(std::move(window), rows, source);
}

Id FragmentBuilder::add(plan::Expand expand, double rows, Source source) {
  hoist_all(expand);
  return push(std::move(expand), rows, source);
}

Id FragmentBuilder::add(plan::Recursion recursion, double rows, Source source) {
  return push(recursion, rows, source);
}

Id FragmentBuilder::add(plan::WorkTable table, double rows, Source source) {
  return push(table, rows, source);
}

void FragmentBuilder::broadcast(Id& rows, Expressions keys, std::vector<plan::AggregateCall> calls,
                                Source source) {
  for (Expression& key : keys) hoist(rows, key);
  const Source groups = new_source();
  const auto of_groups = [&](std::size_t position, plan::Type type) {
    return ColumnId::at(groups, position).column(type);
  };
  plan::Project calls_first;
  plan::Join join{rows, 0, {}, {}, plan::JoinKind::any};
  for (const plan::AggregateCall& call : calls) {
    calls_first.columns.push_back(of_groups(keys.size() + calls_first.columns.size(), call.type));
  }
  for (const Expression& key : keys) {
    const ColumnId place = ColumnId::at(source, calls_first.columns.size());
    calls_first.columns.push_back(of_groups(join.keys.size(), key.type));
    join.keys.push_back({key, place.column(key.type), true});
  }
  const double count = rows_of(rows);
  calls_first.child =
      add(plan::Aggregate{rows, std::move(keys), std::move(calls)}, count / 16, groups);
  join.right = add(std::move(calls_first), source);
  rows = add(std::move(join), count);
}

void FragmentBuilder::hoist(Id& rows, plan::AggregateCall& call) {
  if (!call.filter || !call.argument) return;
  hoist(rows, *call.filter);
  hoist(rows, *call.argument, {{*call.filter, true}});
  for (Expression& each : call.distinct_with) hoist(rows, each, {{*call.filter, true}});
}

void FragmentBuilder::hoist(Id& rows, Expression& expression, std::vector<Guard> guards) {
  if (!calls_backend(expression)) return;
  const Function function = expression.function;
  for (std::size_t i = 0; i < expression.arguments.size(); ++i) {
    Expression& argument = expression.arguments[i];
    hoist(rows, argument, guards);
    if (function == Function::choose && i % 2 == 1) {
      guards.back().must_hold = false;
    } else if (function == Function::choose || function == Function::logical_or) {
      guards.push_back({argument, function == Function::choose});
    } else if (function == Function::logical_and) {
      guards.push_back({plan::negation(argument), false});
    } else if (function == Function::coalesce) {
      guards.push_back({plan::is_null(argument), true});
    }
  }
  if (!is_backend_call(expression)) return;

  // An Evaluate computes its arguments in every row, where they might fail without their guards,
  // and shows them to the backend.
  std::reverse(guards.begin(), guards.end());
  for (Expression& argument : expression.arguments) {
    if (argument.arguments.empty() && form_of(expression).is_speculative) continue;
    for (const Guard& guard : guards) {
      argument = plan::only_if(guard.condition, argument);
      if (!guard.must_hold) std::swap(argument.arguments[1], argument.arguments[2]);
    }
  }
  expression = checked_answer(evaluate(rows, expression), expression.type);
}

ColumnId FragmentBuilder::hoist_for_neighbours(Id& rows, Expression& distance,
                                               const plan::Neighbours& neighbours,
                                               double candidates) {
  const Source source = new_source();
  plan::Evaluate step{rows, distance.index, distance.arguments, distance.type, {}};
  step.neighbours = neighbours;
  rows = push(std::move(step), candidates, source);
  distance = checked_answer(source, distance.type);
  return ColumnId::at(source, 0);
}

Source FragmentBuilder::evaluate(Id& rows, const Expression& call) {
  for (const Evaluated& earlier : evaluated_) {
    if (earlier.call == call && yields(rows, earlier.source)) return earlier.source;
  }
  const Source source = new_source();
  plan::Evaluate step{rows, call.index, call.arguments, call.type, {}};
  step.ranks = form_of(call).kind == BackendCall::Kind::rank;
  step.is_speculative = form_of(call).is_speculative;
  if (call.function == Function::formula) {
    step.formula = std::move(step.arguments.back());
    step.arguments.pop_back();
  }
  rows = push(std::move(step), rows_of(rows), source);
  evaluated_.push_back({call, source});
  return source;
}

}  // namespace pg_gpu::postgres
