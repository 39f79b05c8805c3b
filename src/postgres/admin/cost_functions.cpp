// gpu.cost_model, and the functions that change the models.

#include <algorithm>
#include <cmath>

#include "postgres/common/guard.h"
#include "postgres/common/result_rows.h"
#include "postgres/costs/calibration.h"
#include "postgres/costs/models.h"
#include "postgres/costs/records.h"
#include "postgres/link/connection.h"

extern "C" {
#include "utils/plancache.h"

PG_FUNCTION_INFO_V1(pg_gpu_read_costs);
PG_FUNCTION_INFO_V1(pg_gpu_calibrate);
PG_FUNCTION_INFO_V1(pg_gpu_freeze_costs);
PG_FUNCTION_INFO_V1(pg_gpu_reset_costs);
PG_FUNCTION_INFO_V1(pg_gpu_set_cost);
}

namespace pg_gpu::postgres {

extern "C" Datum pg_gpu_read_costs(PG_FUNCTION_ARGS) {
  const ResultRows rows = ResultRows::start(fcinfo);
  const cost::Model model = learned_model();
  const Recollection present = recall(0);
  for (std::size_t i = 0; i < cost::term_count; ++i) {
    const cost::TermDefinition& term = cost::terms[i];
    const auto [samples, error] =
        called_by_postgres([&] { return LockedLearner()->record_of(term.model); });
    const double slowdown = term.subject == cost::Subject::native_run   ? present.native_slowdown
                            : term.subject == cost::Subject::device_run ? present.device_slowdown
                                                                        : 1;
    rows.add(term.model.data(), term.feature.data(), model.nanoseconds[i], samples, error, slowdown,
             models_are_frozen());
  }
  return 0;
}

extern "C" Datum pg_gpu_calibrate(FunctionCallInfo /*call*/) {
  if (models_are_frozen()) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("the cost models are frozen"),
            errhint("Call gpu.freeze_costs(false), and see that pg_gpu.learn is on."));
  }
  return Int32GetDatum(called_by_postgres(calibrate));
}

extern "C" Datum pg_gpu_freeze_costs(PG_FUNCTION_ARGS) {
  const LockedLearner learner;
  learner->is_frozen = PG_GETARG_BOOL(0);
  learner.changed();
  return 0;
}

extern "C" Datum pg_gpu_reset_costs(FunctionCallInfo /*call*/) {
  called_by_postgres([] { LockedLearner().reset(); });
  forget_records();
  ResetPlanCache();
  return 0;
}

extern "C" Datum pg_gpu_set_cost(PG_FUNCTION_ARGS) {
  constexpr double least_nanoseconds = 1e-9;
  constexpr double most_nanoseconds = 1e15;
  const char* model = text_to_cstring(PG_GETARG_TEXT_PP(0));
  const char* feature = text_to_cstring(PG_GETARG_TEXT_PP(1));
  const double nanoseconds = PG_GETARG_FLOAT8(2);
  const auto* found = std::ranges::find_if(cost::terms, [&](const cost::TermDefinition& term) {
    return term.model == model && term.feature == feature;
  });
  if (found == cost::terms.end()) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("there is no cost model \"%s\" with a feature \"%s\"", model, feature),
            errhint("gpu.cost_model lists them."));
  }
  if (std::isnan(nanoseconds) || nanoseconds < least_nanoseconds ||
      nanoseconds > most_nanoseconds) {
    ereport(
        ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
        errmsg("a cost must be from %g to %g nanoseconds", least_nanoseconds, most_nanoseconds));
  }
  const LockedLearner learner;
  learner->set(static_cast<cost::Term>(found - cost::terms.begin()), nanoseconds);
  learner.changed();
  return 0;
}

}  // namespace pg_gpu::postgres
