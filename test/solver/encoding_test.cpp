#include "solver/encoding.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "solver/cost_type.h"
#include "solver/error.h"
#include "solver/scores.h"

namespace pg_gpu::solver {
namespace {

using Texts = std::vector<std::string_view>;
using Assignment = std::map<std::string, std::string>;  // By names.

std::vector<Values> all_values(const std::vector<std::uint32_t>& domains) {
  std::vector<Values> all{{}};
  for (const std::uint32_t size : domains) {
    for (const Values& start : std::exchange(all, {})) {
      for (std::uint32_t value = 0; value < size; ++value) all.emplace_back(start).push_back(value);
    }
  }
  return all;
}

// Four functions in a ring, with rows missing, whose utilities are small multiples of 2^exponent.
struct Ring {
  Ring(std::uint32_t seed, int exponent) {
    std::mt19937 random(seed);
    goal.minimizes = random() % 2 == 0;
    const auto utility = [&] { return std::ldexp(static_cast<int>(random() % 15) - 7, exponent); };
    if (random() % 3 == 0) goal.default_utility = utility();
    for (std::size_t i = 0; i < 4; ++i) {
      for (const Values& pair : all_values({3, 3})) {
        if (pair != Values{1, 1} && random() % 5 < 2) continue;  // One assignment stays feasible.
        const Texts row{values[pair[0]], values[pair[1]]};
        constraints.add_row(i, Texts{names[i], names[(i + 1) % 4]}, row, rows[i][row] = utility());
      }
    }
  }

  // Of every assignment that is not forbidden, from the rows alone.
  std::map<Assignment, Utility> totals() const {
    std::map<Assignment, Utility> found;
    for (const Values& each : all_values({3, 3, 3, 3})) {
      Assignment assignment;
      Utility total = 0;
      for (std::size_t i = 0; i < 4; ++i) {
        const char* value = values[each[i]];
        assignment[names[i]] = value;
        const auto row = rows[i].find({value, values[each[(i + 1) % 4]]});
        total += row != rows[i].end() ? row->second : goal.default_utility.value_or(NAN);
        if (!constraints.values[i].numbers().contains(value)) total = NAN;  // No row names it.
      }
      if (!std::isnan(total)) found[assignment] = total;
    }
    return found;
  }

  static constexpr std::array names{"north", "east", "south", "west"};
  static constexpr std::array values{"red", "green", "blue"};
  std::array<std::map<Texts, Utility>, 4> rows;
  Constraints constraints;
  Goal goal;
};

Utility utility_of(Total total) {
  return std::visit([](auto number) { return static_cast<Utility>(number); }, total);
}

TEST(ProblemEncoding, EveryAssignmentKeepsItsTotalInEveryCostType) {
  std::set<CostType> types;
  for (std::uint32_t seed = 0; seed < 128; ++seed) {
    const Ring ring(seed, static_cast<int>(seed / 2) - 3);
    const Encoding encoding(ring.constraints, ring.goal, [] {});
    const Problem problem = encoding.problem();
    types.insert(problem.type);
    std::map<Assignment, Utility> totals;
    for (const Values& values : all_values(problem.domains)) {
      Assignment assignment;
      for (Variable each = 0; each < values.size(); ++each) {
        assignment[encoding.name_of(each)] = encoding.name_of(each, values[each]);
      }
      if (const auto total = encoding.total_of(problem, values)) {
        totals[assignment] = utility_of(*total);
      }
    }
    ASSERT_EQ(totals, ring.totals()) << seed;
  }
  EXPECT_EQ(types.size(), 4);
}

TEST(ProblemEncoding, NoSumOfCostsCanPassForForbidden) {
  const auto type_for = [](Utility spread) {
    Constraints constraints;
    for (const char* variable : {"x", "y"}) {
      constraints.add_row(0, Texts{variable}, Texts{"low"}, 1e15);
    }
    constraints.add_row(0, Texts{"x"}, Texts{"high"}, 1e15 + spread - 5);
    constraints.add_row(0, Texts{"y"}, Texts{"high"}, 1e15 + 5);
    return Encoding(constraints, {}, [] {}).outline().type;
  };
  EXPECT_EQ(type_for(kernel::forbidden<kernel::u32> - 1), CostType::u32);
  EXPECT_EQ(type_for(kernel::forbidden<kernel::u32>), CostType::u64);
  EXPECT_EQ(type_for(kernel::forbidden<kernel::u64> - 1), CostType::u64);
  EXPECT_EQ(type_for(kernel::forbidden<kernel::u64>), CostType::u128);
}

TEST(ProblemEncoding, ScoresRankAssignmentsAsTheGoalDoesWithTheForbiddenLast) {
  for (std::uint32_t seed = 0; seed < 64; ++seed) {
    SCOPED_TRACE(seed);
    const Ring ring(seed, static_cast<int>(seed) - 3);
    const Encoding encoding(ring.constraints, ring.goal, [] {});
    const Problem problem = encoding.problem();
    const Scores scores(problem);
    std::multimap<Score, Utility> ranked;
    for (const Values& values : all_values(problem.domains)) {
      Score sum = 0;
      for (FunctionId function = 0; function < problem.functions.size(); ++function) {
        sum += scores.at(function, values);
        for (const Variable variable : scores.scope_of(function)) {
          std::vector<Score> row(problem.domains[variable]);
          scores.add_row(function, variable, values, row);
          ASSERT_EQ(row[values[variable]], scores.at(function, values));
        }
      }
      const auto total = encoding.total_of(problem, values);
      ASSERT_EQ(sum < penalty, total.has_value());
      if (total) ranked.emplace(sum, utility_of(*total) * (ring.goal.minimizes ? 1 : -1));
    }
    EXPECT_TRUE(std::ranges::is_sorted(ranked, {}, [](const auto& each) { return each.second; }));
  }
}

}  // namespace
}  // namespace pg_gpu::solver
