#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "plan/expression.h"

namespace pg_gpu::plan {

// A join makes a table for each of them.
inline constexpr std::size_t most_alternative_keys = 8;

// Finds an OR among the conditions whose every arm has an equality that `is_key`, by itself or in
// an AND. Returns those equalities, one of which a pair of rows must meet; or none.
template <typename IsKey>
std::vector<Expression> alternative_keys(std::span<const Expression> conditions,
                                         const IsKey& is_key) {
  const auto suits = [&](const Expression& test) {
    return test.function == Function::equal && is_key(test);
  };
  for (const Expression& condition : conditions) {
    const std::vector<Expression>& arms = condition.arguments;
    if (condition.function != Function::logical_or || arms.size() > most_alternative_keys) continue;
    std::vector<Expression> keys;
    for (const Expression& arm : arms) {
      const auto tests =
          arm.function == Function::logical_and ? std::span(arm.arguments) : std::span(&arm, 1);
      const auto key = std::ranges::find_if(tests, suits);
      if (key != tests.end()) keys.push_back(*key);
    }
    if (keys.size() == arms.size()) return keys;
  }
  return {};
}

}  // namespace pg_gpu::plan
