#pragma once

// From named rows of utilities to dense tables of costs, and back. All of it throws ProblemError.

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "solver/constraints.h"
#include "solver/problem.h"
#include "solver/total.h"

namespace pg_gpu::solver {

struct Goal {
  bool minimizes = false;
  std::optional<Utility> default_utility = std::nullopt;  // With none, a missing row forbids.
  std::set<std::string, std::less<>> kept = {};
  std::uint64_t most_entries = 0;
  std::optional<Utility> upper_bound = std::nullopt;  // The total must be less.
};

class Encoding {
 public:
  // Orders the variables, and fills no table. `heed` is called now and then, and may throw.
  Encoding(const Constraints& constraints, Goal goal, std::function<void()> heed);

  const Goal& goal() const { return goal_; }
  // With empty tables.
  const Problem& outline() const { return outline_; }
  std::uint32_t width() const { return width_; }
  Problem problem() const;

  // Nothing if it is forbidden.
  std::optional<Total> total_at(const Table& table, std::uint64_t entry) const;
  std::optional<Total> total_of(const Problem& problem, const Values& values) const;

  bool is_within_bound(Total total) const;
  // Given a number that no total is less than, throws if that makes the problem infeasible.
  void check_least(Total least) const;

  // By the problem's numbers.
  Variable variable_of(std::uint32_t named) const { return places_[named]; }
  const std::string& name_of(Variable variable) const;
  const std::string& name_of(Variable variable, std::uint32_t value) const;

 private:
  void find_domains();
  void find_order();
  void find_cost_type();
  bool is_forbidding(Utility utility) const;
  template <typename Cost>
  Table table_of(std::size_t number) const;
  template <typename Cost>
  Total total_for(Cost cost) const;

  const Constraints& constraints_;
  Goal goal_;
  std::function<void()> heed_;
  // By the constraints' numbers: the values that are possible, and each one's place among them.
  std::vector<std::vector<std::uint32_t>> possible_;
  std::vector<std::vector<std::optional<std::uint32_t>>> value_places_;
  std::vector<Variable> places_;
  std::vector<std::uint32_t> order_;
  std::uint32_t width_ = 0;
  std::vector<Utility> best_;  // Of each function. An integer cost is the distance from that.
  Int128 best_total_ = 0;
  Problem outline_;
};

}  // namespace pg_gpu::solver
