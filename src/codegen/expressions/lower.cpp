#include <algorithm>
#include <array>
#include <utility>

#include "codegen/expressions/arithmetic.h"
#include "codegen/expressions/casts.h"
#include "codegen/expressions/comparisons.h"
#include "codegen/expressions/lower.h"
#include "codegen/expressions/numerics.h"
#include "codegen/expressions/strings.h"
#include "codegen/expressions/texts.h"
#include "codegen/expressions/timestamps.h"
#include "codegen/ir/integers.h"
#include "codegen/ir/scope.h"
#include "column/column.h"

namespace pg_gpu::codegen {
namespace {

using plan::Expression;
using plan::Function;
using plan::Kind;

Value null_value(Block& block, plan::Type type) {
  return make_value(type, from_stored_form(block, type.kind, literal(0)), always);
}

Value representation(Block& block, const Value& value) {
  const Term term =
      plan::is_float(value.type.kind) ? stored_form(block, value) : value.representation;
  return make_value({Kind::int64}, term, value.null);
}

Value lower_parameter(Scope& scope, const Expression& expression) {
  const plan::Value& given = scope.environment.parameter(expression.index);
  const plan::Type type = expression.type;
  Block& block = scope.block;
  const Name name = Name("parameter").of(expression.index);
  const auto argument = [&](Int128 number) {
    return block.arguments().integer(number, word_for({number, number}), name);
  };
  if (const auto* integer = std::get_if<std::int64_t>(&given)) {
    return make_value(type, argument(*integer), never);
  }
  if (const auto* number = std::get_if<double>(&given)) {
    const bool narrow = type.kind == Kind::float32;
    const Int128 bits = column::ordered_bits(*number, type.kind);
    const Term stored = block.arguments().integer(bits, narrow ? Word::i32 : Word::i64, name);
    return make_value(type, from_stored_form(block, type.kind, stored), never);
  }
  if (const auto* decimal = std::get_if<plan::Decimal>(&given)) {
    Value value = make_value(type, argument(decimal->digits), never);
    value.scale = decimal->scale;
    value.representation = literal(decimal->scale);
    return value;
  }
  if (const auto* interval = std::get_if<plan::Interval>(&given)) {
    Value value = make_value(type, argument(interval->span()), never);
    value.representation = argument(interval->representation());
    return value;
  }
  if (const auto* text = std::get_if<std::string>(&given)) return text_constant(scope, type, *text);
  return null_value(block, type);
}

Value lower_round(Scope& scope, const Expression& call) {
  const Value value = lower(scope, call.arguments.at(0));
  if (call.type.kind != Kind::numeric) return unary_arithmetic(scope.block, call, value);
  std::array<std::optional<int>, 2> digits;
  for (std::size_t i = 1; i < call.arguments.size(); ++i) {
    const auto* given =
        std::get_if<std::int64_t>(&scope.environment.parameter(call.arguments[i].index));
    if (given == nullptr) return null_value(scope.block, call.type);
    digits.at(i - 1) = std::clamp<std::int64_t>(*given, -2000, 2000);  // Far more than can be held.
  }
  const Guard present(scope.block, negation(value.null));
  Value result = round_numeric(scope.block, value, static_cast<plan::Rounding>(call.index),
                               digits[0].value_or(0), digits[1]);
  result.null = value.null;
  return result;
}

Value lower_measured(Scope& scope, const Expression& measured) {
  const auto parameter = [&](std::size_t place) -> const plan::Value& {
    return scope.environment.parameter(measured.arguments.at(place).index);
  };
  const auto least = std::get<plan::Decimal>(parameter(1));
  const NumericRange range{{least.digits, std::get<plan::Decimal>(parameter(2)).digits},
                           {std::get<std::int64_t>(parameter(3)), least.scale}};
  const FloatingNumeric value = lower_floating(scope, measured.arguments[0]);
  if (measured.index == 0) scope.block.fail_if(value.is_undefined, kernel::backend_error);
  return at_common_scale(scope.block, value, range);
}

// AND is decided by a false argument, and OR by a true one.
Value lower_logic(Scope& scope, const Expression& expression) {
  Block& block = scope.block;
  const bool is_or = expression.function == Function::logical_or;
  Guard undecided(block, always);
  Flag decided = never;
  Flag any_null = never;
  for (const Expression& argument : expression.arguments) {
    const Value value = lower(scope, argument);
    const Flag decides = is_or ? is_true(block, value) : is_false(block, value);
    decided = block.either(decided, decides);
    any_null = block.either(any_null, value.null);
    undecided.narrow(negation(decides));
  }
  return boolean(is_or ? decided : negation(decided), block.both(any_null, negation(decided)));
}

struct Arm {
  Flag taken;
  Value value;
};

// The value of the first arm that is taken; the last one always is.
Value first_taken(Block& block, plan::Type type, std::vector<Arm> arms) {
  Value result = make_value(type, {}, always);
  for (const Arm& arm : arms) {
    result.scale = std::max(result.scale, arm.value.scale);
    result.longest_text = std::max(result.longest_text, arm.value.longest_text);
  }
  for (auto arm = arms.rbegin(); arm != arms.rend(); ++arm) {
    const Value& value = arm->value;
    const Guard taken(block, arm->taken);
    const Term term = type.kind == Kind::text      ? text_address(block, value)
                      : type.kind == Kind::numeric ? digits_at(block, value, result.scale)
                                                   : value.term;
    // A NULL has no bounds worth keeping.
    const Flag chosen = result.null == always ? always : value.null == always ? never : arm->taken;
    result.term = select(block, chosen, term, result.term);
    if (value.representation != result.representation) {
      result.representation = select(block, chosen, value.representation, result.representation);
    }
    if (arm == arms.rbegin()) {
      result.null = value.null;
    } else if (value.null != result.null) {
      result.null = block.either(block.both(arm->taken, value.null),
                                 block.both(negation(arm->taken), result.null));
    }
  }
  return result;
}

Value lower_choice(Scope& scope, const Expression& expression) {
  Block& block = scope.block;
  const std::vector<Expression>& arguments = expression.arguments;
  std::vector<Arm> arms;
  {
    Guard open(block, always);
    for (std::size_t i = 0; i + 1 < arguments.size(); ++i) {
      if (expression.function == Function::coalesce) {
        Value value = lower(scope, arguments[i]);
        arms.push_back({negation(value.null), std::move(value)});
      } else {
        const Flag taken = is_true(block, lower(scope, arguments[i++]));
        const Guard in_arm(block, taken);
        arms.push_back({taken, lower(scope, arguments[i])});
      }
      // An arm's value is sound only under its own guard, which is therefore its condition.
      const Flag taken = arms.back().taken;
      arms.back().taken = block.both(block.guard, taken);
      open.narrow(negation(taken));
    }
    arms.push_back({block.guard, lower(scope, arguments.back())});
  }
  return first_taken(block, expression.type, std::move(arms));
}

}  // namespace

FloatingNumeric lower_floating(Scope& scope, const Expression& call) {
  const Value first = lower(scope, call.arguments.at(0));
  if (call.function == Function::cast) return floating_cast(scope.block, first);
  if (call.function == Function::square_root) return floating_root(scope.block, first);
  return floating_quotient(scope.block, first, lower(scope, call.arguments.at(1)));
}

Doubtful lower_with_doubt(Scope& scope, const Expression& formula) {
  scope.block.doubt = never;
  Value value = lower(scope, formula);
  return {std::move(value), std::exchange(scope.block.doubt, std::nullopt).value()};
}

Value lower(Scope& scope, const Expression& expression) {
  const auto argument = [&](std::size_t i) { return lower(scope, expression.arguments.at(i)); };
  switch (expression.function) {
    case Function::column: return scope.slot(expression.index);
    case Function::parameter: return lower_parameter(scope, expression);
    case Function::null: return null_value(scope.block, expression.type);
    case Function::checked:
      scope.block.fail_if(is_true(scope.block, argument(0)), kernel::backend_error);
      return argument(1);
    case Function::representation: return representation(scope.block, argument(0));
    case Function::concatenate:
    case Function::change_case:
    case Function::replace:
    case Function::pad:
    case Function::digits:
    case Function::backend:
    case Function::formula: break;
    case Function::equal:
    case Function::not_equal:
    case Function::less:
    case Function::less_equal:
    case Function::greater:
    case Function::greater_equal: return lower_comparison(scope, expression);
    case Function::in_list: return lower_in_list(scope, expression);
    case Function::like: return lower_like(scope, expression);
    case Function::logical_and:
    case Function::logical_or: return lower_logic(scope, expression);
    case Function::logical_not: {
      const Value value = argument(0);
      return boolean(is_zero(scope.block, value.term), value.null);
    }
    case Function::is_null: return boolean(argument(0).null);
    case Function::choose:
    case Function::coalesce: return lower_choice(scope, expression);
    case Function::add:
    case Function::subtract:
    case Function::multiply:
    case Function::divide:
    case Function::modulo: {
      if (expression.type.kind == Kind::timestamp) return lower_timestamp(scope, expression);
      const Value left = argument(0);
      return binary_arithmetic(scope.block, expression, left, argument(1));
    }
    case Function::negate:
    case Function::absolute:
    case Function::square_root: return unary_arithmetic(scope.block, expression, argument(0));
    case Function::measured: return lower_measured(scope, expression);
    case Function::round: return lower_round(scope, expression);
    case Function::cast: return cast(scope.block, argument(0), expression.type);
    case Function::date_part: return lower_date_part(scope, expression);
    case Function::date_truncate:
    case Function::date_bin:
    case Function::local_time:
    case Function::universal_time: return lower_timestamp(scope, expression);
    case Function::length: return lower_length(scope, expression);
    case Function::position:
    case Function::starts_with: return lower_search(scope, expression);
    case Function::matches: return lower_match(scope, expression);
    case Function::cut_first:
    case Function::cut_last:
    case Function::trim:
    case Function::split_part:
    case Function::substring:
    case Function::left:
    case Function::right: return lower_slice(scope, expression);
  }
  throw std::logic_error("an unknown function");
}

}  // namespace pg_gpu::codegen
