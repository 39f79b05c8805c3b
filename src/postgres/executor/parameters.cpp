#include "postgres/executor/parameters.h"

#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/common/subtransaction.h"
#include "postgres/engine_client/connection.h"
#include "postgres/types/datum.h"
#include "postgres/types/letter_case.h"
#include "postgres/types/time_zone.h"

extern "C" {
#include "executor/executor.h"
#include "executor/nodeSubplan.h"
}

namespace pg_gpu::postgres {
namespace {

constexpr int most_nested_evaluations = 2;
int nested_evaluations = 0;

struct Nesting {
  Nesting() { ++nested_evaluations; }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --nested_evaluations; }
};

[[noreturn]] void fail(protocol::FailureKind kind, const char* reason) {
  throw DeviceFailure{{kind, reason}};
}

bool ends_in_escape(const std::string& pattern) {
  const std::size_t last_other = pattern.find_last_not_of('\\');
  const std::size_t escapes = pattern.size() - (last_other + 1);  // npos + 1 is 0.
  return escapes % 2 == 1;
}

plan::Value zone_value(std::optional<std::string> changes) {
  if (!changes)
    fail(protocol::FailureKind::unrepresentable, "the device cannot follow a time zone");
  return *std::move(changes);
}

plan::Value checked_value(Datum datum, bool is_null, PlannedParameter parameter) {
  using protocol::FailureKind;
  if (parameter.use == ParameterUse::session_zone) return zone_value(session_zone());
  std::optional<plan::Value> value =
      to_value(datum, is_null, parameter.type, parameter.use == ParameterUse::blank_padded_text);
  if (!value) fail(FailureKind::unrepresentable, "the device cannot hold a parameter");
  if (parameter.use == ParameterUse::frame_offset &&
      (is_null || std::get<std::int64_t>(*value) < 0)) {
    fail(FailureKind::data_error, "a frame's offset is NULL or negative");
  }
  if (is_null) return *std::move(value);
  if (parameter.use == ParameterUse::named_zone)
    return zone_value(named_zone(std::get<std::string>(*value)));
  if (parameter.use == ParameterUse::lower_case)
    return case_map(LetterCase::lower, parameter.collation).encoded;
  if (parameter.use == ParameterUse::upper_case)
    return case_map(LetterCase::upper, parameter.collation).encoded;
  if (parameter.use >= ParameterUse::regex)
    return automaton_for(std::get<std::string>(*value), syntax_of(parameter.use),
                         parameter.collation);
  if (parameter.use == ParameterUse::like_pattern &&
      ends_in_escape(std::get<std::string>(*value))) {
    fail(FailureKind::data_error, "a LIKE pattern ends in an escape");
  }
  if (parameter.use == ParameterUse::row_count && std::get<std::int64_t>(*value) < 0) {
    fail(FailureKind::data_error, "LIMIT or OFFSET is negative");
  }
  return *std::move(value);
}

// The state is built anew each time, since an error may leave a function's cache in any state.
Datum evaluate(Expr* expression, ExprContext* context, bool& is_null) {
  if (IsA(expression, Const)) {
    is_null = as<Const>(expression)->constisnull;
    return as<Const>(expression)->constvalue;
  }
  return call_postgres(
      [&] { return ExecEvalExpr(ExecInitExpr(expression, nullptr), context, &is_null); });
}

std::vector<plan::Value> evaluate_all(const FragmentPlan& fragment, ExprContext* context) {
  std::vector<plan::Value> values;
  values.reserve(fragment.parameters.size());
  MemoryContext caller_memory = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
  for (Expr* expression : ListOf<Expr>(fragment.parameter_values)) {
    bool is_null = false;
    const Datum datum = evaluate(expression, context, is_null);
    values.push_back(checked_value(datum, is_null, fragment.parameters[values.size()]));
  }
  MemoryContextSwitchTo(caller_memory);
  return values;
}

// An InitPlan's state would not survive the rollback of a subtransaction, so these run outside it.
// Parallel plans and index scans also run them before they know of a row that needs them.
void run_init_plans(void* expressions, ExprContext* context) {
  any_node(expressions, [&](Node* node) {
    if (IsA(node, Param) && as<Param>(node)->paramkind == PARAM_EXEC) {
      const ParamExecData& value = context->ecxt_param_exec_vals[as<Param>(node)->paramid];
      if (value.execPlan != nullptr) ExecSetParamPlan(as<SubPlanState>(value.execPlan), context);
    }
    return false;
  });
}

bool may_raise(const List* expressions) {
  for (const Expr* expression : ListOf<Expr>(expressions)) {
    if (!IsA(expression, Const) && !IsA(expression, Param)) return true;
  }
  return false;
}

using Clock = std::chrono::steady_clock;

std::vector<plan::Value> evaluate_in_subtransaction(const FragmentPlan& fragment, EState* estate,
                                                    std::optional<Clock::duration> patience) {
  ExprContext* context = call_postgres([&] { return CreateExprContext(estate); });
  std::vector<plan::Value> values;
  bool succeeded = false;
  const auto work = [&] { succeeded = attempt([&] { values = evaluate_all(fragment, context); }); };
  const bool is_in_time = patience ? finish_before(Clock::now() + *patience, work) : (work(), true);
  call_postgres([&] { FreeExprContext(context, succeeded); });
  if (!is_in_time) throw missed_deadline();
  if (!succeeded) fail(protocol::FailureKind::data_error, "computing a parameter raised an error");
  return values;
}

}  // namespace

bool is_deep_in_parameters() { return nested_evaluations >= most_nested_evaluations; }

std::vector<plan::Value> evaluate_parameters(const FragmentPlan& fragment, PlanState* fragment_root,
                                             std::optional<Clock::duration> patience) {
  const Nesting nesting;
  call_postgres([&] {
    run_init_plans(fragment.parameter_values, fragment_root->ps_ExprContext);
    run_init_plans(fragment.call_expressions, fragment_root->ps_ExprContext);
  });
  return may_raise(fragment.parameter_values)
             ? evaluate_in_subtransaction(fragment, fragment_root->state, patience)
             : evaluate_all(fragment, fragment_root->ps_ExprContext);
}

}  // namespace pg_gpu::postgres
