// ExpressionTranslator, for functions and operators.

#include <algorithm>

#include "plan/disjunction.h"
#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/common/trees.h"
#include "postgres/planner/expressions/expressions.h"
#include "postgres/planner/expressions/formulas.h"
#include "postgres/planner/expressions/size_limits.h"
#include "postgres/types/datum.h"

extern "C" {
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace pg_gpu::postgres {
namespace {

using plan::Function;
using plan::Kind;
using Translated = ExpressionTranslator::Translated;

constexpr plan::Type boolean{Kind::boolean};

plan::Expression negated_if(bool negate, plan::Expression condition) {
  if (!negate) return condition;
  return plan::negation(std::move(condition));
}

// Where PostgreSQL has an operator for two kinds, the device wants the narrower one widened.
void widen(plan::Expression& value, Kind other) {
  const Kind kind = value.type.kind;
  if ((kind == Kind::float32 && other == Kind::float64) ||
      (kind == Kind::date && other == Kind::timestamp)) {
    value = plan::call(Function::cast, {other}, {std::move(value)});
  }
}

// NIL unless the array is written out or constant, and has a fitting number of items.
List* array_items(Expr* array) {
  if (IsA(array, ArrayExpr)) {
    const auto* written = as<ArrayExpr>(array);
    const bool fits = !written->multidims && list_length(written->elements) <= max_list_items;
    return fits ? written->elements : NIL;
  }
  if (!IsA(array, Const) || as<Const>(array)->constisnull) return NIL;

  ArrayType* constant = DatumGetArrayTypeP(as<Const>(array)->constvalue);
  if (ArrayGetNItems(ARR_NDIM(constant), ARR_DIMS(constant)) > max_list_items) return NIL;
  const Oid type = ARR_ELEMTYPE(constant);
  int16 length = 0;
  bool by_value = false;
  char alignment = 0;
  get_typlenbyvalalign(type, &length, &by_value, &alignment);
  Datum* values = nullptr;
  bool* nulls = nullptr;
  int count = 0;
  deconstruct_array(constant, type, length, by_value, alignment, &values, &nulls, &count);

  List* items = NIL;
  const Oid collation = as<Const>(array)->constcollid;
  for (int i = 0; i < count; ++i) {
    items = lappend(items, makeConst(type, -1, collation, length, values[i], nulls[i], by_value));
  }
  return items;
}

}  // namespace

Expr* as_pattern_tests(const ScalarArrayOpExpr& node) {
  constexpr int most_patterns = 16;
  const std::optional<Builtin> builtin = find_function(node.opfuncid);
  if (!(builtin && builtin->function == Function::like) && !is_pattern_match(node.opfuncid))
    return nullptr;
  const List* patterns = call_postgres([&] { return array_items(nth<Expr>(node.args, 1)); });
  if (patterns == NIL || list_length(patterns) > most_patterns) return nullptr;
  Expr* all = nullptr;
  for (Expr* pattern : ListOf<Expr>(patterns)) {
    if (!is_parameter(pattern)) return nullptr;
    Expr* test = call_postgres([&] {
      return make_opclause(node.opno, BOOLOID, false, nth<Expr>(node.args, 0), pattern, InvalidOid,
                           node.inputcollid);
    });
    all = node.useOr ? either(all, test) : both(all, test);
  }
  return all;
}

Translated ExpressionTranslator::function(Oid function, const List* arguments, Oid result,
                                          Oid collation) {
  require_function(function);
  if (function == F_NUMERIC_NUMERIC_INT4) return with_precision(arguments);
  const std::optional<Builtin> builtin = find_function(function);
  if (!builtin) return time_function(function, arguments, result);
  if (is_comparison(builtin->function)) return comparison(*builtin, arguments, collation);
  if (builtin->function == Function::like) return like(*builtin, arguments, collation);
  if (builtin->function == Function::round) return rounding(builtin->rounding, arguments);
  const std::optional<plan::Type> type = device_type(result, -1);
  std::optional<std::vector<plan::Expression>> values = visit_all(arguments);
  const auto is_taken = [&](const plan::Expression& value) { return builtin->takes(value.type); };
  if (!type || !values || type->is_opaque() ||
      !std::all_of(values->begin(), values->end(), is_taken)) {
    return std::nullopt;
  }
  if (builtin->function != Function::cast) {
    for (plan::Expression& value : *values) widen(value, type->kind);
  }
  return plan::call(builtin->function, *type, *std::move(values));
}

// A char constant has no length, but a comparison ignores its blanks whatever their number.
Translated ExpressionTranslator::compared_value(Expr* value, Builtin builtin) {
  if (!builtin.blank_padded || !is_parameter(value)) {
    Translated translated = visit(value);
    return translated && builtin.takes(translated->type) ? translated : std::nullopt;
  }
  if (device_type(TEXTOID, -1).value().is_opaque()) return std::nullopt;
  return add_parameter(value, {Kind::text}, ParameterUse::blank_padded_text);
}

Translated ExpressionTranslator::comparison(Builtin builtin, const List* arguments, Oid collation) {
  if (builtin.zoned) {
    arguments =
        list_with({as_instant(nth<Expr>(arguments, 0)), as_instant(nth<Expr>(arguments, 1))});
  }
  Translated left = compared_value(nth<Expr>(arguments, 0), builtin);
  Translated right = compared_value(nth<Expr>(arguments, 1), builtin);
  if (!left || !right) return std::nullopt;
  widen(*left, right->type.kind);
  widen(*right, left->type.kind);

  plan::Collation order = plan::bytewise;
  if (left->type.kind == Kind::text && !builtin.opaque) {
    const std::optional<plan::Collation> found = device_collation(collation);
    if (!found) return std::nullopt;
    if (is_ordering(builtin.function)) order = *found;
  }
  plan::Expression compared =
      plan::call(builtin.function, boolean, {*std::move(left), *std::move(right)});
  compared.collation = order;
  return compared;
}

Translated ExpressionTranslator::like(Builtin builtin, const List* arguments, Oid collation) {
  Translated text = visit(nth<Expr>(arguments, 0));
  auto* pattern = nth<Expr>(arguments, 1);
  if (!text || !builtin.takes(text->type) || !is_parameter(pattern) ||
      !device_collation(collation)) {
    return std::nullopt;
  }
  plan::Expression parameter = add_parameter(pattern, {Kind::text}, ParameterUse::like_pattern);
  return negated_if(builtin.negated,
                    plan::call(Function::like, boolean, {*std::move(text), std::move(parameter)}));
}

Translated ExpressionTranslator::rounding(plan::Rounding rounding, const List* arguments) {
  std::optional<std::vector<plan::Expression>> values = visit_all(arguments);
  if (!values || (values->size() > 1 && values->back().function != Function::parameter))
    return std::nullopt;
  const plan::Type type = values->front().type;
  plan::Expression call = plan::call(Function::round, type, *std::move(values));
  call.index = static_cast<std::uint32_t>(rounding);
  return call;
}

// A cast to numeric(precision, scale). The modifier has the first above 11 signed bits of the
// second.
Translated ExpressionTranslator::with_precision(const List* arguments) {
  const auto* given = nth<Const>(arguments, 1);
  if (!IsA(given, Const) || given->constisnull) return std::nullopt;
  const int32 modifier = DatumGetInt32(given->constvalue) - VARHDRSZ;
  const int32 scale = ((modifier & 0x7FF) ^ 0x400) - 0x400;
  if (modifier < 0 || scale < 0) return std::nullopt;
  return rounding(plan::Rounding::nearest, list_with({linitial(arguments), integer_constant(scale),
                                                      integer_constant((modifier >> 16) - scale)}));
}

// `= ANY` is IN, and `<> ALL` is NOT IN.
Translated ExpressionTranslator::in_list(const ScalarArrayOpExpr& node) {
  const std::optional<Builtin> builtin = find_function(node.opfuncid);
  if (!builtin || builtin->zoned ||
      builtin->function != (node.useOr ? Function::equal : Function::not_equal)) {
    return std::nullopt;
  }
  require_function(node.opfuncid);
  const List* items = call_postgres([&] { return array_items(nth<Expr>(node.args, 1)); });
  Translated sought = compared_value(nth<Expr>(node.args, 0), *builtin);
  if (items == NIL || !sought) return std::nullopt;
  if (sought->type.kind == Kind::text && !builtin->opaque && !device_collation(node.inputcollid)) {
    return std::nullopt;
  }

  std::vector<plan::Expression> arguments{*std::move(sought)};
  bool has_columns = false;
  for (Expr* item : ListOf<Expr>(items)) {
    Translated value = compared_value(item, *builtin);
    if (!value) return std::nullopt;
    widen(arguments.front(), value->type.kind);
    widen(*value, arguments.front().type.kind);
    has_columns = has_columns || value->function != Function::parameter;
    // An array computes all its items, while an OR may stop early.
    if (!value->arguments.empty()) return std::nullopt;
    arguments.push_back(*std::move(value));
  }
  if (has_columns) {
    if (std::cmp_greater(list_length(items), plan::most_alternative_keys)) return std::nullopt;
    // In this form a join finds its keys.
    std::vector<plan::Expression> arms;
    for (const plan::Expression& item : std::span(arguments).subspan(1)) {
      if (nodes_ > max_expression_nodes) return std::nullopt;
      arms.push_back(plan::predicate(Function::equal, {repeated(arguments.front()), item}));
    }
    return negated_if(
        !node.useOr, arms.size() == 1 ? arms.front() : plan::predicate(Function::logical_or, arms));
  }
  return negated_if(!node.useOr, plan::call(Function::in_list, boolean, std::move(arguments)));
}

Translated ExpressionTranslator::logical(const BoolExpr& node) {
  std::optional<std::vector<plan::Expression>> arguments = visit_all(node.args);
  if (!arguments) return std::nullopt;
  if (node.boolop == NOT_EXPR) return plan::negation(std::move(arguments->front()));
  const Function function = node.boolop == AND_EXPR ? Function::logical_and : Function::logical_or;
  return plan::call(function, boolean, *std::move(arguments));
}

Translated ExpressionTranslator::null_test(const NullTest& node) {
  if (node.argisrow) return std::nullopt;  // It asks about the fields, which a device cannot see.
  Translated argument = visit(node.arg);
  if (!argument) return std::nullopt;
  return negated_if(node.nulltesttype == IS_NOT_NULL, plan::is_null(*std::move(argument)));
}

Translated ExpressionTranslator::boolean_test(const BooleanTest& node) {
  Translated argument = visit(node.arg);
  if (!argument) return std::nullopt;
  const BoolTestType test = node.booltesttype;
  if (test == IS_UNKNOWN || test == IS_NOT_UNKNOWN) {
    return negated_if(test == IS_NOT_UNKNOWN, plan::is_null(*std::move(argument)));
  }
  const bool null_is_true = test == IS_FALSE || test == IS_NOT_FALSE;
  auto* if_null = as<Expr>(call_postgres([&] { return makeBoolConst(null_is_true, false); }));
  plan::Expression otherwise = add_parameter(if_null, boolean, ParameterUse::value);
  return negated_if(
      test == IS_FALSE || test == IS_NOT_TRUE,
      plan::call(Function::coalesce, boolean, {*std::move(argument), std::move(otherwise)}));
}

// Nothing unless all have one type. A NULL constant takes that of the others.
std::optional<std::vector<plan::Expression>> ExpressionTranslator::alternatives(
    const std::vector<Expr*>& results) {
  std::vector<plan::Expression> all(results.size());
  const auto is_null = [](Expr* e) { return IsA(e, Const) && as<Const>(e)->constisnull; };
  std::optional<plan::Type> type;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (is_null(results[i])) continue;
    Translated result = visit(results[i]);
    if (!result || result->type != type.value_or(result->type)) return std::nullopt;
    type = result->type;
    all[i] = *std::move(result);
  }
  if (!type) return std::nullopt;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (is_null(results[i])) all[i] = plan::null(*type);
  }
  return all;
}

Translated ExpressionTranslator::choice(const CaseExpr& node) {
  // An operand is translated once for each WHEN, where it cannot stand for an outer CASE's.
  const auto is_operand = [](Node* inner) { return IsA(inner, CaseTestExpr); };
  if (call_postgres([&] { return any_node(node.arg, is_operand); })) return std::nullopt;

  std::vector<Expr*> result_values;
  for (const CaseWhen* when : ListOf<CaseWhen>(node.args)) result_values.push_back(when->result);
  result_values.push_back(node.defresult);
  std::optional<std::vector<plan::Expression>> results = alternatives(result_values);
  if (!results) return std::nullopt;

  const plan::Type type = results->front().type;
  std::vector<plan::Expression> arguments;
  for (const CaseWhen* when : ListOf<CaseWhen>(node.args)) {
    Expr* outer_operand = std::exchange(case_operand_, node.arg);
    Translated condition = visit(when->expr);
    case_operand_ = outer_operand;
    if (!condition) return std::nullopt;
    arguments.push_back(*std::move(condition));
    arguments.push_back(std::move((*results)[arguments.size() / 2]));
  }
  arguments.push_back(std::move(results->back()));
  return plan::call(Function::choose, type, std::move(arguments));
}

Translated ExpressionTranslator::coalesce(const CoalesceExpr& node) {
  std::vector<Expr*> values;
  for (Expr* value : ListOf<Expr>(node.args)) values.push_back(value);
  std::optional<std::vector<plan::Expression>> arguments = alternatives(values);
  if (!arguments) return std::nullopt;
  const plan::Type type = arguments->front().type;
  return plan::call(Function::coalesce, type, *std::move(arguments));
}

Translated ExpressionTranslator::null_if(NullIfExpr& node) {
  call_postgres([&] { set_opfuncid(&node); });
  Translated equal = function(node.opfuncid, node.args, BOOLOID, node.inputcollid);
  const Translated value = visit(nth<Expr>(node.args, 0));
  if (!equal || !value) return std::nullopt;
  return plan::call(Function::choose, value->type,
                    {*std::move(equal), plan::null(value->type), *value});
}

Translated ExpressionTranslator::is_distinct(DistinctExpr& node) {
  call_postgres([&] { set_opfuncid(&node); });
  const Translated equal = function(node.opfuncid, node.args, BOOLOID, node.inputcollid);
  if (!equal || equal->function != Function::equal) return std::nullopt;
  return plan::negation(plan::same(repeated(equal->arguments[0]), repeated(equal->arguments[1])));
}

// GREATEST and LEAST pass over NULLs, and keep the first of equal values.
Translated ExpressionTranslator::extreme(const MinMaxExpr& node) {
  std::vector<Expr*> sources;
  for (Expr* value : ListOf<Expr>(node.args)) sources.push_back(value);
  const std::optional<std::vector<plan::Expression>> values = alternatives(sources);
  if (!values) return std::nullopt;
  plan::Expression best = values->front();
  if (best.type.kind == Kind::text &&
      (best.type.is_opaque() || device_collation(node.inputcollid) != plan::bytewise)) {
    return std::nullopt;
  }
  const Function keeps = node.op == IS_GREATEST ? Function::greater_equal : Function::less_equal;
  for (const plan::Expression& other : std::span(*values).subspan(1)) {
    if (nodes_ > max_expression_nodes) return std::nullopt;
    plan::Expression stays = plan::predicate(
        Function::logical_or, {plan::is_null(repeated(other)),
                               plan::predicate(keeps, {repeated(best), repeated(other)})});
    best = plan::call(Function::choose, best.type, {std::move(stays), best, other});
  }
  return best;
}

}  // namespace pg_gpu::postgres
