#include "postgres/planner/expressions/text_functions.h"

#include "postgres/common/nodes.h"
#include "postgres/common/trees.h"
#include "postgres/planner/expressions/expressions.h"
#include "postgres/planner/expressions/formulas.h"
#include "postgres/types/automaton.h"
#include "postgres/types/datum.h"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
}

namespace pg_gpu::postgres {
namespace {

using plan::Ends;
using plan::Function;
using Translated = ExpressionTranslator::Translated;

constexpr plan::Type text_type{plan::Kind::text};

std::optional<TextFunction> find_text_function(Oid function) {
  using enum ParameterUse;
  const auto at = [](Function each, Ends ends) {
    return TextFunction{each, static_cast<std::uint32_t>(ends)};
  };
  const auto match = [](ParameterUse pattern, bool negated) {
    return TextFunction{Function::matches, 0, pattern, negated};
  };
  switch (function) {
    case F_STRPOS:
    case F_POSITION_TEXT_TEXT: return TextFunction{Function::position};
    case F_STARTS_WITH: return TextFunction{Function::starts_with};
    case F_LTRIM_TEXT:
    case F_LTRIM_TEXT_TEXT: return at(Function::trim, Ends::start);
    case F_RTRIM_TEXT:
    case F_RTRIM_TEXT_TEXT: return at(Function::trim, Ends::end);
    case F_BTRIM_TEXT:
    case F_BTRIM_TEXT_TEXT: return at(Function::trim, Ends::both);
    case F_SPLIT_PART: return TextFunction{Function::split_part};
    case F_REGEXP_LIKE_TEXT_TEXT:
    case F_TEXTREGEXEQ: return match(regex, false);
    case F_TEXTREGEXNE: return match(regex, true);
    case F_TEXTICREGEXEQ: return match(regex_ignoring_case, false);
    case F_TEXTICREGEXNE: return match(regex_ignoring_case, true);
    case F_TEXTICLIKE: return match(like_ignoring_case, false);
    case F_TEXTICNLIKE: return match(like_ignoring_case, true);
    case F_REGEXP_REPLACE_TEXT_TEXT_TEXT:
    case F_REGEXP_SUBSTR_TEXT_TEXT:
    case F_SUBSTRING_TEXT_TEXT: return TextFunction{Function::cut_last};
    case F_TEXTCAT: return TextFunction{Function::concatenate};
    case F_CONCAT: return TextFunction{Function::concatenate, 1};
    case F_LOWER_TEXT: return TextFunction{Function::change_case, 0, lower_case};
    case F_UPPER_TEXT: return TextFunction{Function::change_case, 0, upper_case};
    case F_REPLACE: return TextFunction{Function::replace};
    case F_LPAD_TEXT_INT4_TEXT: return at(Function::pad, Ends::start);
    case F_RPAD_TEXT_INT4_TEXT: return at(Function::pad, Ends::end);
    default: return std::nullopt;
  }
}

bool is_integer(Oid type) { return type == INT2OID || type == INT4OID || type == INT8OID; }
bool is_text(Oid type) { return type == TEXTOID || type == VARCHAROID; }

bool has_unfit_pattern(const TextCall& call) {
  const std::optional<std::string> pattern = constant_text(call, 1);
  return pattern && automaton_for(*pattern, syntax_of(call.table), call.collation).empty();
}

}  // namespace

std::optional<std::string> constant_text(const TextCall& call, int argument) {
  const auto* constant = nth<Const>(call.arguments, argument);
  if (!IsA(constant, Const) || constant->constisnull) return std::nullopt;
  return call_postgres([&] { return TextDatumGetCString(constant->constvalue); });
}

bool is_pattern_match(Oid function) {
  const std::optional<TextFunction> found = find_text_function(function);
  return found && found->function == Function::matches;
}

std::optional<TextCall> as_text_call(Expr* expression) {
  std::optional<TextFunction> function;
  const List* arguments = NIL;
  if (auto* cast = as<CoerceViaIO>(expression); IsA(expression, CoerceViaIO)) {
    if (is_integer(type_of(cast->arg)) && is_text(cast->resulttype)) function = {Function::digits};
    arguments = list_with({cast->arg});
  } else if (auto* test = as<OpExpr>(expression); IsA(expression, OpExpr)) {
    call_postgres([&] { set_opfuncid(test); });
    function = find_text_function(test->opfuncid);
    arguments = test->args;
  } else if (auto* call = as<FuncExpr>(expression);
             IsA(expression, FuncExpr) && !call->funcvariadic) {
    function = find_text_function(call->funcid);
    arguments = call->args;
  }
  if (!function || device_type(TEXTOID, -1).value().is_opaque()) return std::nullopt;

  const TextCall call{*function, arguments, exprInputCollation(as<Node>(expression))};
  const Function name = call.function;
  const bool follows_collation = name != Function::digits && name != Function::concatenate &&
                                 name != Function::trim && name != Function::pad;
  if (follows_collation && !device_collation(call.collation)) return std::nullopt;
  if (name == Function::cut_last) return can_extract(call) ? std::optional(call) : std::nullopt;
  if (name != Function::matches) return call;
  auto* pattern = nth<Expr>(arguments, 1);
  return is_parameter(pattern) && !has_unfit_pattern(call) ? std::optional(call) : std::nullopt;
}

bool has_only_text_calls(Expr* expression) {
  return !contains(expression, [](Node* node) {
    return !IsA(node, List) && !IsA(node, Var) && !IsA(node, Const) && !IsA(node, RelabelType) &&
           !as_text_call(as<Expr>(node));
  });
}

// concat() takes values of any type, and prints them.
Translated ExpressionTranslator::printed(Expr* value) {
  const Oid type = type_of(value);
  if (const auto* literal = as<Const>(value);
      type == UNKNOWNOID && IsA(value, Const) && !literal->constisnull)
    return visit(text_constant(DatumGetCString(literal->constvalue)));
  const Translated translated = is_text(type) || is_integer(type) ? visit(value) : std::nullopt;
  return translated && is_integer(type) ? plan::call(Function::digits, text_type, {*translated})
                                        : translated;
}

Translated ExpressionTranslator::text_call(Expr* expression, const TextCall& call) {
  if (call.function == Function::cut_last) return extraction(expression, call);
  const bool is_concatenation = call.function == Function::concatenate;
  plan::Expression result =
      plan::call(call.function, device_type(type_of(expression), -1).value(), {});
  result.index = call.index;
  for (Expr* argument : ListOf<Expr>(call.arguments)) {
    if (call.function == Function::matches && !result.arguments.empty()) break;
    Translated value = is_concatenation && call.index == 1 ? printed(argument) : visit(argument);
    if (!value || value->type.is_opaque() || value->type.padded_length != 0) return std::nullopt;
    if (is_concatenation && value->function == call.function && value->index == call.index) {
      std::ranges::move(value->arguments, std::back_inserter(result.arguments));
    } else {
      result.arguments.push_back(*std::move(value));
    }
  }
  if (call.function == Function::trim && result.arguments.size() == 1)
    result.arguments.push_back(add_parameter(text_constant(" "), text_type, ParameterUse::value));
  if (call.table != ParameterUse::value) {
    Expr* source =
        call.function == Function::matches ? nth<Expr>(call.arguments, 1) : text_constant("");
    result.arguments.push_back(add_parameter(source, text_type, call.table, call.collation));
  }
  if (!IsA(expression, CoerceViaIO)) require_function(functions_of(as<Node>(expression)).front());
  return call.negated ? plan::negation(std::move(result)) : result;
}

}  // namespace pg_gpu::postgres
