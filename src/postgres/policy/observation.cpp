#include "postgres/policy/observation.h"

#include <algorithm>
#include <bit>

#include "postgres/common/nodes.h"
#include "postgres/common/settings.h"
#include "postgres/costs/models.h"
#include "postgres/costs/native_work.h"
#include "postgres/policy/forecast.h"
#include "postgres/policy/replanning.h"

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
  StatementKey key;
  bool is_mixed = false;

  // Timing each node takes longer than many nodes do.
  bool is_distorted() const { return (query.instrument_options & INSTRUMENT_TIMER) != 0; }
  double rows() const { return static_cast<double>(query.estate->es_processed); }
  double returned_values() const { return rows() * query.tupDesc->natts; }
};

// Returns what the statement is now believed to take, if the models should hear of it.
std::optional<double> record(const Run& run, cost::Place place, double ms) {
  const LockedRecord record(run.key);
  const bool on_device = place != cost::Place::native;
  if (on_device) record->expect_plan(run.is_mixed);
  cost::ObservedTime& observed = record->experience.in(place);
  if (models_are_frozen() || (run.is_distorted() && observed.runs != 0)) return std::nullopt;
  observed.observe(ms, LockedRecord::slowdown(place), now_in_seconds());
  if (on_device) {
    record->device_total_ms =
        static_cast<float>(std::min(record->device_total_ms + ms, cost::most_ms));
    record->experience.reading_factor = 0;
  }
  if (run.is_distorted() || !is_worth_a_sample(observed.runs)) return std::nullopt;
  return observed.milliseconds / (on_device && observed.runs == 1 ? first_run_factor : 1);
}

// A session that may not offload is no reason to prepare for it.
void count_repeat(cost::Experience& experience, double best_ms) {
  if (offload_setting() != Offload::off) experience.count_run(models_are_frozen() ? 0 : best_ms);
}

void count_run(const Run& run, cost::Place place, double ms) {
  cost::Experience experience;
  {
    const LockedRecord record(run.key);
    const cost::ObservedTime& other =
        place != cost::Place::native ? record->experience.native : record->experience.device;
    const double best_ms = other.runs == 0 ? ms : std::min<double>(ms, other.milliseconds);
    count_repeat(record->experience, best_ms);
    record->returned_rows = static_cast<float>(run.rows());
    experience = record->experience;
  }
  const bool is_settled =
      experience.native.runs == 0 || experience.device.runs == 0 ||
      forecast_of(run.key, ms).choice().is_native() == (place == cost::Place::native);
  if (!is_settled || std::has_single_bit(experience.runs)) discard_plans_of(run.key);
}

void observe_native(const QueryDesc& query, NativeWork native, double ms) {
  const Run run{query, native.key};
  const std::optional<double> usual_ms = record(run, cost::Place::native, ms);
  count_run(run, cost::Place::native, ms);
  if (!usual_ms || !native.is_typical) return;
  note_error(native.shape_key, cost::Place::native, {native.work, *usual_ms});
  native.work[cost::Term::native_returned_values] = run.returned_values();
  observe(cost::Subject::native_run, {native.work, *usual_ms});
}

// A missed deadline is a lower bound on the device's time, even if the statement's is unreliable.
void observe_cut_off(const QueryDesc& query, const Estimate& estimate, const RunTotals& totals) {
  const double at_least_ms = overtime * totals.lost_ms;
  if (totals.is_cut_off && at_least_ms > forecast_of(estimate).predicted.in(totals.place)) {
    record({query, estimate.key, estimate.is_mixed}, totals.place, at_least_ms);
  }
}

void observe_offloaded(const QueryDesc& query, const FragmentRuns& fragments, double ms) {
  const Estimate& estimate = fragments.fragment->estimate;
  const RunTotals& totals = *fragments.totals;
  const Run run{query, estimate.key, estimate.is_mixed};
  const double warm_ms = std::max(ms - fragments.preparing_ms, 0.01);
  const cost::Place place = totals.place;
  if (fragments.all_on_device) {
    const std::optional<double> usual_ms = record(run, place, warm_ms);
    count_run(run, place, warm_ms);
    if (!usual_ms || !fragments.fragment->is_whole()) return;
    const cost::Sample sample{with_result(estimate, run.rows()), *usual_ms};
    if (place == cost::Place::device) note_error(estimate.shape_key, place, sample);
    observe(cost::Subject::device_run, sample, place);
  } else if (fragments.fragment->is_whole() && !totals.is_atypical) {
    observe_native(
        query, native_work_of(*query.plannedstmt, fragments.fallback, estimate.native_jit_flags),
        std::max(ms - totals.lost_ms, 0.01));
  }
}

}  // namespace

void observe_statement(const QueryDesc& query, const FragmentRuns& fragments, BusyTimer::Time time,
                       bool has_ended) {
  const FragmentPlan* fragment = fragments.fragment;
  if (fragment != nullptr) observe_cut_off(query, fragment->estimate, *fragments.totals);
  if (!time.is_reliable || !has_ended) {
    // Such a run tells that the statement is repeated, but not what it takes.
    const StatementKey key =
        fragment != nullptr ? fragment->estimate.key : native_work_of(*query.plannedstmt).key;
    count_repeat(LockedRecord(key)->experience, 0);
  } else if (fragment != nullptr) {
    observe_offloaded(query, fragments, time.busy_ms);
  } else {
    observe_native(query, native_work_of(*query.plannedstmt), time.busy_ms);
  }
}

}  // namespace pg_gpu::postgres
