#include "postgres/policy/accounting.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "postgres/costs/models.h"
#include "postgres/engine_client/engine_state.h"
#include "postgres/monitoring/counters.h"
#include "postgres/monitoring/workload.h"
#include "postgres/policy/decision.h"
#include "postgres/policy/forecast.h"
#include "postgres/policy/native_reason.h"
#include "postgres/policy/replanning.h"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_class_d.h"
#include "miscadmin.h"
}

namespace pg_gpu::postgres {
namespace {

// The current role will see it, so there is none where another role may have written it: as when
// that refreshes this one's view, or has this one's function move through its cursor.
std::string_view text_of(const QueryDesc& query) {
  constexpr std::size_t most_bytes = 1 << 16;
  if (query.sourceText == nullptr || InLocalUserIdChange() || InSecurityRestrictedOperation())
    return {};
  const std::string_view all(query.sourceText, strnlen(query.sourceText, most_bytes));
  const PlannedStmt& statement = *query.plannedstmt;
  if (statement.stmt_location >= 0 && statement.stmt_len > 0 && statement.canSetTag)
    return all.substr(std::min<std::size_t>(statement.stmt_location, all.size()),
                      statement.stmt_len);
  // The last statement of a string has no length, but neither has one within another.
  const std::string_view rest =
      all.substr(std::clamp<int>(statement.stmt_location, 0, static_cast<int>(all.size())));
  const bool is_alone =
      rest.find_first_not_of("; \t\r\n", rest.find(';')) == std::string_view::npos;
  return is_alone ? rest : std::string_view();
}

bool lacks_gpu() {
  const auto device = known_device();
  return device && device->kind == "host";
}

bool has_users_relation(const PlannedStmt& statement) {
  for (const RangeTblEntry* entry : ListOf<RangeTblEntry>(statement.rtable)) {
    if (entry->relid >= FirstNormalObjectId && entry->relkind != RELKIND_VIEW) return true;
  }
  return false;
}

// Null for a statement that was never a candidate.
const char* reason_for_native_plan(const PlannedStmt& statement, StatementKey key) {
  if (const char* reason = native_reason_of(statement)) return reason;
  return depends_on_record(statement, key) || is_marked(statement, Verdict::known_short)
             ? expected_to_be_short
             : nullptr;
}

void account_for_native(const QueryDesc& query, StatementKey key, const char* reason,
                        StatementTimes times, bool writes) {
  if (reason == nullptr || times.ms < least_native_ms || !has_users_relation(*query.plannedstmt))
    return;
  const StatementRecord record = recall(key).record;
  if (std::strcmp(reason, cost::native_trial) == 0 && record.experience.device.runs != 0)
    times.lost_ms += std::max(times.ms - record.experience.device.milliseconds, 0.0);
  if (record.gpu_ms != 0 && !writes && lacks_gpu())
    times.gpu_saving_ms = std::max(times.ms - record.gpu_ms, 0.0);
  count(Counter::native_runs);
  add_to_workload(key, text_of(query), false, reason, times);
}

StatementTimes times_on_device(const FragmentRuns& fragments, const Execution& execution) {
  const Estimate& estimate = fragments.fragment->estimate;
  StatementTimes times{execution.time.busy_ms(), fragments.totals->hedge_ms};
  // No model knows what writing takes.
  const double reading_ms = execution.writes ? fragments.device_ms : times.ms;
  const Forecast known = forecast_of(estimate);
  if (known.record.experience.native.runs != 0) {
    times.measured_saving_ms = known.predicted.native_ms - times.ms;
  } else {
    times.estimated_saving_ms = known.predicted.native_ms - reading_ms;
  }
  if (!lacks_gpu()) return times;
  // Work that the host's model has missed, a GPU's misses too.
  const cost::Work work = with_result(estimate, static_cast<double>(execution.rows));
  const double warm_ms = reading_ms - fragments.preparing_ms - times.lost_ms;
  const double surprise = warm_ms / (learned_model().milliseconds(work) + estimate.native_parts_ms);
  times.gpu_saving_ms = std::max(warm_ms - gpu_ms(estimate, work) * std::max(surprise, 1.0), 0.0);
  return times;
}

}  // namespace

double gpu_ms(const Estimate& estimate, cost::Work work) {
  static const cost::Model shipped = cost::Model::prior(cost::DeviceKind::cuda, 1);
  work[cost::Term::uploaded_bytes] = work[cost::Term::spilled_bytes] = 0;
  return shipped.milliseconds(work) + estimate.native_parts_ms;
}

void account_for(const QueryDesc& query, const FragmentRuns& fragments,
                 const Execution& execution) {
  const double ms = execution.time.busy_ms();
  if (fragments.fragment == nullptr) {
    const StatementKey key = execution.native.value().key;
    account_for_native(query, key, reason_for_native_plan(*query.plannedstmt, key), {ms},
                       execution.writes);
  } else if (!fragments.all_on_device) {
    account_for_native(query, fragments.fragment->estimate.key, fragments.native_reason,
                       {ms, fragments.lost_ms}, execution.writes);
  } else {
    const StatementKey key = fragments.fragment->estimate.key;
    add_to_workload(key, text_of(query), true,
                    fragments.fragment->is_whole() ? "" : recall(key).record.refusal.data(),
                    times_on_device(fragments, execution));
  }
}

}  // namespace pg_gpu::postgres
