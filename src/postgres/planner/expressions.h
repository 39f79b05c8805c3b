#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "plan/expression.h"
#include "postgres/common/postgres.h"
#include "postgres/executor/fragment_plan.h"
#include "postgres/planner/builtins.h"

namespace pg_gpu::postgres {

// Until a fragment is complete, a column is known by the operator that brings it forth (a scan or
// an aggregation) and its attribute number there. Both a Var and Expression::index can name one.
struct ColumnId {
  plan::OperatorId source = 0;
  AttrNumber attribute = 0;

  static ColumnId of(const Var& var) {
    return {static_cast<plan::OperatorId>(var.varno), var.varattno};
  }
  static ColumnId of(const plan::Expression& column) {
    return {column.index >> 16, static_cast<AttrNumber>(column.index & 0xFFFF)};
  }

  std::uint32_t index() const { return source << 16 | static_cast<std::uint16_t>(attribute); }
  // Throws PostgresError.
  Expr* var(plan::Type device, Oid type, Oid collation) const;

  bool operator==(const ColumnId&) const = default;
};

// What a fragment's expressions need besides their columns.
struct Requirements {
  std::vector<Expr*> parameter_values;
  std::vector<PlannedParameter> parameters;
  std::vector<Oid> functions;
  // Columns that are compared by rank under a collation, which takes a dictionary.
  std::vector<ColumnId> ranked_columns;
};

// Whether an expression has one value for a whole run. Throws PostgresError.
bool is_parameter(Expr* expression);

// Turns PostgreSQL's expressions into the device's. Throws PostgresError.
class ExpressionTranslator {
 public:
  using Translated = std::optional<plan::Expression>;

  // Nothing, and no new requirement, if a device cannot compute it.
  Translated translate(Expr* expression);

  // The parameter for a LIMIT or an OFFSET.
  std::optional<std::uint32_t> row_count(Expr* expression);

  // While set, equal values are one parameter, so that the engine can see equal expressions. If
  // that were always so, a chance equality of two constants would call for another kernel.
  void share_parameters(bool share) { share_from_ = share ? needs_.parameters.size() : no_sharing; }

  void require_function(Oid function);
  const Requirements& requirements() const { return needs_; }

 private:
  static constexpr std::size_t no_sharing = SIZE_MAX;

  Translated visit(Expr* expression);
  Translated dispatch(Expr* expression);
  std::optional<std::vector<plan::Expression>> visit_all(const List* expressions);

  plan::Expression add_parameter(Expr* value, plan::Type type, ParameterUse use);
  Translated parameter(Expr* value);
  Translated relabel(const RelabelType& node);
  Translated function(Oid function, const List* arguments, Oid result, Oid collation);
  Translated comparison(Builtin builtin, const List* arguments, Oid collation);
  Translated compared_value(Expr* value, Builtin builtin);
  Translated like(Builtin builtin, const List* arguments, Oid collation);
  Translated date_function(plan::Function function, const List* arguments, plan::Type result);
  Translated in_list(const ScalarArrayOpExpr& node);
  Translated logical(const BoolExpr& node);
  Translated null_test(const NullTest& node);
  Translated boolean_test(const BooleanTest& node);
  Translated choice(const CaseExpr& node);
  Translated coalesce(const CoalesceExpr& node);
  std::optional<std::vector<plan::Expression>> alternatives(const std::vector<Expr*>& results);

  Requirements needs_;
  std::size_t share_from_ = no_sharing;
  Expr* case_operand_ = nullptr;
  int depth_ = 0;
  int nodes_ = 0;
};

}  // namespace pg_gpu::postgres
