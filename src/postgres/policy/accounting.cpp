#include "postgres/policy/accounting.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <string_view>

#include "postgres/costs/models.h"
#include "postgres/engine_client/engine_state.h"
#include "postgres/monitoring/counters.h"
#include "postgres/monitoring/statements.h"
#include "postgres/policy/decision.h"
#include "postgres/policy/forecast.h"
#include "postgres/policy/native_reason.h"
#include "postgres/policy/replanning.h"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_class_d.h"
#include "tcop/pquery.h"
}

namespace pg_gpu::postgres {
namespace {

// The client's statement, of which the query may be a part, as of an EXPLAIN. A declared cursor has
// only the part.
const PlannedStmt* statement_as_sent(const QueryDesc& query) {
  const bool is_known = ActivePortal != nullptr && ActivePortal->sourceText == query.sourceText &&
                        ActivePortal->stmts != NIL &&
                        (ActivePortal->cursorOptions & CURSOR_OPT_FAST_PLAN) == 0;
  return is_known ? nth<PlannedStmt>(ActivePortal->stmts, 0) : nullptr;
}

// None if it cannot be told from the other statements of its string, which may be another role's.
std::string_view text_of(const QueryDesc& query) {
  if (query.sourceText == nullptr) return {};
  const std::string_view all = query.sourceText;
  const PlannedStmt* sent = statement_as_sent(query);
  const PlannedStmt& statement = sent != nullptr ? *sent : *query.plannedstmt;
  const std::string_view rest =
      all.substr(std::min<std::size_t>(std::max(statement.stmt_location, 0), all.size()));
  if (statement.stmt_location >= 0 && statement.canSetTag) {
    if (statement.stmt_len > 0) return rest.substr(0, statement.stmt_len);
    // The last statement of a string has no length, but neither has one within another.
    if (sent != nullptr) return rest;
  }
  const bool is_alone =
      rest.find_first_not_of("; \t\r\n", rest.find(';')) == std::string_view::npos;
  return is_alone ? rest : std::string_view();
}

bool lacks_gpu() {
  const auto device = known_device();
  return device && device->kind == "host";
}

// Nothing for a statement that was never a candidate.
std::optional<NativeNote> reason_for_native_plan(const PlannedStmt& statement, StatementKey key) {
  if (const std::optional<NativeNote> note = native_reason_of(statement)) return note;
  if (depends_on_record(statement, key) || is_marked(statement, Verdict::known_short))
    return NativeNote(NativeCause::other, expected_to_be_short);
  return std::nullopt;
}

// A statement's first runs are cold however large the cache is.
bool could_be_warm(const StatementRecord& record) { return record.experience.runs >= 2; }

void account_for_native(const QueryDesc& query, StatementKey key, const NativeNote& note,
                        StatementTimes times, bool writes) {
  const Forecast known = forecast_of(key, times.ms);
  const auto gain_beside = [&](double ms) {
    return writes || !std::isnormal(ms) ? 0 : std::max(times.ms - ms, 0.0);
  };
  times.measured_native_ms = std::max(times.ms - times.lost_ms, 0.0);
  if (note.cause == NativeCause::trial) times.lost_ms += gain_beside(known.predicted.device_ms);
  if (note.cause == NativeCause::cold && could_be_warm(known.record))
    times.cache_saving_ms = gain_beside(known.predicted.device_ms);
  if (note.cause == NativeCause::cost && lacks_gpu())
    times.gpu_saving_ms = gain_beside(known.record.gpu_ms);
  count(Counter::native_runs);
  count_for_statement({key, *query.plannedstmt,
                       note.cause == NativeCause::trial ? Outcome::native_trial : Outcome::native,
                       note.text.data(), times, text_of(query)});
}

// The greatest predictions are mostly those of wrong row estimates, and one of them would outweigh
// all true savings. So a prediction counts only as far as the run itself makes it plausible.
double plausible_native_ms(const Estimate& estimate, double predicted_ms, double device_ms) {
  const double scan_ms = learned_model().milliseconds(
      {{cost::Term::native_scanned_rows, estimate.device_work[cost::Term::scan_rows]}});
  return std::min(predicted_ms, std::max(5 * scan_ms, 3 * device_ms));
}

// Work that the host's model has missed, a GPU's misses too.
double saving_on_gpu(const Estimate& estimate, double rows, double warm_ms) {
  const cost::Work work = with_result(estimate, rows);
  const double surprise = warm_ms / (learned_model().milliseconds(work) + estimate.native_parts_ms);
  return std::max(warm_ms - gpu_ms(estimate, work) * std::max(surprise, 1.0), 0.0);
}

StatementTimes times_on_device(const FragmentRuns& fragments, const Execution& execution) {
  const Estimate& estimate = fragments.fragment->estimate;
  const RunTotals& totals = *fragments.totals;
  StatementTimes times{execution.time.busy_ms(), totals.hedge_ms};
  // No model knows what writing takes.
  const double reading_ms = execution.writes ? fragments.device_ms : times.ms;
  const double warm_ms = std::max(reading_ms - fragments.preparing_ms - totals.hedge_ms, 0.0);
  const Forecast known = forecast_of(estimate);
  const cost::ObservedTime& native = known.record.experience.native;
  if (!has_native_time(known.record.experience)) {
    times.estimated_native_ms = plausible_native_ms(estimate, known.predicted.native_ms, warm_ms) +
                                std::max(times.ms - reading_ms, 0.0);
  } else {
    // A run that has lost its hedge is one of the slow ones, which the prediction is about.
    times.measured_native_ms =
        totals.hedge_ms != 0 ? known.predicted.native_ms : native.milliseconds;
    if (totals.is_trial)
      times.lost_ms = std::max(times.lost_ms, times.ms - times.measured_native_ms);
  }
  if (totals.pieces != 0) times.out_of_core_ms = warm_ms;
  if (could_be_warm(known.record) && std::ranges::any_of(totals.heap_pages, std::identity()))
    times.cache_saving_ms = std::min(fragments.preparing_ms, times.ms);
  if (lacks_gpu())
    times.gpu_saving_ms = saving_on_gpu(estimate, static_cast<double>(execution.rows), warm_ms);
  return times;
}

}  // namespace

bool has_users_relation(const PlannedStmt& statement) {
  for (const RangeTblEntry* entry : ListOf<RangeTblEntry>(statement.rtable)) {
    if (entry->relid >= FirstNormalObjectId && entry->relkind != RELKIND_VIEW) return true;
  }
  return false;
}

double gpu_ms(const Estimate& estimate, cost::Work work) {
  static const cost::Model shipped = cost::Model::prior(cost::DeviceKind::cuda, 1);
  work[cost::Term::uploaded_bytes] = work[cost::Term::spilled_bytes] = 0;
  return shipped.milliseconds(work) + estimate.native_parts_ms;
}

void account_for(const QueryDesc& query, const FragmentRuns& fragments,
                 const Execution& execution) {
  const PlannedStmt& statement = *query.plannedstmt;
  const double ms = execution.time.busy_ms();
  const bool is_costly = ms >= least_native_ms && has_users_relation(statement);
  if (fragments.fragment == nullptr) {
    if (!is_costly) return;
    const StatementKey key = execution.native.value().key;
    if (const std::optional<NativeNote> note = reason_for_native_plan(statement, key))
      account_for_native(query, key, *note, {ms}, execution.writes);
    return;
  }
  const StatementKey key = fragments.fragment->estimate.key;
  if (fragments.all_on_device) {
    const NativeNote note = native_reason_of(statement).value_or(NativeNote());
    count_for_statement(
        {key, statement,
         fragments.fragment->is_whole() ? Outcome::offloaded : Outcome::partly_offloaded,
         note.text.data(), times_on_device(fragments, execution), text_of(query)});
  } else if (is_costly) {
    account_for_native(query, key, {fragments.totals->native_cause, fragments.native_reason},
                       {ms, fragments.lost_ms + fragments.totals->hedge_ms}, execution.writes);
  }
}

}  // namespace pg_gpu::postgres
