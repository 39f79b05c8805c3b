#include "engine/operators/distinct_values.h"

#include "engine/exec/materialize.h"
#include "engine/operators/operators.h"

namespace pg_gpu::engine {

Table distinct_values(Context& context, const std::vector<plan::Expression>& keys, Flow flow,
                      double estimated_values) {
  return materialize(context, aggregate(context, {0, keys, {}}, std::move(flow), estimated_values));
}

void look_up(Context& context, Flow& flow, const std::vector<plan::Expression>& keys, Table table) {
  plan::Join step{0, 0, {}, {}, plan::JoinKind::any};
  for (const plan::Expression& key : keys)
    step.keys.push_back({key, plan::column(step.keys.size(), key.type), true});
  const std::ptrdiff_t width = std::ssize(flow.columns);
  Needed needed(width + keys.size(), false);
  needed.resize(width + table.columns.size(), true);
  flow = join(context, step, std::move(flow), Flow::over(std::move(table)), needed);
  flow.columns.erase(flow.columns.begin() + width, flow.columns.begin() + width + std::ssize(keys));
}

}  // namespace pg_gpu::engine
