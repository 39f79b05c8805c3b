#include "postgres/planner/keys.h"

#include "postgres/common/guard.h"

extern "C" {
#include "utils/lsyscache.h"
}

namespace pg_gpu::postgres {
namespace {

enum Sides : std::uint8_t { no_side = 0, left_side = 1, right_side = 2 };

// The left input's operators all come before the right one's.
unsigned sides_of(const plan::Expression& expression, plan::OperatorId left) {
  if (expression.function == plan::Function::column) {
    return ColumnId::of(expression).source <= left ? left_side : right_side;
  }
  unsigned sides = no_side;
  for (const plan::Expression& argument : expression.arguments) sides |= sides_of(argument, left);
  return sides;
}

}  // namespace

void add_join_condition(plan::Join& join, plan::Expression condition) {
  if (condition.function == plan::Function::equal) {
    plan::Expression& first = condition.arguments[0];
    plan::Expression& second = condition.arguments[1];
    if (sides_of(first, join.left) == right_side) std::swap(first, second);
    if (sides_of(first, join.left) == left_side && sides_of(second, join.left) == right_side) {
      join.keys.push_back({std::move(first), std::move(second)});
      return;
    }
  }
  join.conditions.push_back(std::move(condition));
}

std::optional<plan::SortKey> translate_sort_key(ExpressionTranslator& expressions, Expr* value,
                                                Oid ordering, Oid collation, bool nulls_first) {
  const std::optional<Builtin> builtin =
      find_function(call_postgres([&] { return get_opcode(ordering); }));
  if (!builtin || !is_ordering(builtin->function)) return std::nullopt;
  std::optional<plan::Expression> key = expressions.translate(value);
  if (!key || builtin->blank_padded != (key->type.padded_length != 0)) return std::nullopt;
  const std::optional<plan::Collation> order =
      key->type.kind == plan::Kind::text ? device_collation(collation) : plan::bytewise;
  if (!order) return std::nullopt;
  return plan::SortKey{*std::move(key), builtin->function == plan::Function::greater, nulls_first,
                       *order};
}

}  // namespace pg_gpu::postgres
