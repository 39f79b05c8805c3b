#include "postgres/policy/observation.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "postgres/common/nodes.h"
#include "postgres/common/settings.h"
#include "postgres/costs/models.h"
#include "postgres/monitoring/statements.h"
#include "postgres/policy/accounting.h"
#include "postgres/policy/decision.h"
#include "postgres/policy/forecast.h"
#include "postgres/policy/replanning.h"
#include "postgres/policy/short_statements.h"

extern "C" {
#include "executor/executor.h"
#include "executor/instrument.h"
}

namespace pg_gpu::postgres {
namespace {

// A run that was cut off would have taken longer, by how much nobody knows.
constexpr double overtime = 1.5;
// A device's first run loads its kernels and touches new memory. The models are of later runs.
constexpr double first_run_factor = 1.4;

// A statement that is run all day must not crowd the others out of the models.
bool is_worth_a_sample(std::uint32_t runs) { return std::has_single_bit(runs) || runs % 64 == 0; }

struct Run {
  const QueryDesc& query;
  const Execution& execution;
  StatementKey key;
  bool is_mixed = false;

  // Timing each node takes longer than many nodes do.
  bool is_distorted() const { return (query.instrument_options & INSTRUMENT_TIMER) != 0; }
  // A look-up that lost its core, or waited for a disk, is slow with no rows to show for it.
  double explicable_ms() const { return 1 + 0.5 * static_cast<double>(execution.pages); }
  bool is_complete() const { return execution.reading != Reading::abandoned; }
  double rows() const { return static_cast<double>(execution.rows); }
  double returned_values() const { return rows() * query.tupDesc->natts; }
};

// Returns what the statement is now believed to take, if the models should hear of it.
std::optional<double> record_time(const Run& run, cost::Place place, double ms) {
  const LockedRecord record(run.key);
  const bool on_device = place != cost::Place::native;
  if (on_device) record->expect_plan(run.is_mixed);
  cost::ObservedTime& observed = record->experience.in(place);
  if (models_are_frozen() || (run.is_distorted() && observed.runs != 0)) return std::nullopt;
  // A mere call, as of gpu.why_not, takes what its arguments make it, whatever the load.
  cost::Slowdown& slowdown = LockedRecord::slowdown(place);
  cost::Slowdown copy = slowdown;
  observed.observe(ms, run.query.plannedstmt->relationOids != NIL ? slowdown : copy,
                   now_in_seconds());
  if (on_device) {
    record->device_total_ms =
        static_cast<float>(std::min(record->device_total_ms + ms, cost::most_ms));
    record->experience.reading_factor = 0;
    record->experience.recent_device.add(ms);
  } else if (!run.is_distorted()) {
    record->experience.recent_native.add(std::min(ms, run.explicable_ms()));
  }
  if (run.is_distorted() || run.execution.writes || !run.is_complete() ||
      !is_worth_a_sample(observed.runs))
    return std::nullopt;
  return observed.milliseconds / (on_device && observed.runs == 1 ? first_run_factor : 1);
}

std::optional<double> record(const Run& run, cost::Place place, double ms) {
  return run.execution.time.is_reliable() ? record_time(run, place, ms) : std::nullopt;
}

// A run whose time is unreliable still tells that the statement is repeated. A session that may
// not offload is no reason to prepare for it.
void count_run(const Run& run, cost::Place place, double ms) {
  const LockedRecord record(run.key);
  cost::Experience& experience = record->experience;
  if (run.is_complete()) record->returned_rows = static_cast<float>(run.rows());
  if (offload_setting() == Offload::off) return;
  const bool is_native = place == cost::Place::native;
  const cost::ObservedTime& other = is_native ? experience.device : experience.native;
  const double best_ms = other.runs == 0 ? ms : std::min<double>(ms, other.milliseconds);
  experience.count_run(models_are_frozen() || !run.execution.time.is_reliable() ? 0 : best_ms);
  run.execution.reading == Reading::at_once ? experience.count_single_fetch()
                                            : experience.count_cursor(run.is_complete());
  if (is_native) {
    record->backoff.count_native_run(ms);
  } else {
    record->backoff = {};
  }
}

void observe_native(const QueryDesc& query, const Execution& execution, NativeWork native,
                    double ms) {
  const Run run{query, execution, native.key};
  // Triggers and indexes may make it slow, but a device could save only its reading.
  if (query.operation != CMD_SELECT && native.rows_read != RowsRead::until_limit &&
      modelled_ms(native.shape_key, cost::Place::native, native.work) < least_native_ms)
    return;
  const cost::Experience before = recall(run.key).record.experience;
  const std::optional<double> usual_ms = record(run, cost::Place::native, ms);
  if (!has_native_time(before) && before.runs != 0 &&
      has_native_time(recall(run.key).record.experience)) {
    revise_estimates(run.key, ms);
  }
  count_run(run, cost::Place::native, ms);
  if (ms >= least_native_ms) ShortStatement::forget(*query.plannedstmt);
  if (depends_on_record(*query.plannedstmt, run.key)) {
    const double modelled = modelled_ms(native.shape_key, cost::Place::native, native.work);
    if (is_outdated(*query.plannedstmt, forecast_of(run.key, modelled))) discard_plans_of(run.key);
  }
  if (!usual_ms || !native.is_typical) return;
  note_error(native.shape_key, cost::Place::native, {native.work, *usual_ms});
  native.work[cost::Term::native_returned_values] = run.returned_values();
  observe(cost::Subject::native_run, {native.work, *usual_ms});
}

// A partial plan has no native plan to turn to, so it is replaced when that seems better, or would
// have ended early for this client; and now and then in case its estimates have been corrected.
void reconsider_partial_plan(const Run& run, const Estimate& estimate, double ms) {
  const bool is_exposed =
      !run.is_complete() && estimate.first_row.stops_early && estimate.first_row.milliseconds < ms;
  const Forecast known = forecast_of(run.key, ms);
  const cost::Experience& experience = known.record.experience;
  if (std::has_single_bit(experience.runs) || is_exposed ||
      (experience.native.runs != 0 && known.choice().is_native())) {
    discard_plans_of(run.key);
  }
}

void observe_offloaded(const QueryDesc& query, const FragmentRuns& fragments,
                       const Execution& execution) {
  const Estimate& estimate = fragments.fragment->estimate;
  const RunTotals& totals = *fragments.totals;
  const bool is_whole = fragments.fragment->is_whole();
  const Run run{query, execution, estimate.key, estimate.is_mixed};
  const double ms = execution.time.busy_ms() - totals.hedge_ms;
  if (fragments.all_on_device) {
    const double warm_ms = std::max(ms - fragments.preparing_ms, 0.01);
    const std::optional<double> usual_ms = record(run, totals.place, warm_ms);
    count_run(run, totals.place, warm_ms);
    if (!is_whole) return reconsider_partial_plan(run, estimate, warm_ms);
    if (!usual_ms) return;
    const cost::Sample sample{with_result(estimate, run.rows()), *usual_ms};
    if (totals.place == cost::Place::device) note_error(estimate.shape_key, totals.place, sample);
    observe(cost::Subject::device_run, sample, totals.place);
    return;
  }
  // A missed deadline is a lower bound on the device's time, even if the statement's is unreliable.
  const double at_least_ms = overtime * totals.lost_ms + totals.refused_ms;
  if (totals.is_cut_off && at_least_ms > forecast_of(estimate).predicted.in(totals.place)) {
    record_time(run, totals.place, at_least_ms);
  }
  if (execution.native && !totals.is_atypical)
    observe_native(query, execution, *execution.native, std::max(ms - totals.lost_ms, 0.01));
}

}  // namespace

std::optional<NativeWork> running_native_work(const QueryDesc& query,
                                              const FragmentRuns& fragments) {
  if (fragments.fragment == nullptr) return native_work_of(*query.plannedstmt);
  if (fragments.all_on_device || !fragments.fragment->is_whole()) return std::nullopt;
  Plan* top = fragments.fallback;
  ModifyTable write;
  if (IsA(query.plannedstmt->planTree, ModifyTable)) {
    write = *as<ModifyTable>(query.plannedstmt->planTree);
    outerPlan(&write) = std::exchange(top, &write.plan);
  }
  return native_work_of(*query.plannedstmt, top, fragments.fragment->estimate.native_jit_flags);
}

void observe_statement(const QueryDesc& query, const FragmentRuns& fragments,
                       const Execution& execution) {
  account_for(query, fragments, execution);
  if (fragments.fragment != nullptr) return observe_offloaded(query, fragments, execution);
  observe_native(query, execution, execution.native.value(), execution.time.busy_ms());
}

}  // namespace pg_gpu::postgres
