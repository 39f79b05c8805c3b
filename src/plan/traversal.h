#pragma once

// Visits the parts of an operator, which may be const or not.

#include <functional>
#include <type_traits>
#include <vector>

#include "plan/fragment.h"

namespace pg_gpu::plan {

template <typename Step, typename Visit>
void for_each_child(Step& step, const Visit& visit) {
  using Plain = std::remove_const_t<Step>;
  if constexpr (std::is_same_v<Plain, Join>) {
    visit(step.left);
    visit(step.right);
  } else if constexpr (std::is_same_v<Plain, Append>) {
    for (auto& child : step.children) visit(child);
  } else if constexpr (std::is_same_v<Plain, Recursion>) {
    visit(step.anchor);
    visit(step.step);
  } else if constexpr (!std::is_same_v<Plain, Scan> && !std::is_same_v<Plain, WorkTable>) {
    visit(step.child);
  }
}

template <typename Step>
std::vector<OperatorId> children_of(const Step& step) {
  std::vector<OperatorId> children;
  for_each_child(step, [&](OperatorId child) { children.push_back(child); });
  return children;
}

inline std::vector<OperatorId> children_of(const Operator& node) {
  return std::visit([](const auto& step) { return children_of(step); }, node.step);
}

inline std::vector<int> count_parents(const Fragment& fragment) {
  std::vector<int> parents(fragment.operators.size());
  const auto count = [&](OperatorId child) { ++parents[child]; };
  for (const Operator& each : fragment.operators)
    std::visit([&](const auto& step) { for_each_child(step, count); }, each.step);
  return parents;
}

// For each operator, whether its rows change from one step of a recursion to the next.
inline std::vector<bool> find_iterated(const Fragment& fragment) {
  std::vector<bool> is_iterated;
  for (const Operator& each : fragment.operators) {
    bool found = std::holds_alternative<WorkTable>(each.step);
    const auto look_at = [&](OperatorId child) { found = found || is_iterated[child]; };
    std::visit([&](const auto& step) { for_each_child(step, look_at); }, each.step);
    is_iterated.push_back(found && !std::holds_alternative<Recursion>(each.step));
  }
  return is_iterated;
}

// Every expression over the columns of the step's children. A join's keys are not among them, since
// each sees only one child.
template <typename Step, typename Visit>
void for_each_expression(Step& step, const Visit& visit) {
  using Plain = std::remove_const_t<Step>;
  const auto all = [&](auto& expressions) {
    for (auto& each : expressions) visit(each);
  };
  const auto if_any = [&](auto& expression) {
    if (expression) visit(*expression);
  };
  if constexpr (std::is_same_v<Plain, Filter> || std::is_same_v<Plain, Join>) all(step.conditions);
  if constexpr (std::is_same_v<Plain, Join>) {
    for (auto& side : step.leaders) for_each_expression(side, visit);
  }
  if constexpr (std::is_same_v<Plain, Project>) all(step.columns);
  if constexpr (std::is_same_v<Plain, Evaluate>) {
    all(step.arguments);
    if_any(step.formula);
  }
  if constexpr (std::is_same_v<Plain, Expand>) all(step.arguments);
  if constexpr (std::is_same_v<Plain, Sort>) {
    for (auto& key : step.keys) visit(key.value);
  }
  if constexpr (std::is_same_v<Plain, Aggregate>) {
    all(step.keys);
    for (auto& call : step.calls) {
      if_any(call.filter);
      if_any(call.argument);
      all(call.distinct_with);
    }
  }
  if constexpr (std::is_same_v<Plain, Window>) {
    all(step.partition);
    all(step.peers);
    if_any(step.frame.start.offset);
    if_any(step.frame.end.offset);
    if (step.frame.ordering) visit(step.frame.ordering->value);
    for (auto& call : step.calls) {
      all(call.arguments);
      if_any(call.aggregate.filter);
      if_any(call.aggregate.argument);
    }
  }
}

// Its number of nodes.
inline int size_of(const Expression& expression) {
  int size = 1;
  for (const Expression& argument : expression.arguments) size += size_of(argument);
  return size;
}

// Every use of a column in an expression.
template <typename AnyExpression, typename Visit>
void for_each_column(AnyExpression& expression, const Visit& visit) {
  if (expression.function == Function::column) visit(expression);
  for (auto& argument : expression.arguments) for_each_column(argument, visit);
}

// Makes a value NULL, and leaves it uncomputed, in the rows whose CASEs do not get to some place.
using Reached = std::function<Expression(Expression)>;

// That of a call's argument. It refers to the call and to the call's own.
inline Reached reached_within(const Expression& call, std::size_t argument, const Reached& outer) {
  if (call.function != Function::choose) return outer;
  return [&call, argument, &outer](const Expression& value) {
    std::vector<Expression> arms;
    arms.reserve(argument + 2);
    for (std::size_t earlier = 0; earlier < argument; ++earlier)
      arms.push_back(earlier % 2 == 0 ? call.arguments[earlier] : null(value.type));
    arms.push_back(value);
    if (argument % 2 == 1) arms.push_back(null(value.type));
    return outer(plan::call(Function::choose, value.type, std::move(arms)));
  };
}

}  // namespace pg_gpu::plan
