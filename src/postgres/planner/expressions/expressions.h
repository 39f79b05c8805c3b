#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "plan/expression.h"
#include "postgres/common/postgres.h"
#include "postgres/plan_nodes/fragment_plan.h"
#include "postgres/planner/expressions/builtins.h"
#include "postgres/planner/expressions/speculation.h"
#include "postgres/planner/expressions/text_functions.h"

namespace pg_gpu::postgres {

// Numbers the operators that bring forth columns.
using Source = std::uint32_t;

// Until a fragment is complete, a column is known by its source and its attribute number there.
// Both a Var and Expression::index can name one.
struct ColumnId {
  Source source = 0;
  AttrNumber attribute = 0;

  // `position` counts from 0.
  static ColumnId at(Source source, std::size_t position) {
    return {source, static_cast<AttrNumber>(position + 1)};
  }
  static ColumnId of(const Var& var) { return {static_cast<Source>(var.varno), var.varattno}; }
  static ColumnId of(const plan::Expression& column) {
    return {column.index >> 16, static_cast<AttrNumber>(column.index & 0xFFFF)};
  }

  ColumnId next() const { return {source, static_cast<AttrNumber>(attribute + 1)}; }
  std::uint32_t index() const { return source << 16 | static_cast<std::uint16_t>(attribute); }
  // Throws PostgresError.
  Expr* var(plan::Type device, Oid type, Oid collation) const;
  plan::Expression column(plan::Type type) const { return plan::column(index(), type); }

  bool operator==(const ColumnId&) const = default;
};

// What a fragment's expressions need besides their columns.
struct Requirements {
  std::vector<Expr*> parameter_values;
  std::vector<PlannedParameter> parameters;
  std::vector<Oid> functions;
  std::vector<BackendCall> backend_calls;
  std::vector<Node*> call_expressions;  // As in FragmentPlan.
  std::vector<List*> backend_inputs;    // Their arguments, for pricing.
};

// Whether an expression has one value for a whole run. Throws PostgresError.
bool is_parameter(Expr* expression);

inline bool is_backend_call(const plan::Expression& expression) {
  return expression.function == plan::Function::backend ||
         expression.function == plan::Function::formula;
}

// The backend calls a function for other rows than a native plan would, or in another order. So it
// must do no more than return a result. Null if it qualifies. Raises errors.
const char* objection_to_calling(Oid function);

// Whether ExpressionTranslator::computed_parameter made it.
bool is_computed_parameter(const Node* node);

// The expression, with each timestamp that to_char shows only a part of cut down to that part.
// There are then far fewer distinct values for the backend. Throws PostgresError.
Expr* with_coarser_times(Expr* expression);

// `x LIKE ANY (ARRAY['a', 'b'])` and its kin as an OR or an AND; null for others. Throws
// PostgresError.
Expr* as_pattern_tests(const ScalarArrayOpExpr& node);

// Turns PostgreSQL's expressions into the device's. Throws PostgresError.
class ExpressionTranslator {
 public:
  using Translated = std::optional<plan::Expression>;

  // What a device cannot compute becomes a call of the backend. Nothing, and no new requirement, if
  // that will not do either; `refusal` then says why.
  Translated translate(Expr* expression);
  // Likewise, with no such call, and no derived column.
  Translated translate_for_device(Expr* expression) {
    return translate_as(Reach::nothing, expression);
  }
  // Whether a device can compute all of it, but needs a formula for that.
  bool is_formula(Expr* expression);
  const char* refusal() const { return refusal_; }

  // A parameter that is checked for its use; nothing if the expression varies by row.
  Translated checked_parameter(Expr* expression, ParameterUse use);
  // Stands for a value that the engine computes before all else. Its paramid is its number.
  Param* computed_parameter(plan::Type device, Oid type, Oid collation);

  // Returns its number.
  std::uint32_t add_backend_call(BackendCall call, Node* expression = nullptr);
  // The value's place among the others that its operator sees, in an order with ties.
  plan::Expression rank(Expr* source, plan::Expression value, Oid less_than, Oid collation);

  // For all that is translated from now on. Returns the one before.
  Exposure expose_to(Exposure exposure) { return std::exchange(exposure_, exposure); }

  // While set, equal values are one parameter, so that the engine can see equal expressions. If
  // that were always so, a chance equality of two constants would call for another kernel.
  // Calls may nest.
  void share_parameters(bool share) {
    if (share && sharers_++ == 0) share_from_ = needs_.parameters.size();
    if (!share && --sharers_ == 0) share_from_ = no_sharing;
  }

  // Given an expression that could be derived from its one column, says which column has its value,
  // if any. The next one marks its errors. One that `is_risky` may take very long for some rows.
  using Derive = std::function<std::optional<ColumnId>(Expr* expression, const Var& column,
                                                       plan::Type type, bool is_risky)>;
  void derive_with(Derive derive) { derive_ = std::move(derive); }

  // How often a call of a user's function has been translated.
  int users_calls() const { return users_calls_; }
  void note_users_call() { ++users_calls_; }

  void require_function(Oid function);
  const Requirements& requirements() const { return needs_; }

 private:
  static constexpr std::size_t no_sharing = SIZE_MAX;

  // What a translation may use besides the functions that a device always has.
  enum class Reach : std::uint8_t { nothing, derived_columns, formulas, backend };

  // How many requirements there are of each kind, for going back on a failure.
  using Mark = std::array<std::size_t, 4>;
  Mark mark() const;
  void forget_since(const Mark& mark);
  Translated refuse(const char* reason);
  plan::Expression repeated(const plan::Expression& expression);

  Translated translate_as(Reach reach, Expr* expression);
  Translated visit(Expr* expression);
  Translated visit_varying(Expr* expression);
  Translated dispatch(Expr* expression);
  std::optional<std::vector<plan::Expression>> visit_all(const List* expressions);

  plan::Expression add_parameter(Expr* value, plan::Type type, ParameterUse use,
                                 Oid collation = InvalidOid);
  Translated parameter(Expr* value);
  Translated relabel(const RelabelType& node);

  // expression_calls.cpp
  Translated function(Oid function, const List* arguments, Oid result, Oid collation);
  Translated comparison(Builtin builtin, const List* arguments, Oid collation);
  Translated compared_value(Expr* value, Builtin builtin);
  Translated like(Builtin builtin, const List* arguments, Oid collation);
  Translated rounding(plan::Rounding rounding, const List* arguments);
  Translated with_precision(const List* arguments);
  Translated in_list(const ScalarArrayOpExpr& node);
  Translated logical(const BoolExpr& node);
  Translated null_test(const NullTest& node);
  Translated boolean_test(const BooleanTest& node);
  Translated choice(const CaseExpr& node);
  Translated coalesce(const CoalesceExpr& node);
  std::optional<std::vector<plan::Expression>> alternatives(const std::vector<Expr*>& results);
  Translated null_if(NullIfExpr& node);
  Translated is_distinct(DistinctExpr& node);
  Translated extreme(const MinMaxExpr& node);

  // expression_times.cpp
  Translated time_function(Oid function, const List* arguments, Oid result);
  Translated date_part(Oid function, const List* arguments, Oid result);
  Translated date_truncate(Oid function, const List* arguments);
  Translated zone_named(Expr* name);
  // Of a timestamp and further values. `zone_name` is null for the session's zone.
  Translated in_zone(plan::Function function, const List* values, Expr* zone_name = nullptr);

  // text_functions.cpp
  Translated text_call(Expr* expression, const TextCall& call);
  Translated printed(Expr* value);
  Translated extraction(Expr* expression, const TextCall& call);  // In extractions.cpp.

  // backend_calls.cpp
  Translated backend_call(Expr* expression);
  Translated with_formula(Expr* expression);
  Translated derived_column(Expr* expression);
  bool may_run_in_backend(Node* node);

  Requirements needs_;
  std::size_t share_from_ = no_sharing;
  int sharers_ = 0;
  Expr* case_operand_ = nullptr;
  const char* refusal_ = "";
  Reach reach_ = Reach::backend;
  Exposure exposure_ = Exposure::some_rows;
  Derive derive_;
  int users_calls_ = 0;
  int depth_ = 0;
  int nodes_ = 0;
};

}  // namespace pg_gpu::postgres
