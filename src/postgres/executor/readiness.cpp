#include "postgres/executor/readiness.h"

#include "cost/work.h"
#include "postgres/common/guard.h"

extern "C" {
#include "access/table.h"
}

namespace pg_gpu::postgres {

cost::Model current_cost_model() {
  const std::optional<protocol::DeviceStatus> device = known_device();
  if (device && device->kind == "cuda") return cost::Model::prior(cost::DeviceKind::cuda, 0);
  return cost::Model::prior(cost::DeviceKind::host, device ? device->threads : 1);
}

std::vector<RunInput> open_inputs(const FragmentPlan& fragment) {
  std::vector<RunInput> inputs(fragment.inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Oid table = fragment.inputs[i].table;
    if (!OidIsValid(table)) continue;
    inputs[i].table = call_postgres([&] { return table_open(table, AccessShareLock); });
  }
  for (const PlannedColumn& column : fragment.columns) {
    RunInput& input = inputs[column.input];
    if (input.table != nullptr) input.attributes.push_back(column.attribute);
    input.types.push_back(column.type);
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
    const double missing = 1 - cached_share(inputs[i].table, inputs[i].attributes);
    const auto columns = static_cast<double>(inputs[i].attributes.size());
    total += missing * model.milliseconds(cost::heap_read(planned.pages, planned.rows, columns));
  }
  return total;
}

void start_loading(std::span<const RunInput> inputs) {
  for (const RunInput& input : inputs) {
    if (input.table != nullptr && cached_share(input.table, input.attributes) < 1) {
      load_in_background(input.table, input.attributes);
    }
  }
}

}  // namespace pg_gpu::postgres
