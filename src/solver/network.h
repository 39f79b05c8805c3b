#pragma once

// What the readers of formats.h have in common.

#include <cmath>
#include <map>
#include <vector>

#include "solver/formats.h"
#include "solver/words.h"

namespace pg_gpu::solver {

class Network {
 public:
  using Tuple = std::vector<std::uint32_t>;

  // The sum of the functions of one scope.
  struct Sum {
    Utility usual = 0;
    std::map<Tuple, Utility> differences;
    std::size_t line = 0;
  };

  // Reads the sizes of that many domains.
  Network(Words& words, std::int64_t variables);

  Tuple read_scope(std::int64_t arity);
  // Fails unless a table can have these variables.
  void check_scope(const Tuple& scope) const;
  Tuple read_values(const Tuple& scope);
  double entries_of(const Tuple& scope) const;
  // Steps to the next assignment, with the last value changing fastest. False after the last.
  bool advance(const Tuple& scope, Tuple& values) const;

  Sum& sum_of(const Tuple& scope);
  // A utility that reaches `limit`, or is infinite, forbids. Returns the sum of each function's
  // greatest utility.
  Utility emit(const RowSink& sink, Utility limit = INFINITY);

 private:
  Words& words_;
  std::vector<std::uint32_t> domains_;
  std::map<Tuple, Sum> sums_;
};

}  // namespace pg_gpu::solver
