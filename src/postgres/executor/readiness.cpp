#include "postgres/executor/readiness.h"

#include "cost/work.h"
#include "postgres/common/guard.h"
#include "postgres/executor/pruning.h"
#include "postgres/heap/table.h"

extern "C" {
#include "access/table.h"
#include "nodes/value.h"
}

namespace pg_gpu::postgres {

cost::Model current_cost_model() {
  const std::optional<protocol::DeviceStatus> device = known_device();
  if (device && device->kind == "cuda") return cost::Model::prior(cost::DeviceKind::cuda, 0);
  return cost::Model::prior(cost::DeviceKind::host, device ? device->threads : 1);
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

double heap_reading_ms(const FragmentPlan& fragment, std::span<const RunInput> inputs) {
  const cost::Model model = current_cost_model();
  double total = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].table == nullptr) continue;
    const PlannedInput& planned = fragment.inputs[i];
    const double missing = 1 - cached_share(inputs[i].table, inputs[i].columns);
    const auto columns = static_cast<double>(inputs[i].columns.size());
    total += missing * model.milliseconds(cost::heap_read(planned.pages, planned.rows, columns));
  }
  return total;
}

void start_loading(std::span<const RunInput> inputs) {
  for (const RunInput& input : inputs) {
    if (input.table != nullptr && cached_share(input.table, input.columns) < 1) {
      load_in_background(input.table, input.columns);
    }
  }
}

}  // namespace pg_gpu::postgres
