#pragma once

// From what elimination has found to what the user gets. All of it throws ProblemError, unless
// there is an assignment that nothing forbids and whose total is within the upper bound.

#include <functional>

#include "solver/encoding.h"

namespace pg_gpu::solver {

struct Answer {
  Values values;
  Total total;
  Total bound;  // No total is better.
};

Answer exact_answer(const Encoding& encoding, const Problem& problem, Solution solution);

// Searches on from the values of mini-buckets. `heed` is called often, and may throw.
Answer approximate_answer(const Encoding& encoding, const Problem& problem, Solution solution,
                          const std::function<void()>& heed);

}  // namespace pg_gpu::solver
