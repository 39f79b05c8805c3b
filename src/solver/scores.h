#pragma once

// A problem's costs as the search sees them: integers from 0, in which a forbidden entry outweighs
// all others together. So an assignment that breaks fewer functions is the better one.

#include <span>
#include <vector>

#include "plan/type.h"
#include "solver/problem.h"

namespace pg_gpu::solver {

using Score = Int128;
using FunctionId = std::uint32_t;

// Of a forbidden entry. No other has over 64 bits, and there are fewer than 2^31 functions.
inline constexpr Score penalty = Score{1} << 95;

class Scores {
 public:
  explicit Scores(const Problem& problem);

  const Problem& problem() const { return problem_; }
  const Scope& scope_of(FunctionId function) const { return problem_.functions[function].scope; }
  const std::vector<FunctionId>& functions_of(Variable variable) const { return uses_[variable]; }
  // Of the function's entries, the share that is not forbidden.
  double looseness(FunctionId function) const { return looseness_[function]; }

  Score at(FunctionId function, const Values& values) const;
  // Adds the score for each value of `variable`, while the others have their `values`.
  void add_row(FunctionId function, Variable variable, const Values& values,
               std::span<Score> sums) const;

 private:
  void add_entries(FunctionId function, std::uint64_t first, std::uint64_t stride,
                   std::span<Score> sums) const;

  const Problem& problem_;
  std::vector<std::vector<FunctionId>> uses_;
  std::vector<double> looseness_;
  // Floats are rounded to steps above their function's least.
  std::vector<double> least_;
  double step_ = 1;
};

}  // namespace pg_gpu::solver
