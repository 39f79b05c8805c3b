#include "solver/scores.h"

#include <algorithm>
#include <cfloat>
#include <type_traits>

#include "solver/cost_type.h"

namespace pg_gpu::solver {

Scores::Scores(const Problem& problem) : problem_(problem), uses_(problem.domains.size()) {
  double spread = 0;
  for (FunctionId function = 0; function < problem.functions.size(); ++function) {
    const Table& table = problem.functions[function];
    for (const Variable variable : table.scope) uses_[variable].push_back(function);
    with_cost_type(problem.type, [&]<typename Cost>(Cost) {
      const std::span costs(reinterpret_cast<const Cost*>(table.costs.data()),
                            table.costs.size() / sizeof(Cost));
      const Cost least = std::ranges::min(costs);
      double allowed = 0;
      double range = 0;
      for (const Cost cost : costs) {
        if (cost >= kernel::forbidden<Cost>) continue;
        ++allowed;
        range = std::max(range, static_cast<double>(cost - least));
      }
      looseness_.push_back(allowed / static_cast<double>(costs.size()));
      least_.push_back(static_cast<double>(least));
      spread += range;
    });
  }
  step_ = std::max(spread / 0x1p62, DBL_MIN);
}

Score Scores::at(FunctionId function, const Values& values) const {
  Score score = 0;
  add_entries(function, entry_of(problem_, scope_of(function), values), 0, {&score, 1});
  return score;
}

void Scores::add_row(FunctionId function, Variable variable, const Values& values,
                     std::span<Score> sums) const {
  std::uint64_t first = 0;
  std::uint64_t stride = 0;
  for (const Variable each : scope_of(function)) {
    first = first * problem_.domains[each] + (each == variable ? 0 : values[each]);
    stride = each == variable ? 1 : stride * problem_.domains[each];
  }
  add_entries(function, first, stride, sums);
}

void Scores::add_entries(FunctionId function, std::uint64_t first, std::uint64_t stride,
                         std::span<Score> sums) const {
  with_cost_type(problem_.type, [&]<typename Cost>(Cost) {
    const auto* costs = reinterpret_cast<const Cost*>(problem_.functions[function].costs.data());
    for (std::size_t i = 0; i < sums.size(); ++i) {
      const Cost cost = costs[first + i * stride];
      if (cost >= kernel::forbidden<Cost>) {
        sums[i] += penalty;
      } else if constexpr (std::is_same_v<Cost, kernel::f64>) {
        sums[i] += static_cast<std::int64_t>((cost - least_[function]) / step_);
      } else {
        sums[i] += static_cast<Score>(cost);
      }
    }
  });
}

}  // namespace pg_gpu::solver
