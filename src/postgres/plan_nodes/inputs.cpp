#include "postgres/plan_nodes/inputs.h"

#include "postgres/cache/scan/table.h"
#include "postgres/common/guard.h"
#include "postgres/plan_nodes/pruning.h"

extern "C" {
#include "access/table.h"
#include "nodes/value.h"
}

namespace pg_gpu::postgres {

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

}  // namespace pg_gpu::postgres
