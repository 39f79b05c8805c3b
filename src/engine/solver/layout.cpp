#include "engine/solver/layout.h"

#include <algorithm>
#include <ranges>

#include "solver/cost_type.h"

namespace pg_gpu::engine {
namespace {

using kernel::Combination;

// Enough that few threads of a block go idle.
constexpr std::uint32_t fewest_inner_entries = 1024;

}  // namespace

StepLayout::StepLayout(const solver::Problem& problem, std::span<const solver::Variable> free,
                       const solver::Variable* eliminated, std::span<const Operand> inputs) {
  Combination& step = combination_;
  step.inputs = inputs.size();
  step.values = eliminated != nullptr ? problem.domains[*eliminated] : 1;
  step.inner_entries = step.outer_entries = 1;
  std::vector<solver::Variable> variables;  // Of the dimensions.
  for (const solver::Variable variable : free | std::views::reverse) {
    const std::uint32_t size = problem.domains[variable];
    if (size == 1) continue;
    variables.push_back(variable);
    step.dimension[step.dimensions++] = {size, step.inner_entries * step.outer_entries, {}};
    const bool is_inner = step.inner_entries < fewest_inner_entries;
    (is_inner ? step.inner_entries : step.outer_entries) *= size;
    if (is_inner) ++step.inner_dimensions;
  }

  for (std::size_t i = 0; i < inputs.size(); ++i) {
    step.input[i] = inputs[i].costs;
    std::uint64_t stride = 1;
    for (auto variable = inputs[i].scope->rbegin(); variable != inputs[i].scope->rend();
         ++variable) {
      const auto dimension = std::ranges::find(variables, *variable);
      if (dimension != variables.end()) {
        step.dimension[dimension - variables.begin()].stride[i] = stride;
      } else if (eliminated != nullptr && *variable == *eliminated) {
        step.value_stride[i] = stride;
      } else {
        fixed_.push_back({i, *variable, stride * bytes_of(problem.type)});
      }
      stride *= problem.domains[*variable];
    }
  }

  // Outer dimensions that the large inputs lack change fastest, so that those are read again while
  // they are still in a cache.
  const auto moved_entries = [&](const Combination::Dimension& dimension) {
    std::uint64_t entries = 0;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (dimension.stride[i] != 0) entries += step.value_stride[i];
    }
    return entries;
  };
  std::ranges::stable_sort(step.dimension + step.inner_dimensions, step.dimension + step.dimensions,
                           {}, moved_entries);
}

Combination StepLayout::launch(std::span<const std::uint32_t> values, std::byte* output) const {
  Combination step = combination_;
  step.output = output;
  for (const auto& [input, variable, stride_bytes] : fixed_) {
    step.input[input] =
        static_cast<const std::byte*>(step.input[input]) + values[variable] * stride_bytes;
  }
  return step;
}

}  // namespace pg_gpu::engine
