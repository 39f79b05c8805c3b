#include "engine/solver/solve.h"

#include <algorithm>
#include <utility>

#include "engine/solver/elimination.h"
#include "solver/cost_type.h"

namespace pg_gpu::engine {
namespace {

using Steps = std::vector<const solver::Step*>;

// Exact tables always leave a value that is not forbidden. Those of mini-buckets may not; then
// it is one that the fewest of them forbid.
template <typename Cost>
std::uint32_t best_value(Elimination& elimination, const Steps& steps, std::uint32_t count,
                         const solver::Values& values) {
  std::vector<std::pair<std::size_t, Cost>> sums(count);
  for (const solver::Step* step : steps) {
    const std::vector<std::byte> bytes = elimination.costs_of(*step, values);
    const auto* costs = reinterpret_cast<const Cost*>(bytes.data());
    for (std::uint32_t value = 0; value < count; ++value) {
      auto& [forbidding, sum] = sums[value];
      if (costs[value] < kernel::forbidden<Cost>) {
        sum += costs[value];
      } else {
        ++forbidding;
      }
    }
  }
  return std::ranges::min_element(sums) - sums.begin();
}

// The backward pass.
template <typename Cost>
solver::Values assign(Elimination& elimination) {
  const std::vector<std::uint32_t>& domains = elimination.problem().domains;
  std::vector<Steps> steps(domains.size());  // Those that eliminate each variable.
  for (const solver::Step& step : elimination.schedule().steps) {
    if (step.eliminated) steps[*step.eliminated].push_back(&step);
  }
  solver::Values values(domains.size());
  for (std::size_t variable = values.size(); variable-- > 0;) {
    values[variable] = best_value<Cost>(elimination, steps[variable], domains[variable], values);
  }
  return values;
}

}  // namespace

solver::Solution solve(Processor& processor, WorkingMemory& memory, device::Queue& queue,
                       solver::Problem problem) {
  Elimination elimination(processor, memory, queue, std::move(problem));
  solver::Solution solution{elimination.least(), {}};
  if (!solution.least.scope.empty()) return solution;
  with_cost_type(elimination.problem().type, [&]<typename Cost>(Cost) {
    if (*reinterpret_cast<const Cost*>(solution.least.costs.data()) < kernel::forbidden<Cost>) {
      solution.values = assign<Cost>(elimination);
    }
  });
  return solution;
}

}  // namespace pg_gpu::engine
