#pragma once

// A problem of constraint optimisation as the engine gets it: find the values for which the sum of
// all functions is least.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace pg_gpu::solver {

// Variables are numbered in the order of their elimination.
using Variable = std::uint32_t;
using Scope = std::vector<Variable>;        // Ascending.
using Values = std::vector<std::uint32_t>;  // By variable.

// Integer costs are not negative, and those of any assignment add up to less than
// kernel::forbidden.
enum class CostType : std::uint8_t { u32, u64, u128, f64 };

// A cost for each assignment to the scope, with the last variable's value changing fastest.
struct Table {
  Scope scope;
  std::vector<std::byte> costs;
};

struct Problem {
  CostType type = CostType::u32;
  std::vector<std::uint32_t> domains;  // How many values each variable has.
  std::uint32_t eliminated = 0;        // How many variables are; the others are kept.
  std::vector<Table> functions;
  // Unless 0: a bucket whose result would have more entries is split into mini-buckets.
  std::uint64_t most_entries = 0;
};

// Of a table of these variables. It may be more than any integer holds.
inline double entries_of(const Problem& problem, std::span<const Variable> variables) {
  double entries = 1;
  for (const Variable variable : variables) entries *= problem.domains[variable];
  return entries;
}

inline std::uint64_t entry_of(const Problem& problem, const Scope& scope, const Values& values) {
  std::uint64_t entry = 0;
  for (const Variable variable : scope)
    entry = entry * problem.domains[variable] + values[variable];
  return entry;
}

struct Solution {
  // For each assignment to the kept variables, the least cost; with mini-buckets, a bound below it.
  Table least;
  // If no variable is kept, and `least` is not forbidden. With mini-buckets, these may be.
  Values values;
};

}  // namespace pg_gpu::solver
