#include "postgres/policy/decision.h"

#include <algorithm>
#include <bit>
#include <cassert>
#include <cmath>
#include <utility>

#include "postgres/cache/load/supply.h"
#include "postgres/cache/maintenance/background_load.h"
#include "postgres/common/guard.h"
#include "postgres/common/settings.h"
#include "postgres/common/signature.h"
#include "postgres/costs/models.h"
#include "postgres/engine_client/engine_state.h"
#include "postgres/monitoring/counters.h"
#include "postgres/plan_nodes/inputs.h"
#include "postgres/policy/accounting.h"
#include "postgres/policy/cache_demand.h"
#include "postgres/policy/history.h"
#include "postgres/policy/permission.h"
#include "postgres/policy/recursions.h"
#include "postgres/policy/replanning.h"

extern "C" {
#include "access/table.h"
#include "access/xact.h"
}

namespace pg_gpu::postgres {
namespace {

using protocol::FailureKind;

// A statement that takes longer does not notice being planned twice.
constexpr double short_native_ms = 200;
// A native plan that takes longer than this is worth waiting for a new engine instead.
constexpr double dear_native_ms = 5'000;
constexpr double max_patience_ms = 10'000;

constexpr const char* just_given_up =
    "the device has just given up on these constants, and tries them again after a pause";

const char* only_explained = nullptr;

void count_trial(StatementKey key, const cost::Choice& choice) {
  if (choice.is_trial) LockedRecord(key)->experience.count_trial(choice.loss_ms);
}

// The cost models know nothing of tables, so their reason for a cold one names none.
NativeNote note_on(const cost::Choice& choice, std::span<const RunInput> inputs) {
  const std::string_view reason = choice.reason;
  if (reason == cost::not_cached) return why_not_cached(inputs);
  return {reason == cost::native_is_cheaper ? NativeCause::cost
          : reason == cost::native_trial    ? NativeCause::trial
                                            : NativeCause::other,
          reason};
}

bool lacks_columns(const cost::Choice& choice) {
  return choice.is_native() && std::string_view(choice.reason) == cost::not_cached;
}

void start_loading(std::span<const RunInput> inputs, LoadBudget budget) {
  for (const RunInput& input : inputs) {
    if (input.table != nullptr && cached_share(input.table, input.columns) < 1) {
      load_in_background(input, budget);
    }
  }
}

struct Candidate : OffloadedStatement {
  double device_ms = INFINITY;
  double host_factor = 0;
};

Candidate candidate(const NativePlan& native, DevicePlanner planner, Extent extent) {
  Candidate made{planner.offload(native, extent)};
  if (made.statement != nullptr) {
    const Forecast forecast = forecast_of(made.fragment(0).estimate);
    made.device_ms = forecast.predicted.device_ms;
    made.host_factor = forecast.host_factor;
  }
  return made;
}

// A whole statement on the device is the safest plan, since its fallback is the native one.
Candidate best_candidate(const NativePlan& native, DevicePlanner planner, const Forecast& known) {
  const bool has_run = known.record.experience.device.runs != 0;
  if (has_run)
    return candidate(native, planner, known.record.is_mixed ? Extent::mixed : Extent::utmost);
  const Candidate utmost = candidate(native, planner, Extent::utmost);
  if (utmost.statement == nullptr) return utmost;
  const double native_ms = known.predicted.native_ms;
  const bool is_whole = utmost.is_whole();
  const bool is_hurried = known.record.experience.runs == 0 && native_ms < short_native_ms;
  if (is_whole && (is_hurried || 2 * utmost.device_ms < native_ms)) return utmost;
  const Candidate mixed = candidate(native, planner, Extent::mixed);
  const double to_beat_ms = is_whole ? std::min(utmost.device_ms, native_ms) / 2 : utmost.device_ms;
  return mixed.device_ms < to_beat_ms ? mixed : utmost;
}

// Whether a short statement is known to be quicker natively. It is then planned for the device only
// when its runs have doubled, or for a trial.
bool is_settled(const Forecast& known) {
  const cost::Choice choice = known.choice();
  return known.record.modelled_device_ms != 0 && known.record.experience.runs != 0 &&
         !std::has_single_bit(known.record.experience.runs) &&
         known.predicted.native_ms < short_native_ms && choice.is_native() && !choice.is_trial;
}

void expect_demand(cost::PredictedTimes& times, const FragmentPlan& fragment, bool may_stop) {
  const Estimate& estimate = fragment.estimate;
  const NativeFloor& floor = may_stop ? estimate.first_row : estimate.all_rows;
  const bool reads_little = 8 * floor.rows < estimate.device_work[cost::Term::scan_rows];
  times.least_native_ms = floor.milliseconds;
  times.shortcut = floor.stops_early ? cost::Shortcut::early_stop
                   : reads_little    ? cost::Shortcut::index
                                     : cost::Shortcut::none;
  times.may_hedge = fragment.is_whole() && !estimate.is_volatile;
}

// A whole plan learns at each execution what its client asks for. A partial one has to guess, and
// its first run may be that of a SELECT INTO, which takes one row.
bool client_may_stop(const NativePlan& native, const Candidate& best,
                     const cost::Experience& experience) {
  const bool is_cursor = (native.untouched.options & CURSOR_OPT_FAST_PLAN) != 0;
  return (is_cursor && !experience.is_read_to_the_end()) ||
         (!best.is_whole() && (experience.is_abandoned() || experience.runs == 0));
}

std::uint64_t with_constants(Signature key, const FragmentPlan& fragment,
                             ParamListInfo parameters) {
  return call_postgres([&] {
    for (List* expressions : {fragment.parameter_values, fragment.call_expressions})
      key.add_with_constants(expressions, parameters);
    for (const String* text : ListOf<String>(fragment.derivations))
      key.add(std::hash<std::string_view>{}(text->sval));
    return key.value();
  });
}

// By itself it stands for a count of give-ups, and with constants for the end of their rest.
Signature give_ups_key(const FragmentPlan& fragment) {
  return Signature().add(fragment.estimate.fingerprint);
}

bool is_resting(const FragmentPlan& fragment, ParamListInfo parameters) {
  const std::uint64_t key = with_constants(give_ups_key(fragment), fragment, parameters);
  return now_in_seconds() < recall_for_constants(key).value_or(0);
}

const char* passing_obstacle(const Candidate& best, ParamListInfo parameters, Intent intent) {
  if (!known_device()) return "the engine is starting";
  for (int i = 0; i < best.fragment_count(); ++i) {
    if (const char* reason = reason_to_avoid(best.fragment(i).estimate.fingerprint)) return reason;
    // A whole one declines as it runs.
    if ((!best.is_whole() || intent == Intent::to_explain) &&
        is_resting(best.fragment(i), parameters))
      return just_given_up;
  }
  return nullptr;
}

// Once the statement is repeated, and what it has saved would pay for them.
void load_awaited_columns(FragmentPlan fragment, Forecast forecast, ParamListInfo parameters) {
  if (fragment.awaited.empty()) return;
  fragment.columns = fragment.awaited;
  std::vector<RunInput> inputs = open_inputs(fragment, parameters);
  for (RunInput& input : inputs) {
    if (input.table != nullptr && input.columns.empty())
      call_postgres([&] { table_close(std::exchange(input.table, nullptr), NoLock); });
  }
  forecast.predicted.reading_ms = 0;
  add_reading(forecast, fragment, inputs);
  const double budget_ms = forecast.predicted.native_ms * forecast.record.experience.runs;
  if (forecast.predicted.reading_lasts && forecast.predicted.reading_ms < budget_ms)
    start_loading(inputs, {fragment.estimate.key, budget_ms});
  call_postgres([&] { close_inputs(inputs); });
}

// Otherwise its role could have columns cached that it may not read, and learn their sizes.
bool is_permitted(const Candidate& best) {
  return call_postgres([&] {
    for (int i = 0; i < best.fragment_count(); ++i) {
      if (!may_call_functions(best.fragment(i))) return false;
    }
    return may_use_tables(*best.statement);
  });
}

// `inputs` are those of all its fragments in turn.
void prepare_cache(const Candidate& best, std::span<const RunInput> inputs,
                   const cost::Choice& choice, const Forecast& forecast, ParamListInfo parameters) {
  bool awaits_columns = false;
  for (int i = 0; i < best.fragment_count() && !choice.is_native(); ++i)
    awaits_columns = awaits_columns || !best.fragment(i).awaited.empty();
  if (!(choice.invests || lacks_columns(choice) || awaits_columns) || !is_permitted(best)) return;
  if (choice.invests)
    start_loading(inputs, {best.fragment(0).estimate.key, choice.loading_budget_ms});
  for (int i = 0; i < best.fragment_count(); ++i) {
    const FragmentPlan fragment = best.fragment(i);
    if (lacks_columns(choice)) note_demand(fragment, inputs.first(fragment.inputs.size()));
    if (awaits_columns) load_awaited_columns(fragment, forecast, parameters);
    inputs = inputs.subspan(fragment.inputs.size());
  }
}

struct Weighing {
  cost::Choice choice;
  NativeNote note;  // If that is the native plan.
};

Weighing weigh(const Candidate& best, Forecast& forecast, ParamListInfo parameters, Intent intent) {
  if (const char* obstacle = passing_obstacle(best, parameters, intent))
    return {{.reason = obstacle}, {NativeCause::other, obstacle}};
  std::vector<RunInput> all_inputs;
  for (int i = 0; i < best.fragment_count(); ++i) {
    const std::vector<RunInput> inputs = open_inputs(best.fragment(i), parameters);
    add_reading(forecast, best.fragment(i), inputs);
    all_inputs.insert(all_inputs.end(), inputs.begin(), inputs.end());
  }
  cost::Choice choice = forecast.choice();
  // No native plan could take over from a part of a statement.
  if (choice.is_trial && !best.is_whole() &&
      std::min(forecast.predicted.device_ms, forecast.predicted.host_ms) >
          forecast.predicted.native_ms) {
    choice = {.reason = cost::native_is_cheaper};
  }
  const NativeNote note = choice.is_native() ? note_on(choice, all_inputs) : NativeNote();
  if (intent == Intent::to_run) prepare_cache(best, all_inputs, choice, forecast, parameters);
  call_postgres([&] { close_inputs(all_inputs); });
  return {choice, note};
}

void remember_device_plan(StatementKey key, const Candidate& best) {
  const double on_gpu = best.statement == nullptr ? 0
                                                  : gpu_ms(best.fragment(0).estimate,
                                                           best.fragment(0).estimate.device_work);
  const LockedRecord record(key);
  record->gpu_ms = static_cast<float>(on_gpu);
  record->modelled_device_ms = static_cast<float>(best.device_ms);
  record->host_factor = static_cast<float>(best.host_factor);
}

ChosenPlan natively(const NativePlan& native, const NativeNote& note,
                    const cost::PredictedTimes& predicted = {}) {
  depend_on_record(native.statement, native.estimate.key, Verdict::weighed);
  return {native.statement, pstrdup(note.text.data()), note.cause, predicted};
}

ChosenPlan natively_as_before(const NativePlan& native, const Forecast& known) {
  ChosenPlan chosen = natively(native, known.record.native_note, known.predicted);
  chosen.is_recalled = true;
  return chosen;
}

ChosenPlan natively_as_settled(const NativePlan& native, const Forecast& known) {
  if (std::isinf(known.record.modelled_device_ms)) return natively_as_before(native, known);
  const NativeNote& last = known.record.native_note;
  return natively(native,
                  last.cause == NativeCause::cost
                      ? last
                      : NativeNote(NativeCause::cost, cost::native_is_cheaper),
                  known.predicted);
}

ChosenPlan offloaded(const Candidate& best, const cost::Choice& choice, Intent intent) {
  ChosenPlan chosen{
      .statement = best.statement, .is_whole = best.is_whole(), .hedge_ms = choice.hedge.full_ms};
  const Estimate estimate = best.fragment(0).estimate;
  // A whole one chooses anew as it runs.
  if (!chosen.is_whole) {
    depend_on_record(best.statement, estimate.key, Verdict::weighed);
    chosen.reason = best.refusal != nullptr ? best.refusal
                    : estimate.is_mixed     ? steps_are_cheaper
                                            : step_has_no_form;
  } else if (chosen.hedge_ms != 0 && intent == Intent::to_explain) {
    chosen.reason = "its native plan runs first, in case it ends early";
  }
  return chosen;
}

}  // namespace

const char* set_only_explained(const char* text) { return std::exchange(only_explained, text); }

Intent intent_of(const char* text) {
  return text != nullptr && text == only_explained ? Intent::to_explain : Intent::to_run;
}

bool is_outdated(const PlannedStmt& native, const Forecast& known) {
  if (known.predicted.native_ms < least_native_ms) return is_marked(native, Verdict::weighed);
  return known.record.backoff.is_due() && !IsolationIsSerializable() && !is_settled(known);
}

ChosenPlan decide_on_plan(const NativePlan& native, DevicePlanner planner, Intent intent) {
  const StatementKey key = native.estimate.key;
  const Forecast known = forecast_of(key, native.estimate.native_ms);
  if (known.predicted.native_ms < least_native_ms) {
    depend_on_record(native.statement, key);
    return {.statement = native.statement, .reason = expected_to_be_short, .is_short = true};
  }
  if (is_settled(known)) return natively_as_settled(native, known);
  if (const char* objection = planner.objection(native)) return {native.statement, objection};
  if (IsolationIsSerializable()) return natively(native, {NativeCause::other, is_serializable});
  if (!known.record.backoff.is_due()) return natively_as_before(native, known);

  // With the native planning, which a prepared statement repeats just for this.
  const auto in_vain = [&](const NativeNote& note, const cost::PredictedTimes& predicted) {
    LockedRecord(key)->native_note = note;
    if (intent == Intent::to_run)
      LockedRecord(key)->backoff.note_planning((now_in_seconds() - native.planned_since) * 1000);
    return natively(native, note, predicted);
  };
  const Candidate best = best_candidate(native, planner, known);
  if (known.record.experience.device.runs == 0) remember_device_plan(key, best);
  if (best.statement == nullptr) return in_vain({NativeCause::other, best.refusal}, {});
  Forecast forecast = forecast_of(best.fragment(0).estimate);
  expect_demand(forecast.predicted, best.fragment(0),
                client_may_stop(native, best, known.record.experience));
  auto [choice, note] = called_by_postgres(
      [&] { return weigh(best, forecast, native.untouched.parameters, intent); });
  if (!choice.is_native()) {
    // Should its times turn against it, it is settled without another planning.
    if (best.refusal != nullptr) LockedRecord(key)->native_note = {NativeCause::cost, best.refusal};
    return offloaded(best, choice, intent);
  }
  if (intent == Intent::to_run) count_trial(key, choice);
  if (choice.is_trial) return natively(native, note, forecast.predicted);
  // What keeps a part native says more than that the rest does not pay. gpu.why_not gives both.
  if (best.refusal != nullptr && note.cause == NativeCause::cost) note = {note.cause, best.refusal};
  return in_vain(note, forecast.predicted);
}

RunDecision::RunDecision(const FragmentPlan& fragment, std::span<const RunInput> inputs,
                         ParamListInfo parameters, std::uint64_t rows_wanted)
    : fragment_(fragment),
      estimate_(fragment.estimate),
      inputs_(inputs),
      parameters_(parameters),
      forecast_(forecast_of(estimate_)),
      hedged_rows_(forecast_.record.experience.is_read_to_the_end() ? 0 : rows_wanted),
      give_ups_(recall_for_constants(give_ups_key(fragment).value())) {
  expect_demand(forecast_.predicted, fragment, hedged_rows_ != 0);
  decide(may_use_host() && reason_to_avoid(fingerprint(cost::Place::host)) == nullptr);
}

std::uint64_t RunDecision::fingerprint(cost::Place place) const {
  return estimate_.fingerprint + (place == cost::Place::host ? 1 : 0);
}

void RunDecision::decide(bool may_try_host) {
  if (!may_try_host) forecast_.predicted.host_ms = INFINITY;
  choice_ = weigh();
  if (may_try_host && host_setting() == Offload::always && !choice_.is_native()) {
    choice_.place = cost::Place::host;
  }
  assert(choice_.is_native() == (choice_.reason != nullptr));
  // A run that is cut off takes its compiler with it, and the next would start again.
  if (compile_setting() == protocol::Compile::always) choice_.deadline_ms = 0;
  samples_filters_ = !choice_.is_native() && !choice_.is_trial && should_sample();
}

// Part of a statement does not decline, and its deadline is loose: its fallback is no plan that
// PostgreSQL would choose.
cost::Choice RunDecision::weigh() {
  if (offload_setting() == Offload::off) return {.reason = "pg_gpu.offload is off"};
  if (offload_setting() == Offload::always) return {.place = cost::Place::device};
  cost::PredictedTimes& times = forecast_.predicted;
  times.reading_ms = 0;
  add_reading(forecast_, fragment_, inputs_);
  if (!fragment_.is_whole()) {
    const bool on_host = favours_host(forecast_.record.experience, times);
    return {.place = on_host ? cost::Place::host : cost::Place::device,
            .deadline_ms = cost::loosest_deadline(
                std::max(times.native_ms, times.device_ms + times.queue_ms))};
  }
  if (const char* reason = reason_to_avoid(estimate_.fingerprint)) return {.reason = reason};
  if (give_ups_ && is_resting(fragment_, parameters_)) return {.reason = just_given_up};
  const cost::Choice choice = forecast_.choice();
  if (choice.invests && call_postgres([&] { return may_call_functions(fragment_); }))
    start_loading(inputs_, {estimate_.key, choice.loading_budget_ms});
  return choice;
}

// Filters are sampled once, when that costs little beside all the statement's runs.
bool RunDecision::should_sample() const {
  const StatementRecord& record = forecast_.record;
  constexpr double sampling_ms = 2;
  return offload_setting() == Offload::by_cost && !record.has_sampled && !estimate_.hides_rows &&
         estimate_.device_work[cost::Term::join_calls] != 0 && !models_are_frozen() &&
         cost::trial_budget * (record.device_total_ms + forecast_.predicted.device_ms) >=
             sampling_ms;
}

int RunDecision::patience_for_engine_ms() const {
  const double gain_ms = forecast_.predicted.native_ms - forecast_.predicted.device_ms;
  const double worth_ms = offload_setting() == Offload::always ? INFINITY : gain_ms / 4;
  return static_cast<int>(std::clamp(worth_ms, 0.0, max_patience_ms));
}

bool RunDecision::outlasts_engine() const {
  return forecast_.predicted.native_ms >= dear_native_ms && engine_expected();
}

double RunDecision::recursion_ms() const {
  return recursion_budget_ms(forecast_.predicted.native_ms);
}

bool RunDecision::turn_to_gpu(const DeviceFailure& error) {
  if (choice_.place != cost::Place::host || error.engine_lost) return false;
  const FailureKind kind = error.failure.kind;
  if (kind != FailureKind::out_of_memory && kind != FailureKind::internal) return false;
  remember_failure(fingerprint(cost::Place::host));
  decide(false);
  return true;
}

// That says little of other constants, until many have fared alike. Even the same ones rest only
// until the loss is small beside the time that has passed, since a subquery's value may change.
void RunDecision::note_give_up(double lost_ms) const {
  constexpr double rest_for_a_loss = 100;
  constexpr double shortest_rest_seconds = 1;
  constexpr double tolerated_give_ups = 8;
  const std::uint64_t key = with_constants(give_ups_key(fragment_), fragment_, parameters_);
  const bool is_new = !recall_for_constants(key);
  const double rest_seconds = std::max(rest_for_a_loss * lost_ms / 1000, shortest_rest_seconds);
  remember_for_constants(key, now_in_seconds() + rest_seconds);
  const double give_ups = give_ups_.value_or(0) + (is_new ? 1 : 0);
  remember_for_constants(give_ups_key(fragment_).value(), give_ups);
  if (give_ups > tolerated_give_ups) remember_failure(estimate_.fingerprint);
}

std::optional<RunDecision::Hedge> RunDecision::hedge() const {
  if (choice_.hedge.full_ms == 0) return std::nullopt;
  const std::uint64_t key =
      with_constants(Signature().add(estimate_.key).add(hedged_rows_), fragment_, parameters_);
  const double length_ms = choice_.hedge.after(recall_for_constants(key).value_or(0));
  return length_ms != 0 ? std::optional(Hedge{length_ms, hedged_rows_, key}) : std::nullopt;
}

void RunDecision::note_hedge(const Hedge& hedge, bool has_won, double spent_ms) const {
  if (models_are_frozen()) return;
  const double lost_ms = recall_for_constants(hedge.key).value_or(0);
  if (has_won ? lost_ms != 0 : lost_ms < hedge.milliseconds)
    remember_for_constants(hedge.key, has_won ? 0 : hedge.milliseconds);
  const bool has_overrun =
      !has_won && spent_ms > hedge.milliseconds + forecast_.predicted.device_ms;
  LockedRecord(estimate_.key)->experience.count_hedge(has_won, has_overrun);
}

NativeNote RunDecision::note_native() const {
  count_trial(estimate_.key, choice_);
  if (lacks_columns(choice_)) note_demand(fragment_, inputs_);
  return note_on(choice_, inputs_);
}

void RunDecision::note_success(cost::Place place) const {
  note_demand(fragment_, inputs_);
  if (samples_filters_) LockedRecord(estimate_.key)->has_sampled = true;
  remember_success(fingerprint(place));
  if (give_ups_ > 0) remember_for_constants(give_ups_key(fragment_).value(), 0);
  count_trial(estimate_.key, choice_);
}

const char* RunDecision::note_failure(const DeviceFailure& error, double lost_ms,
                                      RunTotals& totals) const {
  const cost::PredictedTimes& times = forecast_.predicted;
  const FailureKind kind = error.failure.kind;
  // The engine gives up by itself where it foresees that the native plan is quicker.
  const bool is_late =
      kind == FailureKind::too_slow && error.failure.reason == missed_deadline().failure.reason;
  totals.lost_ms += lost_ms;
  // A run that also had to load says nothing of a warm one.
  totals.is_cut_off = is_late && times.reading_ms < times.device_ms;
  if (is_late && !totals.is_cut_off) {
    LockedRecord(estimate_.key)
        ->experience.count_slow_reading(times.reading_ms, std::max(lost_ms, times.native_ms));
    discard_plans_of(estimate_.key);
  }
  count_trial(estimate_.key, choice_);
  if (is_late) {
    count(Counter::missed_deadlines);
    totals.native_cause = totals.is_cut_off ? NativeCause::cost : NativeCause::cold;
    note_demand(fragment_, inputs_);
    if (!fragment_.is_whole()) remember_failure(estimate_.fingerprint);
    return error.failure.reason.c_str();
  }
  if (kind == FailureKind::long_recursion && offload_setting() == Offload::by_cost) {
    note_long_recursion(estimate_.key, times.native_ms);
    discard_plans_of(estimate_.key);
  }
  if (kind == FailureKind::too_slow) {
    note_give_up(lost_ms);
  } else if (!error.engine_lost) {
    remember_failure(estimate_.fingerprint);
  }
  return nullptr;
}

}  // namespace pg_gpu::postgres
