#include "postgres/planner/fragment/result.h"

#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/planner/expressions/formulas.h"

namespace pg_gpu::postgres {
namespace {

List* with_target(List* targets, Expr* value) {
  const auto number = static_cast<AttrNumber>(list_length(targets) + 1);
  return call_postgres(
      [&] { return lappend(targets, makeTargetEntry(value, number, nullptr, false)); });
}

}  // namespace

// The device gets all of an output or none of it, as a part might fail in a branch not taken.
bool ResultBuilder::add_output(Expr* output) {
  Expr* value = is_parameter(output) ? nullptr : device_column(output);
  bool complete = true;
  const auto from_device = [&](Node* node) -> Expr* {
    if (!IsA(node, Var) && !is_computed_parameter(node) && !is_only_for_device(node))
      return nullptr;
    Expr* column = called_by_postgres([&] { return device_column(as<Expr>(node)); });
    complete = complete && column != nullptr;
    return column;
  };
  if (value == nullptr) value = call_postgres([&] { return rewrite(output, from_device); });
  finish_ = with_target(finish_, value);
  return complete;
}

void ResultBuilder::add_output(Expr* output, plan::Expression column) {
  finish_ = with_target(finish_, add_column(output, std::move(column)));
}

// A Var for the value among the result's columns; null if a device cannot compute it.
Expr* ResultBuilder::device_column(Expr* value) {
  std::optional<plan::Expression> column = expressions_.translate_for_device(value);
  return column ? add_column(value, *std::move(column)) : nullptr;
}

Expr* ResultBuilder::add_column(Expr* value, plan::Expression column) {
  const Oid type = exprType(as<Node>(value));
  int position = 0;
  for (const TargetEntry* target : ListOf<TargetEntry>(column_targets_)) {
    if (columns_[position] == column && exprType(as<Node>(target->expr)) == type) break;
    ++position;
  }
  if (position == list_length(column_targets_)) {
    columns_.push_back(std::move(column));
    column_targets_ = with_target(column_targets_, value);
  }
  return call_postgres([&] {
    return as<Expr>(makeVar(OUTER_VAR, static_cast<AttrNumber>(position + 1), type,
                            exprTypmod(as<Node>(value)), exprCollation(as<Node>(value)), 0));
  });
}

}  // namespace pg_gpu::postgres
