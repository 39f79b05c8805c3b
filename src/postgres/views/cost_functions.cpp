// gpu.cost_model, and the functions that change the models.

#include <algorithm>
#include <cmath>
#include <string_view>

#include "postgres/common/guard.h"
#include "postgres/common/result_rows.h"
#include "postgres/common/role.h"
#include "postgres/costs/models.h"
#include "postgres/costs/records.h"
#include "postgres/engine_client/engine_state.h"
#include "postgres/policy/calibration.h"

extern "C" {
#include "utils/plancache.h"

PG_FUNCTION_INFO_V1(pg_gpu_read_costs);
PG_FUNCTION_INFO_V1(pg_gpu_calibrate);
PG_FUNCTION_INFO_V1(pg_gpu_freeze_costs);
PG_FUNCTION_INFO_V1(pg_gpu_reset_costs);
PG_FUNCTION_INFO_V1(pg_gpu_set_cost);
}

namespace pg_gpu::postgres {
namespace {

// Before the names of the models of the CPU co-processor.
constexpr std::string_view host_prefix = "host_";

bool has_coprocessor() {
  return called_by_postgres([] {
    const std::optional<protocol::DeviceStatus> device = known_device();
    return device && device->has_coprocessor;
  });
}

bool has_term(cost::Place place, const cost::TermDefinition& term) {
  return place != cost::Place::host || term.subject == cost::Subject::device_run ||
         term.subject == cost::Subject::compile;
}

void list_weights(const ResultRows& rows, cost::Place place) {
  const cost::Model model = learned_model(place);
  const Recollection present = recall(0);
  for (std::size_t i = 0; i < cost::term_count; ++i) {
    const cost::TermDefinition& term = cost::terms[i];
    if (!has_term(place, term)) continue;
    const auto [samples, error] = called_by_postgres(
        [&] { return LockedLearners(place)->of(acting_role()).record_of(term.model); });
    const double slowdown = term.subject == cost::Subject::native_run
                                ? present.slowdown(cost::Place::native)
                            : term.subject == cost::Subject::device_run ? present.slowdown(place)
                                                                        : 1;
    const std::string_view prefix = place == cost::Place::host ? host_prefix : "";
    const char* name = psprintf("%.*s%.*s", static_cast<int>(prefix.size()), prefix.data(),
                                static_cast<int>(term.model.size()), term.model.data());
    rows.add(name, term.feature.data(), model.nanoseconds[i], samples, error, slowdown,
             models_are_frozen());
  }
}

}  // namespace

extern "C" Datum pg_gpu_read_costs(PG_FUNCTION_ARGS) {
  const ResultRows rows = ResultRows::start(fcinfo);
  list_weights(rows, cost::Place::device);
  if (has_coprocessor()) list_weights(rows, cost::Place::host);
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
  for (const cost::Place place : learning_places) {
    const LockedLearners learners(place);
    learners->is_frozen = PG_GETARG_BOOL(0);
    learners.changed();
  }
  return 0;
}

extern "C" Datum pg_gpu_reset_costs(FunctionCallInfo /*call*/) {
  for (const cost::Place place : learning_places) {
    called_by_postgres([&] { LockedLearners(place).reset(); });
  }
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
  const bool is_hosts = std::string_view(model).starts_with(host_prefix) && has_coprocessor();
  const cost::Place place = is_hosts ? cost::Place::host : cost::Place::device;
  const auto* found = std::ranges::find_if(cost::terms, [&](const cost::TermDefinition& term) {
    return term.model == model + (is_hosts ? host_prefix.size() : 0) && term.feature == feature &&
           has_term(place, term);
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
  const LockedLearners learners(place);
  learners->set(static_cast<cost::Term>(found - cost::terms.begin()), nanoseconds);
  learners.changed();
  return 0;
}

}  // namespace pg_gpu::postgres
