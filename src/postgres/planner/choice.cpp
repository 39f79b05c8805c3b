#include "postgres/planner/choice.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/costs/replanning.h"
#include "postgres/executor/fragment_plan.h"
#include "postgres/executor/history.h"
#include "postgres/executor/readiness.h"
#include "postgres/link/engine_state.h"
#include "postgres/planner/gate.h"

extern "C" {
#include "access/xact.h"
}

namespace pg_gpu::postgres {
namespace {

// Of less, a second planning and a request to the engine would leave little to gain.
constexpr double least_native_ms = 2;
// A statement that takes longer does not notice being planned twice.
constexpr double short_native_ms = 200;

struct Candidate {
  OffloadedStatement offloaded;
  double device_ms = INFINITY;
  double host_factor = 0;

  FragmentPlan fragment(int number) const {
    return unpack_fragment(nth<CustomScan>(offloaded.exits, number)->custom_private);
  }
};

// A part of a statement that passes its deadline falls back on operators that have no index. So it
// must not have a call that may be very slow, for rows that the native plan would have spared it.
bool may_run_away(const Candidate& plan, const NativePlan& native) {
  if (native.rows_read == RowsRead::all || plan.fragment(0).is_whole()) return false;
  for (int i = 0; i < list_length(plan.offloaded.exits); ++i) {
    for (Node* call : ListOf<Node>(plan.fragment(i).call_expressions)) {
      if (native.rows_read == RowsRead::by_index ? matches_regular_expression(call)
                                                 : !may_speculate(call, Exposure::some_rows)) {
        return true;
      }
    }
  }
  return false;
}

Candidate candidate(const NativePlan& native, Extent extent) {
  Findings findings;
  Candidate made{offload(native, extent, findings)};
  if (made.offloaded.statement != nullptr) {
    if (may_run_away(made, native)) return {};
    const Forecast forecast = forecast_of(made.fragment(0).outlook);
    made.device_ms = forecast.prospects.device_ms;
    made.host_factor = forecast.host_factor;
  }
  return made;
}

// A whole statement on the device is the safest plan, since its fallback is the native one.
Candidate best_candidate(const NativePlan& native, const Forecast& known) {
  const bool has_run = known.record.experience.device.runs != 0;
  if (has_run) return candidate(native, known.record.is_mixed ? Extent::mixed : Extent::utmost);
  const Candidate utmost = candidate(native, Extent::utmost);
  if (utmost.offloaded.statement == nullptr) return utmost;
  const double native_ms = known.prospects.native_ms;
  const bool is_whole = utmost.fragment(0).is_whole();
  const bool is_hurried = known.record.experience.runs == 0 && native_ms < short_native_ms;
  if (is_whole && (is_hurried || 2 * utmost.device_ms < native_ms)) return utmost;
  const Candidate mixed = candidate(native, Extent::mixed);
  const double to_beat_ms = is_whole ? std::min(utmost.device_ms, native_ms) / 2 : utmost.device_ms;
  return mixed.device_ms < to_beat_ms ? mixed : utmost;
}

// The second planning is then repeated only as the runs double, or for a trial.
bool is_settled(const Forecast& known) {
  const cost::Choice choice = known.choice();
  return known.record.modelled_device_ms != 0 && known.record.experience.runs != 0 &&
         !std::has_single_bit(known.record.experience.runs) &&
         known.prospects.native_ms < short_native_ms && choice.is_native() && !choice.is_trial;
}

const char* passing_obstacle(const Candidate& best) {
  if (IsolationIsSerializable()) return "the transaction is SERIALIZABLE";
  if (!known_device()) return "the engine is starting";
  for (int i = 0; i < list_length(best.offloaded.exits); ++i) {
    const FragmentPlan fragment = best.fragment(i);
    if (const char* reason = reason_to_avoid(fragment.outlook.fingerprint)) return reason;
    // Asking the engine is cheap only where a refusal leads to the native plan.
    if (!fragment.is_whole() && is_compiling(fragment.outlook.fingerprint)) return not_compiled;
  }
  return nullptr;
}

cost::Choice weigh(const Candidate& best, Forecast& forecast, ParamListInfo parameters,
                   Intent intent) {
  std::vector<RunInput> all_inputs;
  for (int i = 0; i < list_length(best.offloaded.exits); ++i) {
    const std::vector<RunInput> inputs = open_inputs(best.fragment(i), parameters);
    forecast.prospects.reading_ms += heap_reading_ms(best.fragment(i), inputs);
    all_inputs.insert(all_inputs.end(), inputs.begin(), inputs.end());
  }
  cost::Choice choice = forecast.choice();
  // No native plan could take over from a part of a statement.
  if (choice.is_trial && !best.fragment(0).is_whole() &&
      std::min(forecast.prospects.device_ms, forecast.prospects.host_ms) >
          forecast.prospects.native_ms) {
    choice = {.reason = cost::native_is_cheaper};
  }
  // Nor can it while the kernels are compiled, so that is not risked for what may run only once.
  if (!choice.is_native() && !choice.waits_for_compiler && !best.fragment(0).is_whole() &&
      forecast.record.experience.runs == 0) {
    choice = {.reason = not_compiled};
  }
  if (choice.invests && intent == Intent::to_run)
    start_loading(all_inputs, {best.fragment(0).outlook.key, choice.loading_budget_ms});
  call_postgres([&] { close_inputs(all_inputs); });
  return choice;
}

}  // namespace

ChosenPlan choose_plan(const NativePlan& native, Intent intent) {
  const StatementKey key = native.outlook.key;
  const Forecast known = forecast_of(key, native.outlook.native_ms);
  PlannedStmt* statement = native.statement;
  const auto natively = [&](const char* reason, const cost::Prospects& prospects) {
    depend_on_record(statement, key);
    return ChosenPlan{statement, reason, prospects};
  };
  if (known.prospects.native_ms < least_native_ms) return natively(cost::native_is_cheaper, {});
  if (is_settled(known)) return natively(cost::native_is_cheaper, known.prospects);
  const Planning& planning = native.untouched;
  if (const char* objection = objection_to_plan(planning.query, *statement, planning.options)) {
    return {statement, objection};
  }

  const Candidate best = best_candidate(native, known);
  if (known.record.experience.device.runs == 0) {
    const LockedRecord record(key);
    record->modelled_device_ms = static_cast<float>(best.device_ms);
    record->host_factor = static_cast<float>(best.host_factor);
  }
  if (best.offloaded.statement == nullptr) return natively(cost::native_is_cheaper, {});
  Forecast forecast = forecast_of(best.fragment(0).outlook);
  cost::Choice choice{.reason = called_by_postgres([&] { return passing_obstacle(best); })};
  if (choice.reason == nullptr) {
    choice = called_by_postgres([&] { return weigh(best, forecast, planning.parameters, intent); });
  }
  if (!choice.is_native()) {
    // A whole one chooses anew as it runs.
    if (!best.fragment(0).is_whole()) depend_on_record(best.offloaded.statement, key);
    return {best.offloaded.statement, nullptr, forecast.prospects};
  }
  if (intent == Intent::to_run) count_trial(key, choice);
  if (choice.reason == cost::native_is_cheaper && !choice.invests)
    return natively(choice.reason, forecast.prospects);
  mark_provisional(statement);
  return {statement, choice.reason, forecast.prospects};
}

}  // namespace pg_gpu::postgres
