#include "postgres/executor/readiness.h"

#include <cmath>

#include "cost/work.h"
#include "postgres/common/guard.h"
#include "postgres/costs/models.h"
#include "postgres/executor/pruning.h"
#include "postgres/heap/table.h"
#include "postgres/link/engine_state.h"

extern "C" {
#include "access/table.h"
#include "nodes/value.h"
}

namespace pg_gpu::postgres {

cost::DeviceRoom device_room() {
  const std::optional<protocol::DeviceStatus> device = known_device();
  if (!device) return {INFINITY, INFINITY};
  const auto limit = static_cast<double>(device->memory_allowed);
  if (device->kind == "cuda") return {limit / 2, limit / 2};
  return {INFINITY, limit};
}

std::vector<RunInput> open_inputs(const FragmentPlan& fragment, ParamListInfo parameters) {
  std::vector<RunInput> inputs(fragment.inputs.size());
  const std::vector<bool> pruned = pruned_inputs(fragment, parameters);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Oid table = fragment.inputs[i].table;
    if (!OidIsValid(table) || pruned[i]) continue;
    inputs[i].table = call_postgres([&] { return table_open(table, AccessShareLock); });
  }
  for (const PlannedColumn& column : fragment.columns) {
    RunInput& input = inputs[column.input];
    input.types.push_back(column.type);
    if (input.table == nullptr) continue;
    const int derived = column.attribute - first_derived_attribute;
    input.columns.push_back(
        derived < 0 ? column_key(input.table, column.attribute)
                    : derived_key(input.table, strVal(list_nth(fragment.derivations, derived / 2)),
                                  derived % 2 == 1));
  }
  return inputs;
}

void close_inputs(std::span<const RunInput> inputs) {
  for (const RunInput& input : inputs) {
    if (input.table != nullptr) table_close(input.table, NoLock);
  }
}

cost::Work heap_reading(const PlannedInput& planned, const RunInput& input, double share) {
  return cost::heap_read(share * planned.pages, share * planned.rows,
                         static_cast<double>(input.columns.size()));
}

double heap_reading_ms(const FragmentPlan& fragment, std::span<const RunInput> inputs) {
  cost::Work work;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].table == nullptr) continue;
    work += heap_reading(fragment.inputs[i], inputs[i],
                         1 - cached_share(inputs[i].table, inputs[i].columns));
  }
  return learned_model().milliseconds(work);
}

void start_loading(std::span<const RunInput> inputs, LoadBudget budget) {
  for (const RunInput& input : inputs) {
    if (input.table != nullptr && cached_share(input.table, input.columns) < 1) {
      load_in_background(input, budget);
    }
  }
}

}  // namespace pg_gpu::postgres
