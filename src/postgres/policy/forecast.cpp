#include "postgres/policy/forecast.h"

#include <algorithm>
#include <array>

#include "cost/work.h"
#include "machine/resources.h"
#include "postgres/cache/load/parallel_load.h"
#include "postgres/cache/load/segment_span.h"
#include "postgres/cache/load/supply.h"
#include "postgres/common/guard.h"
#include "postgres/common/settings.h"
#include "postgres/costs/models.h"
#include "postgres/engine_client/engine_state.h"
#include "postgres/monitoring/activity.h"
#include "postgres/types/pgvector.h"

namespace pg_gpu::postgres {
namespace {

constexpr std::array result_terms{cost::Term::hand_back_rows, cost::Term::hand_back_values,
                                  cost::Term::returned_values};

// Much of a run is not on the GPU, so sixteen at once take about four times as long each. The host
// device's cores are the native plan's too.
double queueing_factor() {
  const int others = running_fragments();
  if (others == 0) return 0;
  const auto device = known_device();
  return device && device->kind == "cuda" ? 0.2 * others : 0;
}

Forecast from_memory(const Recollection& memory, double native_ms, double device_ms,
                     double host_factor) {
  const cost::Experience& experience = memory.record.experience;
  if (experience.native.runs != 0) native_ms = experience.native_ms();
  if (experience.device.runs != 0) device_ms = experience.device.milliseconds;
  const double host_ms = host_factor == 0            ? INFINITY
                         : experience.host.runs != 0 ? experience.host.milliseconds
                                                     : device_ms * host_factor;
  device_ms *= memory.slowdown(cost::Place::device);
  const double queueing = queueing_factor();
  return {memory.record,
          {.native_ms = native_ms * memory.slowdown(cost::Place::native),
           .device_ms = device_ms,
           .queue_ms = queueing == 0 ? 0 : device_ms * queueing,
           .host_ms = host_ms * memory.slowdown(cost::Place::host)},
          host_factor};
}

// A derived column that a statement first wants in a later run has a constant that changes, like
// the word of a search. It is taken to be worth keeping only once it is wanted again.
bool has_passing_derivation(StatementKey key, std::uint32_t runs, const RunInput& input) {
  bool has_any = false;
  for (const protocol::ColumnKey& column : input.columns) {
    if (!column.marks_errors) continue;
    const std::uint64_t of_column = key + std::hash<std::string>{}(column.derivation);
    const std::optional<double> first_run = recall_for_constants(of_column);
    if (!first_run) remember_for_constants(of_column, runs);
    has_any = has_any || (runs != 0 && first_run.value_or(runs) == runs);
  }
  return has_any;
}

}  // namespace

bool may_use_host() {
  if (host_setting() == Offload::off) return false;
  const auto device = known_device();
  return device && device->has_coprocessor;
}

// A correction is kept as a multiple of the shipped model, which stands still. One of the learned
// model would count a second time whatever that has learned since.
double modelled_ms(StatementKey shape_key, cost::Place place, const cost::Work& work) {
  // More than that is one statement's bad estimate.
  constexpr double greatest = 8;
  const double learned_ms = learned_model().milliseconds(work);
  const std::optional<double> factor = recall_correction(shape_key + static_cast<int>(place));
  if (!factor || learned_ms == 0) return learned_ms;
  const double by_shape_ms = *factor * shipped_model().milliseconds(work);
  return learned_ms * std::clamp(std::sqrt(by_shape_ms / learned_ms), 1 / greatest, greatest);
}

void note_error(StatementKey shape_key, cost::Place place, const cost::Sample& sample) {
  const double factor = sample.milliseconds / shipped_model().milliseconds(sample.work);
  if (std::isnormal(factor)) remember_correction(shape_key + static_cast<int>(place), factor);
}

cost::Work with_result(const Estimate& estimate, double rows) {
  cost::Work work = estimate.device_work;
  if (estimate.native_parts_ms != 0 || work[cost::Term::hand_back_calls] != 1) return work;
  const double factor = rows / std::max(work[cost::Term::hand_back_rows], 1.0);
  for (const cost::Term term : result_terms) work[term] *= factor;
  return work;
}

Forecast forecast_of(StatementKey key, double modelled_native_ms) {
  const Recollection memory = recall(key);
  return from_memory(memory, modelled_native_ms, memory.record.modelled_device_ms,
                     host_setting() == Offload::off ? 0 : memory.record.host_factor);
}

Forecast forecast_of(const Estimate& estimate) {
  const cost::Model model = learned_model();
  Recollection memory = recall(estimate.key);
  memory.record.expect_plan(estimate.is_mixed);
  const std::optional<float> rows = memory.record.returned_rows;
  const cost::Work work = rows ? with_result(estimate, *rows) : estimate.device_work;
  // With no corrections, since what the two devices' models both miss is mostly the same.
  const auto uncorrected_ms = [&](const cost::Model& of_device) {
    return of_device.milliseconds(work) + estimate.native_parts_ms;
  };
  Forecast forecast = from_memory(
      memory, estimate.native_ms,
      modelled_ms(estimate.shape_key, cost::Place::device, work) + estimate.native_parts_ms,
      may_use_host() ? uncorrected_ms(learned_model(cost::Place::host)) / uncorrected_ms(model)
                     : 0);
  for (const cost::Term term : result_terms) {
    forecast.predicted.least_device_ms += model.milliseconds({{term, work[term]}});
  }
  static const bool has_many_cores = machine::resources().cores >= 4;
  forecast.predicted.has_spare_cores = has_many_cores;
  return forecast;
}

cost::Work heap_reading(const PlannedInput& planned, const RunInput& input, double share) {
  share /= loading_processes(share * planned.pages, segment_span(input.table, input.columns));
  const double rows = share * planned.rows;
  const auto derived = std::ranges::count(input.columns, true, &protocol::ColumnKey::marks_errors);
  double elements = 0;
  for (const protocol::ColumnKey& column : input.columns)
    elements += call_postgres([&] { return estimated_dimensions(column.type, column.modifier); });
  return cost::heap_read(share * planned.pages, rows, static_cast<double>(input.columns.size())) +
         cost::Work{{cost::Term::heap_vector_elements, rows * elements},
                    {cost::Term::native_text_operations, rows * static_cast<double>(derived)}};
}

// What an expression takes, or values that unpack to many times their size, says nothing of other
// tables.
void note_reading(const cost::Sample& sample) {
  constexpr double greatest_surprise = 8;
  if (sample.work[cost::Term::native_text_operations] == 0 &&
      sample.milliseconds < greatest_surprise * learned_model().milliseconds(sample.work)) {
    observe(cost::Subject::heap_read, sample);
  }
}

void add_reading(Forecast& forecast, const FragmentPlan& fragment,
                 std::span<const RunInput> inputs) {
  cost::Work work;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].table == nullptr) continue;
    const double lacking = 1 - cached_share(inputs[i].table, inputs[i].columns);
    if (lacking == 0) continue;
    work += heap_reading(fragment.inputs[i], inputs[i], lacking);
    if (has_passing_derivation(fragment.estimate.key, forecast.record.experience.runs, inputs[i]))
      forecast.predicted.reading_lasts = false;
  }
  forecast.predicted.reading_ms += learned_model().milliseconds(work);
}

}  // namespace pg_gpu::postgres
