// A native plan has no node of ours, and only PostgreSQL 18 has a hook after the plan. But EXPLAIN
// ends the executor while the statement's group of properties is still open.

#include "postgres/executor/explain_times.h"

#include <cmath>
#include <utility>

#include "postgres/common/settings.h"
#include "postgres/costs/native_work.h"
#include "postgres/executor/explain.h"
#include "postgres/executor/fragment_root.h"
#include "postgres/policy/accounting.h"
#include "postgres/policy/decision.h"
#include "postgres/policy/forecast.h"
#include "postgres/policy/native_reason.h"

extern "C" {
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif
#include "executor/executor.h"
#include "mb/pg_wchar.h"
#include "tcop/tcopprot.h"
}

namespace pg_gpu::postgres {
namespace {

struct Explaining {
  ExplainState* output = nullptr;
  const char* text = nullptr;
  const QueryDesc* query = nullptr;  // Once there are predictions.
  cost::PredictedTimes predicted = {};
};

Explaining explaining;
ExplainOneQuery_hook_type next_explain = nullptr;

#if PG_VERSION_NUM < 170000
void standard_ExplainOneQuery(Query* query, int options, IntoClause* into, ExplainState* output,
                              const char* text, ParamListInfo parameters,
                              QueryEnvironment* environment) {
  const BufferUsage buffers_before = pgBufferUsage;
  instr_time started;
  INSTR_TIME_SET_CURRENT(started);
  PlannedStmt* statement = pg_plan_query(query, text, options, parameters);
  instr_time taken;
  INSTR_TIME_SET_CURRENT(taken);
  INSTR_TIME_SUBTRACT(taken, started);
  BufferUsage buffers{};
  BufferUsageAccumDiff(&buffers, &pgBufferUsage, &buffers_before);
  ExplainOnePlan(statement, into, output, text, parameters, environment, &taken,
                 output->buffers ? &buffers : nullptr);
}
#endif

void on_explain(Query* query, int options, IntoClause* into, ExplainState* output, const char* text,
                ParamListInfo parameters, QueryEnvironment* environment) {
  const Explaining outer = std::exchange(explaining, {output, text});
  const char* outer_text = set_only_explained(output->analyze ? nullptr : text);
  PG_TRY();
  next_explain(query, options, into, output, text, parameters, environment);
  PG_FINALLY();
  explaining = outer;
  set_only_explained(outer_text);
  PG_END_TRY();
}

}  // namespace

void install_explained_times() {
  next_explain = ExplainOneQuery_hook != nullptr ? ExplainOneQuery_hook : standard_ExplainOneQuery;
  ExplainOneQuery_hook = on_explain;
}

void predict_if_explained(const QueryDesc& query) {
  if (explaining.output == nullptr || query.sourceText != explaining.text ||
      explaining.query != nullptr || !explaining.output->costs ||
      offload_setting() == Offload::off) {
    return;
  }
  if (const FragmentPlan* fragment = fragment_runs(query.planstate).fragment) {
    explaining.predicted = forecast_of(fragment->estimate).predicted;
  } else {
    const NativeWork native = native_work_of(*query.plannedstmt);
    explaining.predicted =
        forecast_of(native.key, modelled_ms(native.shape_key, cost::Place::native, native.work))
            .predicted;
  }
  explaining.query = &query;
}

void show_predicted_times(const QueryDesc& query) {
  if (&query != explaining.query) return;
  explaining.query = nullptr;
  const cost::PredictedTimes& times = explaining.predicted;
  const std::optional<NativeNote> note = native_reason_of(*query.plannedstmt);
  const bool is_wanted = times.native_ms >= least_native_ms || offload_setting() == Offload::always;
  if (note && is_wanted && has_users_relation(*query.plannedstmt)) {
    // A long one may have been cut in the middle of a character.
    const char* text = note->text.data();
    const int valid_bytes =
        pg_encoding_verifymbstr(GetDatabaseEncoding(), text, static_cast<int>(strlen(text)));
    ExplainPropertyText("Native Reason", pnstrdup(text, valid_bytes), explaining.output);
  }
  if (!std::isnormal(times.device_ms)) return;
  ExplainPropertyFloat("Predicted Native Time", "ms", times.native_ms, 3, explaining.output);
  ExplainPropertyFloat("Predicted Device Time", "ms", times.device_ms + times.queue_ms, 3,
                       explaining.output);
  if (std::isfinite(times.host_ms)) {
    ExplainPropertyFloat("Predicted Host Time", "ms", times.host_ms, 3, explaining.output);
  }
}

}  // namespace pg_gpu::postgres
