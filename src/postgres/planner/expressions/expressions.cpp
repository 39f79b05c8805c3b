#include "postgres/planner/expressions/expressions.h"

#include <algorithm>
#include <utility>

#include "plan/traversal.h"
#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/common/trees.h"
#include "postgres/planner/expressions/digits.h"
#include "postgres/planner/expressions/formulas.h"
#include "postgres/planner/expressions/size_limits.h"
#include "postgres/types/datum.h"

extern "C" {
#include "access/sysattr.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
}

namespace pg_gpu::postgres {
namespace {

using Translated = ExpressionTranslator::Translated;

constexpr const char* too_large =
    "an expression is over 64 deep or has over 1,024 nodes; join a table in place of a long CASE "
    "or OR";

bool varies_by_row(const Node* node) {
  switch (nodeTag(node)) {
    case T_Var:
    case T_PlaceHolderVar:
    case T_Aggref:
    case T_GroupingFunc:
    case T_WindowFunc:
    case T_SubPlan:
    case T_AlternativeSubPlan:
    case T_CaseTestExpr:
    case T_CurrentOfExpr: return true;
    default: return is_computed_parameter(node);
  }
}

std::optional<plan::Type> device_type_of(void* expression) {
  const auto [type, modifier] = call_postgres(
      [&] { return std::pair(exprType(as<Node>(expression)), exprTypmod(as<Node>(expression))); });
  return device_type(type, modifier);
}

int32 modifier_of(plan::Type device) {
  return device.padded_length == 0 ? -1 : static_cast<int32>(device.padded_length) + VARHDRSZ;
}

// Whether a device has the expression's own function only for some ranges of its arguments.
bool needs_formula(const plan::Expression& expression) {
  using enum plan::Function;
  if (plan::has_floating_scale(expression)) return true;
  switch (expression.function) {
    case cast:
      return plan::is_float(expression.type.kind) &&
             expression.arguments[0].type.kind == plan::Kind::numeric;
    case substring:
    case left:
    case right: return true;
    default: return is_ordering(expression.function) && expression.collation != plan::bytewise;
  }
}

// Quotients have so many digits that a device could not go on with them for long.
bool continues_backend_arithmetic(const plan::Expression& expression) {
  if (is_backend_call(expression) || expression.type.kind != plan::Kind::numeric) return false;
  bool has_call = false;
  for (const plan::Expression& each : expression.arguments) {
    if (each.function == plan::Function::parameter) continue;
    if (!is_backend_call(each) || each.type.kind != plan::Kind::numeric) return false;
    has_call = true;
  }
  return has_call;
}

// The backend has these in no time, so they need not keep a formula from the device.
bool is_enums_label(Expr* value) {
  if (!IsA(value, CoerceViaIO) || !IsA(as<CoerceViaIO>(value)->arg, Var)) return false;
  return as<CoerceViaIO>(value)->resulttype == TEXTOID &&
         call_postgres([&] { return type_is_enum(type_of(as<CoerceViaIO>(value)->arg)); });
}

Translated column(const Var& var) {
  const std::optional<plan::Type> type = device_type(var.vartype, var.vartypmod);
  const bool is_stored = var.varattno > 0 || var.varattno == TableOidAttributeNumber ||
                         var.varattno == SelfItemPointerAttributeNumber;
  if (!type || !is_stored || var.varlevelsup != 0) return std::nullopt;
  return ColumnId::of(var).column(*type);
}

}  // namespace

// PostgreSQL forgets the length of max(char(n)); the device needs it.
Expr* ColumnId::var(plan::Type device, Oid type, Oid collation) const {
  const int32 modifier = modifier_of(device);
  return call_postgres([&] {
    return as<Expr>(makeVar(static_cast<int>(source), attribute, type, modifier, collation, 0));
  });
}

bool is_parameter(Expr* expression) {
  if (IsA(expression, Const)) return true;
  return call_postgres([&] {
    Node* node = as<Node>(expression);
    return !any_node(node, varies_by_row) && !contain_volatile_functions(node) &&
           !expression_returns_set(node);
  });
}

bool is_computed_parameter(const Node* node) {
  // No other Param is still of this kind in a plan.
  return IsA(node, Param) && reinterpret_cast<const Param*>(node)->paramkind == PARAM_SUBLINK;
}

Translated ExpressionTranslator::translate(Expr* expression) {
  nodes_ = 0;
  refusal_ = "an expression has a value of a pseudo-type, such as cstring or void; cast it";
  return visit(expression);
}

Translated ExpressionTranslator::translate_as(Reach reach, Expr* expression) {
  const Reach outer_reach = std::exchange(reach_, reach);
  const int nodes = std::exchange(nodes_, 0);
  Translated translated = visit(expression);
  nodes_ = nodes;
  reach_ = outer_reach;
  return translated;
}

bool ExpressionTranslator::is_formula(Expr* expression) {
  const Mark before = mark();
  const Derive derive = std::exchange(derive_, nullptr);
  const bool found =
      !translate_as(Reach::nothing, expression) && translate_as(Reach::formulas, expression);
  derive_ = derive;
  forget_since(before);
  return found;
}

Translated ExpressionTranslator::checked_parameter(Expr* expression, ParameterUse use) {
  if (!is_parameter(expression)) return std::nullopt;
  return add_parameter(expression, {plan::Kind::int64}, use);
}

Param* ExpressionTranslator::computed_parameter(plan::Type device, Oid type, Oid collation) {
  Param* parameter = call_postgres([] { return makeNode(Param); });
  parameter->paramkind = PARAM_SUBLINK;
  parameter->paramid = static_cast<int>(needs_.parameters.size());
  parameter->paramtype = type;
  parameter->paramtypmod = modifier_of(device);
  parameter->paramcollid = collation;
  needs_.parameters.push_back({device, ParameterUse::computed});
  needs_.parameter_values.push_back(
      call_postgres([] { return as<Expr>(makeBoolConst(false, true)); }));
  return parameter;
}

ExpressionTranslator::Mark ExpressionTranslator::mark() const {
  return {needs_.parameters.size(), needs_.functions.size(), needs_.backend_calls.size(),
          needs_.backend_inputs.size()};
}

void ExpressionTranslator::forget_since(const Mark& mark) {
  const auto [parameters, functions, calls, inputs] = mark;
  needs_.parameter_values.resize(parameters);
  needs_.parameters.resize(parameters);
  needs_.functions.resize(functions);
  needs_.backend_calls.resize(calls);
  needs_.call_expressions.resize(calls);
  needs_.backend_inputs.resize(inputs);
}

Translated ExpressionTranslator::refuse(const char* reason) {
  refusal_ = reason;
  return std::nullopt;
}

// Copies count towards the limit, or nesting could double them again and again.
plan::Expression ExpressionTranslator::repeated(const plan::Expression& expression) {
  nodes_ += size_of(expression);
  return expression;
}

void ExpressionTranslator::require_function(Oid function) {
  std::vector<Oid>& functions = needs_.functions;
  if (std::find(functions.begin(), functions.end(), function) == functions.end()) {
    functions.push_back(function);
  }
}

Translated ExpressionTranslator::visit(Expr* expression) {
  if (depth_ >= max_expression_depth || ++nodes_ > max_expression_nodes) {
    nodes_ = max_expression_nodes;
    return refuse(too_large);
  }
  call_postgres(check_stack_depth);
  const Mark before = mark();
  ++depth_;
  Translated translated =
      is_parameter(expression) ? parameter(expression) : visit_varying(expression);
  if (!translated) forget_since(before);
  --depth_;
  return translated;
}

Translated ExpressionTranslator::visit_varying(Expr* expression) {
  if (works_on_wide(expression))
    return reach_ == Reach::backend ? backend_call(expression) : std::nullopt;
  const Mark before = mark();
  const std::optional<TextCall> call = as_text_call(expression);
  if (call && !call->searches()) {
    if (Translated derived = derived_column(expression)) return derived;
  }
  const bool allows_formula = reach_ == Reach::formulas;
  bool is_unsure = call && call->needs_formula() && !allows_formula;
  if (!is_unsure) {
    Translated translated = call ? text_call(expression, *call) : dispatch(expression);
    if (nodes_ > max_expression_nodes) return refuse(too_large);
    is_unsure = translated && !allows_formula &&
                (needs_formula(*translated) || continues_backend_arithmetic(*translated));
    if (translated && !is_unsure) return translated;
    forget_since(before);
  }
  if (nodes_ >= max_expression_nodes) return std::nullopt;
  Translated derived = is_unsure ? std::nullopt : derived_column(expression);
  if (!derived && allows_formula && is_enums_label(expression)) return backend_call(expression);
  if (derived || reach_ != Reach::backend) return derived;
  return is_unsure ? with_formula(expression) : backend_call(expression);
}

Translated ExpressionTranslator::dispatch(Expr* expression) {
  switch (nodeTag(expression)) {
    case T_Var: return column(*as<Var>(expression));
    case T_Param: {
      const auto number = static_cast<std::uint32_t>(as<Param>(expression)->paramid);
      return plan::parameter(number, needs_.parameters.at(number).type);
    }
    case T_NullIfExpr: return null_if(*as<NullIfExpr>(expression));
    case T_DistinctExpr: return is_distinct(*as<DistinctExpr>(expression));
    case T_MinMaxExpr: return extreme(*as<MinMaxExpr>(expression));
    case T_RelabelType: return relabel(*as<RelabelType>(expression));
    case T_OpExpr: {
      auto* node = as<OpExpr>(expression);
      call_postgres([&] { set_opfuncid(node); });
      return function(node->opfuncid, node->args, node->opresulttype, node->inputcollid);
    }
    case T_FuncExpr: {
      const auto* node = as<FuncExpr>(expression);
      if (Expr* radicand = radicand_of(*node)) {
        const Translated value = visit(radicand);
        return value ? plan::call(plan::Function::square_root, value->type, {*value}) : value;
      }
      return function(node->funcid, node->args, node->funcresulttype, node->inputcollid);
    }
    case T_ScalarArrayOpExpr:
      call_postgres([&] { set_sa_opfuncid(as<ScalarArrayOpExpr>(expression)); });
      if (Expr* tests = as_pattern_tests(*as<ScalarArrayOpExpr>(expression))) return visit(tests);
      return in_list(*as<ScalarArrayOpExpr>(expression));
    case T_BoolExpr: return logical(*as<BoolExpr>(expression));
    case T_NullTest: return null_test(*as<NullTest>(expression));
    case T_BooleanTest: return boolean_test(*as<BooleanTest>(expression));
    case T_CaseExpr: return choice(*as<CaseExpr>(expression));
    case T_CaseTestExpr: return case_operand_ != nullptr ? visit(case_operand_) : std::nullopt;
    case T_CoalesceExpr: return coalesce(*as<CoalesceExpr>(expression));
#if PG_VERSION_NUM >= 160000
    case T_JsonValueExpr: return visit(as<JsonValueExpr>(expression)->formatted_expr);
#endif
    default: return std::nullopt;
  }
}

std::optional<std::vector<plan::Expression>> ExpressionTranslator::visit_all(
    const List* expressions) {
  std::vector<plan::Expression> all;
  for (Expr* expression : ListOf<Expr>(expressions)) {
    Translated translated = visit(expression);
    if (!translated) return std::nullopt;
    all.push_back(*std::move(translated));
  }
  return all;
}

plan::Expression ExpressionTranslator::add_parameter(Expr* value, plan::Type type, ParameterUse use,
                                                     Oid collation) {
  const PlannedParameter planned{type, use, collation};
  // A zone is large, and no kernel depends on which it is.
  const bool is_zone = use == ParameterUse::named_zone || use == ParameterUse::session_zone;
  std::size_t index = is_zone ? 0 : std::min(share_from_, needs_.parameters.size());
  for (; index < needs_.parameters.size(); ++index) {
    if (needs_.parameters[index].is_used_like(planned) &&
        call_postgres([&] { return equal(needs_.parameter_values[index], value); })) {
      break;
    }
  }
  if (index == needs_.parameters.size()) {
    needs_.parameter_values.push_back(value);
    needs_.parameters.push_back(planned);
  }
  return plan::parameter(static_cast<std::uint32_t>(index), type);
}

Translated ExpressionTranslator::parameter(Expr* value) {
  const std::optional<plan::Type> type = device_type_of(value);
  if (!type) return std::nullopt;
  const bool padded = type->padded_length != 0;
  return add_parameter(value, *type,
                       padded ? ParameterUse::blank_padded_text : ParameterUse::value);
}

// A text that is called char keeps trailing blanks which comparisons then ignore, unlike a device.
Translated ExpressionTranslator::relabel(const RelabelType& node) {
  Translated argument = visit(node.arg);
  if (!argument) return std::nullopt;
  const bool same = node.resulttype == BPCHAROID && !argument->type.is_opaque()
                        ? argument->type.padded_length != 0
                        : device_type(node.resulttype, node.resulttypmod) == argument->type;
  return same ? argument : std::nullopt;
}

}  // namespace pg_gpu::postgres
