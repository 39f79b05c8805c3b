#include "engine/solver/solve.h"

#include <algorithm>

#include "engine/solver/elimination.h"
#include "solver/cost_type.h"

namespace pg_gpu::engine {
namespace {

using Values = std::vector<std::uint32_t>;

// The backward pass. Exact tables never mislead it; those of mini-buckets may, into a dead end.
template <typename Cost>
class Assignment {
 public:
  Assignment(Elimination& elimination, device::Queue& queue)
      : elimination_(elimination),
        queue_(queue),
        values_(elimination.problem().domains.size()),
        steps_(values_.size()),
        untried_(values_.size()) {
    for (const solver::Step& step : elimination.schedule().steps) {
      if (step.eliminated) steps_[*step.eliminated].push_back(&step);
    }
  }

  // Empty if it gives up.
  Values find() && {
    constexpr std::size_t most_retreats = 20'000;
    std::size_t retreats = 0;
    for (std::size_t variable = values_.size(); variable-- > 0;) {
      untried_[variable] = worst_first(variable);
      for (; untried_[variable].empty(); ++variable) {
        if (variable + 1 == values_.size() || ++retreats > most_retreats) return {};
        queue_.wait();  // Which throws once the run is cancelled.
      }
      values_[variable] = untried_[variable].back();
      untried_[variable].pop_back();
    }
    return std::move(values_);
  }

 private:
  Values worst_first(std::size_t variable) {
    std::vector<Cost> sums(elimination_.problem().domains[variable]);
    for (const solver::Step* step : steps_[variable]) {
      const std::vector<std::byte> bytes = elimination_.costs_of(*step, values_);
      const auto* costs = reinterpret_cast<const Cost*>(bytes.data());
      for (std::size_t i = 0; i < sums.size(); ++i) {
        sums[i] = std::min(sums[i] + costs[i], kernel::forbidden<Cost>);
      }
    }
    Values possible;
    for (std::uint32_t value = sums.size(); value-- > 0;) {
      if (sums[value] < kernel::forbidden<Cost>) possible.push_back(value);
    }
    std::ranges::stable_sort(possible, std::greater(),
                             [&](std::uint32_t value) { return sums[value]; });
    return possible;
  }

  Elimination& elimination_;
  device::Queue& queue_;
  Values values_;
  std::vector<std::vector<const solver::Step*>> steps_;  // Those that eliminate each variable.
  std::vector<Values> untried_;
};

}  // namespace

solver::Solution solve(Engine& engine, device::Queue& queue, solver::Problem problem) {
  Elimination elimination(engine, queue, std::move(problem));
  solver::Solution solution{elimination.least(), {}};
  if (!solution.least.scope.empty()) return solution;
  with_cost_type(elimination.problem().type, [&]<typename Cost>(Cost) {
    if (*reinterpret_cast<const Cost*>(solution.least.costs.data()) < kernel::forbidden<Cost>) {
      solution.values = Assignment<Cost>(elimination, queue).find();
    }
  });
  return solution;
}

}  // namespace pg_gpu::engine
