#include "codegen/expressions/comparisons.h"

#include <algorithm>

#include "codegen/expressions/calendar.h"
#include "codegen/expressions/casts.h"
#include "codegen/expressions/lower.h"
#include "codegen/expressions/texts.h"
#include "codegen/ir/integers.h"
#include "column/column.h"

namespace pg_gpu::codegen {
namespace {

using plan::Expression;
using plan::Function;
using plan::Kind;

// What the integers on one side of a comparison with constants stand for. The constants are brought
// to that unit, once, so that the kernel multiplies nothing.
struct Unit {
  Kind kind;
  Bounds bounds;
  int scale;
  Int128 factor;  // Of a date that is compared as a timestamp.
};

struct Measure {
  Value value;
  Term term;
  Int128 factor = 1;

  Unit unit() const { return {value.type.kind, term.bounds, value.scale, factor}; }
};

bool is_date_as_timestamp(const Expression& expression) {
  return expression.function == Function::cast && expression.type.kind == Kind::timestamp &&
         expression.arguments.at(0).type.kind == Kind::date;
}

Measure measure(Scope& scope, const Expression& expression) {
  const bool from_date = is_date_as_timestamp(expression);
  Value value = lower(scope, from_date ? expression.arguments[0] : expression);
  if (from_date) {
    if (timestamp_days.contains(value.term.bounds)) return {value, value.term, day_microseconds};
    value = cast(scope.block, value, expression.type);
  }
  return {value, comparable_form(scope.block, value)};
}

// The nearest whole units at or below and at or above a constant.
struct Neighbours {
  Int128 below;
  Int128 above;
};

Neighbours neighbours_of(const plan::Value& constant, const Unit& side) {
  plan::Decimal exact;
  if (const auto* number = std::get_if<double>(&constant)) {
    const double zero_merged = *number + 0.0;
    exact.digits = column::ordered_bits(zero_merged, side.kind);
  } else if (const auto* integer = std::get_if<std::int64_t>(&constant)) {
    exact.digits = *integer;
  } else if (const auto* interval = std::get_if<plan::Interval>(&constant)) {
    exact.digits = interval->span();
  } else {
    exact = std::get<plan::Decimal>(constant);
  }
  // One step outside the bounds compares as any further one would, and fits a narrower word.
  const auto near = [&](Int128 below, Int128 above) {
    const Bounds useful = clamp({below, above}, {side.bounds.min - 1, side.bounds.max + 1});
    return Neighbours{useful.min, useful.max};
  };
  if (!plan::is_finite(exact.digits)) return near(exact.digits, exact.digits);
  const int shift = side.scale - exact.scale;
  Int128 digits = 0;
  if (__builtin_mul_overflow(exact.digits, scale_factor(std::max(shift, 0)), &digits) ||
      !plan::is_finite(digits)) {
    return exact.digits < 0 ? near(-plan::infinite_digits, -plan::max_finite_digits)
                            : near(plan::max_finite_digits, plan::infinite_digits);
  }
  const Int128 unit = side.factor * scale_factor(std::max(-shift, 0));
  const Int128 rest = digits % unit;
  return near(digits / unit - (rest < 0 ? 1 : 0), digits / unit + (rest > 0 ? 1 : 0));
}

// Always of the word that any constant would have, so that the kernel is the same.
Term constant_beside(Block& block, const Term& term, Int128 value) {
  const Word word = std::max(term.word, word_for({term.bounds.min - 1, term.bounds.max + 1}));
  return block.arguments().integer(value, word);
}

Flag compare_with_constant(Block& block, const Measure& side, Function relation,
                           const plan::Value& constant) {
  const auto [below, above] = neighbours_of(constant, side.unit());
  Int128 limit = below == above ? below : side.term.bounds.max + 1;
  if (relation == Function::less || relation == Function::greater_equal) limit = above;
  if (relation == Function::less_equal || relation == Function::greater) limit = below;
  return compare(block, side.term, relation, constant_beside(block, side.term, limit));
}

// A comparison, turned so that the constant is on the right.
struct AgainstConstant {
  const Expression& side;
  Function relation;
  const plan::Value& constant;
};

std::optional<AgainstConstant> against_constant(const Environment& environment,
                                                const Expression& comparison) {
  const Expression& left = comparison.arguments.at(0);
  const Expression& right = comparison.arguments.at(1);
  if (right.function == Function::parameter) {
    return AgainstConstant{left, comparison.function, environment.parameter(right.index)};
  }
  if (left.function != Function::parameter) return std::nullopt;
  return AgainstConstant{right, mirrored(comparison.function), environment.parameter(left.index)};
}

Value compare_with_parameter(Scope& scope, const AgainstConstant& comparison,
                             plan::Collation collation) {
  const auto& [side, relation, constant] = comparison;
  if (std::holds_alternative<plan::Null>(constant)) return boolean(never, always);
  if (const auto* text = std::get_if<std::string>(&constant)) {
    const Value value = lower(scope, side);
    if (relation == Function::equal || relation == Function::not_equal) {
      const Flag equal = text_in(scope, value, {*text});
      return boolean(relation == Function::equal ? equal : negation(equal), value.null);
    }
    const Term order = order_against(scope, value, *text, collation);
    return boolean(compare(scope.block, order, relation, literal(0)), value.null);
  }
  const Measure measured = measure(scope, side);
  return boolean(compare_with_constant(scope.block, measured, relation, constant),
                 measured.value.null);
}

Flag number_in(Scope& scope, const Measure& side, const std::vector<const plan::Value*>& list) {
  constexpr std::size_t most_compared_in_turn = 8;
  Block& block = scope.block;
  if (list.size() <= most_compared_in_turn) {
    Flag found = never;
    for (const plan::Value* item : list) {
      found = block.either(found, compare_with_constant(block, side, Function::equal, *item));
    }
    return found;
  }
  std::vector<Int128> numbers{side.term.bounds.max + 1};  // Never empty, and never matched.
  for (const plan::Value* item : list) {
    const auto [below, above] = neighbours_of(*item, side.unit());
    if (below == above) numbers.push_back(below);
  }
  std::sort(numbers.begin(), numbers.end());
  const Term table = block.arguments().word(scope.environment.place_array(numbers));
  return block.test(Op::in_sorted,
                    {block.guard, table, block.arguments().word(numbers.size()), side.term});
}

}  // namespace

Flag compare_values(Block& block, const Value& left, Function relation, const Value& right) {
  if (left.type.kind == Kind::text) {
    if (relation == Function::equal) return texts_equal(block, left, right);
    if (relation == Function::not_equal) return negation(texts_equal(block, left, right));
    return compare(block, order_of(block, left, right), relation, literal(0));
  }
  const int scale = std::max(left.scale, right.scale);
  const auto form = [&](const Value& value) {
    return value.scale == scale ? comparable_form(block, value) : digits_at(block, value, scale);
  };
  const Term left_form = form(left);
  return compare(block, left_form, relation, form(right));
}

Value lower_comparison(Scope& scope, const Expression& comparison) {
  if (const auto turned = against_constant(scope.environment, comparison)) {
    return compare_with_parameter(scope, *turned, comparison.collation);
  }
  const Value left = lower(scope, comparison.arguments[0]);
  const Value right = lower(scope, comparison.arguments[1]);
  const Flag null = scope.block.either(left.null, right.null);
  if (comparison.collation == plan::bytewise)
    return boolean(compare_values(scope.block, left, comparison.function, right), null);
  const Term order = order_of(scope, left, right, comparison.collation);
  return boolean(compare(scope.block, order, comparison.function, literal(0)), null);
}

std::optional<ColumnBounds> passing_bounds(const Environment& environment,
                                           const Expression& condition,
                                           const std::vector<ColumnLayout>& columns) {
  if (!is_ordering(condition.function) && condition.function != Function::equal)
    return std::nullopt;
  const auto turned = against_constant(environment, condition);
  if (!turned) return std::nullopt;
  const auto& [side, relation, constant] = *turned;
  const bool from_date = is_date_as_timestamp(side);
  const Expression& column = from_date ? side.arguments[0] : side;
  const bool is_exact = std::holds_alternative<std::int64_t>(constant) ||
                        std::holds_alternative<plan::Decimal>(constant);
  if (column.function != Function::column || column.index >= columns.size() || !is_exact)
    return std::nullopt;

  const ColumnLayout& layout = columns[column.index];
  const Unit unit{layout.type.kind,
                  {layout.values.range.min, layout.values.range.max},
                  layout.scale,
                  from_date ? day_microseconds : 1};
  if (from_date && !timestamp_days.contains(unit.bounds)) return std::nullopt;
  const auto [below, above] = neighbours_of(constant, unit);
  Bounds bounds = widest;
  if (relation != Function::less && relation != Function::less_equal) bounds.min = above;
  if (relation != Function::greater && relation != Function::greater_equal) bounds.max = below;
  return ColumnBounds{column.index, bounds};
}

Value lower_in_list(Scope& scope, const Expression& in_list) {
  const Expression& tested = in_list.arguments.at(0);
  if (in_list.arguments.size() == 1) return boolean(never);
  std::vector<const plan::Value*> items;
  std::vector<std::string_view> texts;
  for (const Expression& argument : std::span(in_list.arguments).subspan(1)) {
    const plan::Value& item = scope.environment.parameter(argument.index);
    if (!std::holds_alternative<plan::Null>(item)) items.push_back(&item);
    if (const auto* text = std::get_if<std::string>(&item)) texts.emplace_back(*text);
  }
  const Measure side = measure(scope, tested);
  const Flag found = tested.type.kind == Kind::text ? text_in(scope, side.value, texts)
                                                    : number_in(scope, side, items);
  const bool has_null = items.size() + 1 < in_list.arguments.size();
  return boolean(found, scope.block.either(side.value.null, has_null ? negation(found) : never));
}

}  // namespace pg_gpu::codegen
