#include "engine/operators/distinct_values.h"

#include <algorithm>

#include "engine/exec/materialize.h"
#include "engine/operators/operators.h"

namespace pg_gpu::engine {

Table distinct_values(Context& context, const std::vector<plan::Expression>& keys, Flow flow,
                      double estimated_values) {
  return materialize(context, aggregate(context, {0, keys, {}}, std::move(flow), estimated_values));
}

DistinctArguments distinct_arguments(Context& context,
                                     const std::vector<plan::Expression>& arguments, Flow flow) {
  DistinctArguments found;
  std::vector<std::size_t> columns;
  for (const plan::Expression& argument : arguments) {
    columns.push_back(found.keys.size());
    std::ranges::copy(plan::identity_of(argument), std::back_inserter(found.keys));
  }
  const double estimated_values = flow.estimated_rows / 16;
  found.table = distinct_values(context, found.keys, std::move(flow), estimated_values);
  found.arguments.rows = found.table.rows;
  for (const std::size_t column : columns)
    found.arguments.columns.push_back(found.table.columns[column]);
  return found;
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
