#pragma once

// Where a statement runs is decided here, and nowhere else. The planner asks first. The executor
// asks again at each execution, since a prepared plan outlives the answer.

#include <optional>
#include <span>

#include "postgres/common/device_failure.h"
#include "postgres/plan_nodes/plans.h"
#include "postgres/policy/forecast.h"
#include "postgres/policy/run_totals.h"

namespace pg_gpu::postgres {

// The planner's services. They take time, so the decision calls them only if it has to.
struct DevicePlanner {
  const char* (*objection)(const NativePlan& native);  // Null if there is none.
  OffloadedStatement (*offload)(const NativePlan& native, Extent extent);
};

struct ChosenPlan {
  PlannedStmt* statement;
  const char* reason = nullptr;  // Why it is the native one, or why a part of it is native.
  NativeCause cause = NativeCause::other;
  cost::PredictedTimes predicted = {};
  bool is_short = false;     // It was not even weighed.
  bool is_recalled = false;  // The reason is that of an earlier planning.
  bool is_whole = false;     // Of an offloaded one.
  double hedge_ms = 0;       // For how long its native plan runs first, at most.
};

enum class Intent : std::uint8_t { to_run, to_explain };

// Names, by the address of its text, the statement that EXPLAIN plans and will not run, or none.
// Returns the one before. Its planning must not use up a trial that the next run is to make.
const char* set_only_explained(const char* text);
Intent intent_of(const char* text);

// Under `auto`. If the plan is to run, this may have columns cached in the background. Raises
// errors.
ChosenPlan decide_on_plan(const NativePlan& native, DevicePlanner planner, Intent intent);

// Below this, a device planning and a request to the engine would eat most of the gain.
inline constexpr double least_native_ms = 2;
inline constexpr const char* is_serializable = "the transaction is SERIALIZABLE";
inline constexpr const char* expected_to_be_short =
    "its native plan is cheaper, since its reading is expected to take under 2 ms";
inline constexpr const char* steps_are_cheaper =
    "some of its steps are cheaper natively; EXPLAIN shows which";
inline constexpr const char* step_has_no_form =
    "a device cannot run one of its steps; under pg_gpu.offload = always, EXPLAIN shows it as the "
    "lowest node whose name lacks Gpu";

// After a run of a native plan: whether to plan the statement anew, if it is a prepared one.
bool is_outdated(const PlannedStmt& native, const Forecast& known);

// For one execution of a fragment. Exactly one of the last three `note` functions should follow.
// All of it throws PostgresError.
class RunDecision {
 public:
  // `rows_wanted` is 0 unless the client has asked for only so many, for now.
  RunDecision(const FragmentPlan& fragment, std::span<const RunInput> inputs,
              ParamListInfo parameters, std::uint64_t rows_wanted);

  const cost::Choice& choice() const { return choice_; }
  // The CPU co-processor has a history of its own.
  std::uint64_t fingerprint(cost::Place place) const;
  // The native plan's head start, if it is to have one.
  struct Hedge {
    double milliseconds;
    std::uint64_t rows;  // That it must yield by then; 0 for all.
    std::uint64_t key;   // Of the statement with this run's constants.
  };
  std::optional<Hedge> hedge() const;
  bool samples_filters() const { return samples_filters_; }
  // How long to wait for an engine that is starting, and whether to try again if it is lost.
  int patience_for_engine_ms() const;
  bool outlasts_engine() const;
  double recursion_ms() const;  // As in protocol::Run.

  // After a failure on the host that the GPU may not have: decides anew without the host, and
  // returns true.
  bool turn_to_gpu(const DeviceFailure& error);

  void note_hedge(const Hedge& hedge, bool has_won, double spent_ms) const;

  // Returns why it runs natively.
  NativeNote note_native() const;
  void note_success(cost::Place place) const;
  // Returns why the native plan runs if that is by choice, and null for a fallback.
  const char* note_failure(const DeviceFailure& error, double lost_ms, RunTotals& totals) const;

 private:
  void decide(bool may_try_host);
  cost::Choice weigh();
  bool should_sample() const;
  void note_give_up(double lost_ms) const;

  const FragmentPlan& fragment_;
  const Estimate& estimate_;
  std::span<const RunInput> inputs_;
  ParamListInfo parameters_;
  Forecast forecast_;
  std::uint64_t hedged_rows_;
  // How many different constants the engine has given up on since a success; nothing if it never
  // has.
  std::optional<double> give_ups_;
  cost::Choice choice_;
  bool samples_filters_ = false;
};

}  // namespace pg_gpu::postgres
