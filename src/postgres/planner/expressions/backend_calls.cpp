// ExpressionTranslator, for what only PostgreSQL can compute.

#include <algorithm>
#include <utility>

#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/common/trees.h"
#include "postgres/planner/expressions/derivable.h"
#include "postgres/planner/expressions/expressions.h"
#include "postgres/planner/expressions/formulas.h"
#include "postgres/planner/expressions/size_limits.h"
#include "postgres/planner/expressions/whole_rows.h"
#include "postgres/types/datum.h"

extern "C" {
#include "catalog/heap.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
}

namespace pg_gpu::postgres {
namespace {

using Translated = ExpressionTranslator::Translated;

// Nodes that do nothing but call the functions that they name.
bool is_plain_node(const Node* node) {
  switch (nodeTag(node)) {
    case T_ArrayCoerceExpr:
    case T_ArrayExpr:
    case T_BoolExpr:
    case T_BooleanTest:
    case T_CaseExpr:
    case T_CaseTestExpr:
    case T_CoalesceExpr:
    case T_CoerceViaIO:
    case T_ConvertRowtypeExpr:
    case T_DistinctExpr:
    case T_FieldSelect:
    case T_FuncExpr:
#if PG_VERSION_NUM >= 170000
    case T_JsonExpr:
#endif
#if PG_VERSION_NUM >= 160000
    case T_JsonConstructorExpr:
    case T_JsonIsPredicate:
    case T_JsonValueExpr:
#endif
    case T_MinMaxExpr:
    case T_NullIfExpr:
    case T_NullTest:
    case T_OpExpr:
    case T_RelabelType:
    case T_RowCompareExpr:
    case T_RowExpr:
    case T_ScalarArrayOpExpr:
    case T_SubscriptingRef: return true;
    default: return false;
  }
}

const char* objection_to_type(Oid type) {
  return psprintf("it has a value of the pseudo-type %s; cast it", format_type_be(type));
}

const char* objection_to_column(const Var& column) {
  if (column.varattno == InvalidAttrNumber) return whole_row_refusal;
  if (column.varattno > 0) return objection_to_type(column.vartype);
  return psprintf("it uses %s; of the system columns, a device has only ctid and tableoid",
                  NameStr(SystemAttributeDefinition(column.varattno)->attname));
}

const char* objection_to_node(const Node* node) {
  switch (nodeTag(node)) {
    case T_CoerceToDomain:
      return psprintf("a cast to the domain %s checks its constraints; use its base type",
                      format_type_be(exprType(node)));
    case T_CurrentOfExpr:
      return "WHERE CURRENT OF needs the cursor's own scan; name the row by its key";
    case T_XmlExpr: return "only a native plan computes XML; build it in the outermost select list";
    default:
      return psprintf(
          "only a native plan computes its expression of type %s; move that to the outermost "
          "select list",
          format_type_be(exprType(node)));
  }
}

// A CaseTestExpr, or a node that gives those beneath it their value.
bool has_to_do_with_operand(Node* node) {
#if PG_VERSION_NUM >= 160000
  if (IsA(node, JsonConstructorExpr)) return true;
#endif
  return IsA(node, CaseTestExpr) || IsA(node, ArrayCoerceExpr) ||
         (IsA(node, CaseExpr) && as<CaseExpr>(node)->arg != nullptr);
}

// Making a value of a user's type runs the checks of any domain in it, and those are users' code.
bool may_make_users_type(Node* node) {
  if (IsA(node, CoerceViaIO)) {
    const Oid type = as<CoerceViaIO>(node)->resulttype;
    return type >= FirstNormalObjectId && !call_postgres([&] { return type_is_enum(type); });
  }
#if PG_VERSION_NUM >= 170000
  if (IsA(node, JsonExpr)) return exprType(node) >= FirstNormalObjectId;
#endif
  if (!IsA(node, FuncExpr) && !IsA(node, OpExpr)) return false;
  switch (functions_of(node).front()) {
#if PG_VERSION_NUM >= 170000
    case F_JSONB_POPULATE_RECORD_VALID:
#endif
#if PG_VERSION_NUM >= 160000
    case F_PG_INPUT_ERROR_INFO:
    case F_PG_INPUT_IS_VALID:
#endif
    case F_ARRAY_IN:
    case F_DOMAIN_IN:
    case F_JSON_POPULATE_RECORD:
    case F_JSONB_POPULATE_RECORD:
    case F_MULTIRANGE_IN:
    case F_RANGE_IN:
    case F_RECORD_IN: return true;
    default: return false;
  }
}

}  // namespace

// Functions that are safe in a worker touch no state of the session, but text search often sends
// notices.
const char* objection_to_calling(Oid function) {
  const char* fault = nullptr;
  const Oid result = get_func_rettype(function);
  const bool is_safe = func_parallel(function) == PROPARALLEL_SAFE;
  if (func_volatile(function) == PROVOLATILE_VOLATILE) {
    fault =
        "is volatile, so only a native plan calls it as often as it must; move it to the outermost "
        "select list";
  } else if (get_func_retset(function)) {
    fault = "returns a set; move it to FROM";
  } else if (is_users_function(function)) {
    fault = func_volatile(function) != PROVOLATILE_IMMUTABLE ? "is not declared IMMUTABLE"
            : !is_safe                                       ? "is not declared PARALLEL SAFE"
                                                             : nullptr;
  } else if (!is_safe || result == TSQUERYOID || result == TSVECTOROID) {
    fault = "may send a notice or use the session's state; store its result in a column";
  }
  return fault == nullptr ? nullptr : psprintf("%s %s", format_procedure(function), fault);
}

bool ExpressionTranslator::may_run_in_backend(Node* node) {
  if (IsA(node, Var)) {
    refuse(call_postgres([&] { return objection_to_column(*as<Var>(node)); }));
    return false;
  }
  // The operand of a CASE that is on the device would be unknown there, or be taken for another.
  if (!is_plain_node(node) || (case_operand_ != nullptr && has_to_do_with_operand(node))) {
    refuse(call_postgres([&] { return objection_to_node(node); }));
    return false;
  }
  if (may_make_users_type(node)) {
    refuse(call_postgres([&] {
      return psprintf(
          "it reads a value of the type %s from a text or from JSON, which may check a domain's "
          "constraints; use built-in types",
          format_type_be(type_of(node)));
    }));
    return false;
  }
  for (const Oid function : functions_of(node)) {
    if (const char* objection = call_postgres([&] { return objection_to_calling(function); })) {
      refuse(objection);
      return false;
    }
    require_function(function);
  }
  return true;
}

// Its arguments are the largest parts that a device can compute.
Translated ExpressionTranslator::backend_call(Expr* expression) {
  if (Expr* coarser = with_coarser_times(expression); !same_node(coarser, expression)) {
    require_function(F_TO_CHAR_TIMESTAMPTZ_TEXT);  // Which it may have replaced.
    expression = coarser;
  }
  std::vector<plan::Expression> arguments;
  List* sources = NIL;
  const auto argument = [&](Node* node) -> Var* {
    int position = 0;
    while (position < list_length(sources) && !same_node(list_nth(sources, position), node)) {
      ++position;
    }
    if (position == list_length(sources)) {
      Translated value = translate_as(Reach::derived_columns, as<Expr>(node));
      if (!value) return nullptr;
      arguments.push_back(*std::move(value));
      push(sources, node);
    }
    return call_postgres([&] {
      return makeVar(OUTER_VAR, static_cast<AttrNumber>(position + 1), exprType(node),
                     exprTypmod(node), exprCollation(node), 0);
    });
  };
  bool possible = true;
  bool has_users_function = false;
  const auto replacement = [&](Node* node) -> void* {
    if (IsA(node, List) || IsA(node, CaseWhen)) return nullptr;
#if PG_VERSION_NUM >= 160000
    if (IsA(node, JsonFormat) || IsA(node, JsonReturning)) return node;  // These are no values.
#endif
    if (!possible || is_parameter(as<Expr>(node))) return node;
    possible = ++nodes_ <= max_expression_nodes;
    if (node != as<Node>(expression) && !IsA(node, CaseTestExpr)) {
      if (Var* column = argument(node)) return column;
    }
    possible = possible && may_run_in_backend(node);
    has_users_function =
        has_users_function || std::ranges::any_of(functions_of(node), is_users_function);
    return possible ? nullptr : node;
  };
  Node* body = replaced(as<Node>(expression), replacement);
  if (!possible || arguments.empty()) return std::nullopt;
  needs_.backend_inputs.push_back(sources);
  if (has_users_function) {
    note_users_call();
    // A row that a CASE or an OR keeps from the call has NULLs for all arguments. The function may
    // not be made for those, so one more argument tells them from real ones.
    arguments.push_back(add_parameter(true_constant(), {plan::Kind::boolean}, ParameterUse::value));
    Var* is_reached = call_postgres([&] {
      return makeVar(OUTER_VAR, static_cast<AttrNumber>(arguments.size()), BOOLOID, -1, InvalidOid,
                     0);
    });
    body = as<Node>(when(as<Expr>(is_reached), as<Expr>(body)));
  }
  const std::optional<plan::Type> type = device_type(exprType(body), exprTypmod(body));
  if (!type) return refuse(call_postgres([&] { return objection_to_type(exprType(body)); }));
  plan::Expression call = plan::call(plan::Function::backend, *type, std::move(arguments));
  const bool is_speculative =
      !has_users_function && call_postgres([&] { return may_speculate(body, exposure_); });
  call.index = add_backend_call({.is_speculative = is_speculative}, body);
  return call;
}

Translated ExpressionTranslator::with_formula(Expr* expression) {
  const std::size_t inputs = needs_.backend_inputs.size();
  Translated call = backend_call(expression);
  Translated formula = call ? translate_as(Reach::formulas, expression) : std::nullopt;
  if (!formula) return call;
  // Most formulas fit, and are priced so; but a collation needs weights for that.
  if (formula->collation == plan::bytewise || formula->collation.locale != 0)
    needs_.backend_inputs.resize(inputs);
  call->function = plan::Function::formula;
  call->arguments.push_back(*std::move(formula));
  return call;
}

Translated ExpressionTranslator::derived_column(Expr* expression) {
  if (reach_ == Reach::nothing || !derive_) return std::nullopt;
  std::vector<Oid> functions;
  const Var* source = derivable_from(expression, functions);
  if (source == nullptr) return std::nullopt;
  const bool is_risky =
      call_postgres([&] { return !may_speculate(as<Node>(expression), exposure_); });
  if (is_risky && exposure_ == Exposure::protected_rows) return std::nullopt;
  const plan::Type type =
      device_type(type_of(expression), exprTypmod(as<Node>(expression))).value();
  const std::optional<ColumnId> value = derive_(expression, *source, type, is_risky);
  if (!value) return std::nullopt;
  for (const Oid function : functions) require_function(function);
  return plan::call(plan::Function::checked, type,
                    {value->next().column({plan::Kind::boolean}), value->column(type)});
}

std::uint32_t ExpressionTranslator::add_backend_call(BackendCall call, Node* expression) {
  for (std::uint32_t number = 0; number < needs_.backend_calls.size(); ++number) {
    if (needs_.backend_calls[number] == call &&
        same_node(needs_.call_expressions[number], expression)) {
      return number;
    }
  }
  needs_.backend_calls.push_back(call);
  needs_.call_expressions.push_back(expression);
  return needs_.backend_calls.size() - 1;
}

plan::Expression ExpressionTranslator::rank(Expr* source, plan::Expression value, Oid less_than,
                                            Oid collation) {
  needs_.backend_inputs.push_back(list_with({source}));
  plan::Expression call =
      plan::call(plan::Function::backend, {plan::Kind::int32}, {std::move(value)});
  const bool is_speculative = exposure_ != Exposure::protected_rows || call_postgres([&] {
                                return get_func_leakproof(get_opcode(less_than));
                              });
  call.index = add_backend_call({BackendCall::Kind::rank, is_speculative, less_than, collation});
  return call;
}

}  // namespace pg_gpu::postgres
