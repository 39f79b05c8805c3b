#include "postgres/planner/expressions.h"

#include <algorithm>

#include "postgres/common/datum.h"
#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/planner/size_limits.h"

extern "C" {
#include "miscadmin.h"
#include "optimizer/optimizer.h"
}

namespace pg_gpu::postgres {
namespace {

using Translated = ExpressionTranslator::Translated;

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
    default: return false;
  }
}

std::optional<plan::Type> type_of(void* expression) {
  return call_postgres([&] {
    return device_type(exprType(as<Node>(expression)), exprTypmod(as<Node>(expression)));
  });
}

Translated column(const Var& var) {
  const std::optional<plan::Type> type = device_type(var.vartype, var.vartypmod);
  if (!type || var.varattno <= 0 || var.varlevelsup != 0) return std::nullopt;
  return plan::column(ColumnId::of(var).index(), *type);
}

}  // namespace

// PostgreSQL forgets the length of max(char(n)); the device needs it.
Expr* ColumnId::var(plan::Type device, Oid type, Oid collation) const {
  const int32 modifier =
      device.padded_length == 0 ? -1 : static_cast<int32>(device.padded_length) + VARHDRSZ;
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

Translated ExpressionTranslator::translate(Expr* expression) {
  const std::size_t parameters = needs_.parameters.size();
  const std::size_t functions = needs_.functions.size();
  const std::size_t ranked_columns = needs_.ranked_columns.size();
  nodes_ = 0;
  Translated translated = visit(expression);
  if (!translated) {
    needs_.parameter_values.resize(parameters);
    needs_.parameters.resize(parameters);
    needs_.functions.resize(functions);
    needs_.ranked_columns.resize(ranked_columns);
  }
  return translated;
}

std::optional<std::uint32_t> ExpressionTranslator::row_count(Expr* expression) {
  if (!is_parameter(expression)) return std::nullopt;
  return add_parameter(expression, {plan::Kind::int64}, ParameterUse::row_count).index;
}

void ExpressionTranslator::require_function(Oid function) {
  std::vector<Oid>& functions = needs_.functions;
  if (std::find(functions.begin(), functions.end(), function) == functions.end()) {
    functions.push_back(function);
  }
}

Translated ExpressionTranslator::visit(Expr* expression) {
  if (depth_ >= max_expression_depth || ++nodes_ > max_expression_nodes) return std::nullopt;
  call_postgres(check_stack_depth);
  ++depth_;
  Translated translated = is_parameter(expression) ? parameter(expression) : dispatch(expression);
  --depth_;
  return translated;
}

Translated ExpressionTranslator::dispatch(Expr* expression) {
  switch (nodeTag(expression)) {
    case T_Var: return column(*as<Var>(expression));
    case T_RelabelType: return relabel(*as<RelabelType>(expression));
    case T_OpExpr: {
      auto* node = as<OpExpr>(expression);
      call_postgres([&] { set_opfuncid(node); });
      return function(node->opfuncid, node->args, node->opresulttype, node->inputcollid);
    }
    case T_FuncExpr: {
      const auto* node = as<FuncExpr>(expression);
      return function(node->funcid, node->args, node->funcresulttype, node->inputcollid);
    }
    case T_ScalarArrayOpExpr:
      call_postgres([&] { set_sa_opfuncid(as<ScalarArrayOpExpr>(expression)); });
      return in_list(*as<ScalarArrayOpExpr>(expression));
    case T_BoolExpr: return logical(*as<BoolExpr>(expression));
    case T_NullTest: return null_test(*as<NullTest>(expression));
    case T_BooleanTest: return boolean_test(*as<BooleanTest>(expression));
    case T_CaseExpr: return choice(*as<CaseExpr>(expression));
    case T_CaseTestExpr: return case_operand_ != nullptr ? visit(case_operand_) : std::nullopt;
    case T_CoalesceExpr: return coalesce(*as<CoalesceExpr>(expression));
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

plan::Expression ExpressionTranslator::add_parameter(Expr* value, plan::Type type,
                                                     ParameterUse use) {
  std::size_t index = std::min(share_from_, needs_.parameters.size());
  for (; index < needs_.parameters.size(); ++index) {
    if (needs_.parameters[index].use == use &&
        call_postgres([&] { return equal(needs_.parameter_values[index], value); })) {
      break;
    }
  }
  if (index == needs_.parameters.size()) {
    needs_.parameter_values.push_back(value);
    needs_.parameters.push_back({type.kind, use});
  }
  return plan::parameter(static_cast<std::uint32_t>(index), type);
}

Translated ExpressionTranslator::parameter(Expr* value) {
  const std::optional<plan::Type> type = type_of(value);
  if (!type) return std::nullopt;
  const bool padded = type->padded_length != 0;
  return add_parameter(value, *type,
                       padded ? ParameterUse::blank_padded_text : ParameterUse::value);
}

// A text that is called char keeps trailing blanks which comparisons then ignore, unlike a device.
Translated ExpressionTranslator::relabel(const RelabelType& node) {
  Translated argument = visit(node.arg);
  if (!argument) return std::nullopt;
  const bool same = node.resulttype == BPCHAROID
                        ? argument->type.padded_length != 0
                        : device_type(node.resulttype, node.resulttypmod) == argument->type;
  return same ? argument : std::nullopt;
}

}  // namespace pg_gpu::postgres
