#pragma once

// Turns a step, or the part of it in which the first variables are fixed, into a launch.

#include <cstddef>
#include <span>
#include <vector>

#include "kernels/combination.h"
#include "solver/problem.h"

namespace pg_gpu::engine {

// The costs of one table.
struct Operand {
  const solver::Scope* scope;
  const std::byte* costs;
};

class StepLayout {
 public:
  // `free` are the output's variables that a launch goes through, and `eliminated`, if any, is the
  // first of each input.
  StepLayout(const solver::Problem& problem, std::span<const solver::Variable> free,
             const solver::Variable* eliminated, std::span<const Operand> inputs);

  // All other variables of the inputs have their `values`, which are by variable.
  kernel::Combination launch(std::span<const std::uint32_t> values, std::byte* output) const;

 private:
  struct Fixed {
    std::size_t input;
    solver::Variable variable;
    std::uint64_t stride_bytes;
  };

  kernel::Combination combination_{};
  std::vector<Fixed> fixed_;
};

}  // namespace pg_gpu::engine
