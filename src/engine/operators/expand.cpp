#include <algorithm>

#include "codegen/expressions/lower.h"
#include "engine/exec/backend_calls.h"
#include "engine/operators/distinct_values.h"
#include "engine/operators/operators.h"

namespace pg_gpu::engine {

Flow expand(Context& context, const plan::Expand& step, Flow input, const Needed& needed) {
  const DistinctArguments distinct = distinct_arguments(context, step.arguments, input);
  Flow members = Flow::over(ask_for_sets(context, step.call, distinct.arguments));
  if (members.columns.size() != step.types.size() + 1)
    throw std::invalid_argument("a set with other columns than were planned");

  // Each member gets the keys of the row that it came of, to meet the input's rows by them.
  const plan::Expression origin = members.columns.back().value();
  members.columns.pop_back();
  plan::Join by_arguments;
  for (const plan::Expression& key : distinct.keys) {
    const auto read = [placed = members.hold(*distinct.table.columns[by_arguments.keys.size()]),
                       origin](codegen::Scope& scope) {
      return read_at(scope.block, placed, lower(scope, origin).term, codegen::never);
    };
    by_arguments.keys.push_back({key, members.add_column(key.type, {read}), true});
  }
  Needed with_keys = needed;
  with_keys.resize(needed.size() + distinct.keys.size(), false);
  const double rows =
      input.estimated_rows * members.estimated_rows / std::max(distinct.table.rows, 1U);
  Flow pairs = join(context, by_arguments, std::move(input), std::move(members), with_keys);
  pairs.columns.resize(needed.size());
  pairs.estimated_rows = rows;
  return pairs;
}

}  // namespace pg_gpu::engine
