#include "solver/encoding.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <ranges>
#include <type_traits>
#include <utility>

#include "solver/cost_type.h"
#include "solver/error.h"
#include "solver/order.h"

namespace pg_gpu::solver {
namespace {

// A variable with one value takes no part in any table.
std::vector<std::uint32_t> varying(const Function& function,
                                   const std::vector<std::vector<std::uint32_t>>& possible) {
  std::vector<std::uint32_t> variables = function.variables;
  std::erase_if(variables, [&](std::uint32_t each) { return possible[each].size() == 1; });
  return variables;
}

}  // namespace

Encoding::Encoding(const Constraints& constraints, Goal goal, std::function<void()> heed)
    : constraints_(constraints), goal_(std::move(goal)), heed_(std::move(heed)) {
  find_cost_type();
  find_domains();
  find_order();
}

bool Encoding::is_forbidding(Utility utility) const {
  if (std::isnan(utility) || (std::isinf(utility) && (utility > 0) != goal_.minimizes)) {
    throw malformed("a utility is not a number, or infinitely good");
  }
  return std::isinf(utility);
}

void Encoding::find_cost_type() {
  bool is_whole = true;
  Utility spread = 0;
  Utility magnitude = 0;
  Int128 least_total = 0;
  for (const Function& function : constraints_.functions) {
    std::vector<Utility> all = function.utilities;
    if (goal_.default_utility) all.push_back(*goal_.default_utility);
    std::erase_if(all, [&](Utility each) { return is_forbidding(each); });
    if (all.empty()) all.push_back(0);
    const auto [least, most] = std::ranges::minmax(all);
    is_whole = is_whole && std::ranges::all_of(all, is_bigint);
    if (is_whole) least_total += static_cast<Int128>(least);
    best_.push_back(goal_.minimizes ? least : most);
    spread += most - least;
    magnitude += std::max(-least, most);
  }
  if (!is_whole) {
    if (magnitude > DBL_MAX / 2) {
      throw ProblemError(ProblemError::Kind::overflow,
                         "the utilities could add up to more than double precision holds");
    }
    outline_.type = CostType::f64;
    return;
  }
  check_least(least_total);
  for (const Utility each : best_) best_total_ += static_cast<Int128>(each);
  outline_.type = spread < kernel::forbidden<kernel::u32>   ? CostType::u32
                  : spread < kernel::forbidden<kernel::u64> ? CostType::u64
                                                            : CostType::u128;
}

// Where missing rows forbid, a value is possible only if each function of its variable has it.
void Encoding::find_domains() {
  const std::uint32_t count = constraints_.variables.size();
  std::vector<std::uint32_t> functions(count);
  std::vector<std::vector<std::uint32_t>> seen_in(count);
  for (std::uint32_t i = 0; i < count; ++i) seen_in[i].resize(constraints_.values[i].size());
  for (const Function& function : constraints_.functions) {
    heed_();
    for (std::size_t i = 0; i < function.values.size(); ++i) {
      const std::uint32_t variable = function.variables[i % function.variables.size()];
      std::uint32_t& seen = seen_in[variable][function.values[i]];
      if (seen == functions[variable]) ++seen;
    }
    for (const std::uint32_t variable : function.variables) ++functions[variable];
  }
  possible_.resize(count);
  value_places_.resize(count);
  for (std::uint32_t variable = 0; variable < count; ++variable) {
    value_places_[variable].resize(seen_in[variable].size());
    for (std::uint32_t value = 0; value < seen_in[variable].size(); ++value) {
      if (!goal_.default_utility && seen_in[variable][value] != functions[variable]) continue;
      value_places_[variable][value] = possible_[variable].size();
      possible_[variable].push_back(value);
    }
    if (possible_[variable].empty()) {
      throw infeasible("no value of \"" + constraints_.variables[variable] +
                       "\" has a row in all its functions");
    }
  }
}

void Encoding::find_order() {
  Graph graph;
  for (std::uint32_t variable = 0; variable < possible_.size(); ++variable) {
    graph.domains.push_back(possible_[variable].size());
    graph.kept.push_back(goal_.kept.contains(constraints_.variables[variable]));
  }
  for (const Function& each : constraints_.functions)
    graph.scopes.push_back(varying(each, possible_));
  Order order = min_fill_order(graph, heed_);
  width_ = order.width;
  order_ = std::move(order.variables);
  places_.resize(order_.size());
  for (const std::uint32_t variable : order_) {
    places_[variable] = outline_.domains.size();
    outline_.domains.push_back(graph.domains[variable]);
  }
  outline_.eliminated = std::count(graph.kept.begin(), graph.kept.end(), false);
  outline_.most_entries = goal_.most_entries;
  for (Scope& scope : graph.scopes) {
    for (Variable& variable : scope) variable = places_[variable];
    std::ranges::sort(scope);
    outline_.functions.push_back({std::move(scope), {}});
  }
}

template <typename Cost>
Table Encoding::table_of(std::size_t number) const {
  const Function& function = constraints_.functions[number];
  const auto cost_of = [&](Utility utility) {
    if (is_forbidding(utility)) return kernel::forbidden<Cost>;
    if (std::is_same_v<Cost, kernel::f64>)
      return static_cast<Cost>(goal_.minimizes ? utility : -utility);
    return static_cast<Cost>(std::abs(utility - best_[number]));
  };
  Table table = outline_.functions[number];
  std::vector<std::uint64_t> strides(function.variables.size());
  std::uint64_t entries = 1;
  for (const Variable variable : table.scope | std::views::reverse) {
    strides[std::ranges::find(function.variables, order_[variable]) - function.variables.begin()] =
        std::exchange(entries, entries * outline_.domains[variable]);
  }
  table.costs.resize(entries * sizeof(Cost));
  auto* costs = reinterpret_cast<Cost*>(table.costs.data());
  std::fill_n(costs, entries,
              goal_.default_utility ? cost_of(*goal_.default_utility) : kernel::forbidden<Cost>);

  std::vector<bool> is_given(entries);
  for (std::size_t row = 0; row < function.utilities.size(); ++row) {
    std::uint64_t entry = 0;
    bool is_possible = true;
    for (std::size_t i = 0; i < strides.size(); ++i) {
      const auto place = value_places_[function.variables[i]][function.row(row)[i]];
      is_possible = is_possible && place;
      entry += place.value_or(0) * strides[i];
    }
    if (!is_possible) continue;
    if (is_given[entry]) {
      throw malformed("the function of " + constraints_.describe_variables(function) +
                      " has two rows for " + constraints_.describe_row(function, row));
    }
    is_given[entry] = true;
    costs[entry] = cost_of(function.utilities[row]);
  }
  return table;
}

Problem Encoding::problem() const {
  Problem filled = outline_;
  for (std::size_t i = 0; i < filled.functions.size(); ++i) {
    heed_();
    filled.functions[i] =
        with_cost_type(filled.type, [&](auto zero) { return table_of<decltype(zero)>(i); });
  }
  return filled;
}

template <typename Cost>
Total Encoding::total_for(Cost cost) const {
  if constexpr (std::is_same_v<Cost, kernel::f64>) {
    return goal_.minimizes ? cost : 0 - cost;
  } else {
    return best_total_ + (goal_.minimizes ? 1 : -1) * static_cast<Int128>(cost);
  }
}

std::optional<Total> Encoding::total_at(const Table& table, std::uint64_t entry) const {
  return with_cost_type(outline_.type, [&]<typename Cost>(Cost) {
    const Cost cost = reinterpret_cast<const Cost*>(table.costs.data())[entry];
    return cost < kernel::forbidden<Cost> ? std::optional(total_for(cost)) : std::nullopt;
  });
}

std::optional<Total> Encoding::total_of(const Problem& problem, const Values& values) const {
  return with_cost_type(problem.type, [&]<typename Cost>(Cost sum) -> std::optional<Total> {
    for (const auto& [scope, costs] : problem.functions) {
      const Cost cost =
          reinterpret_cast<const Cost*>(costs.data())[entry_of(problem, scope, values)];
      if (cost >= kernel::forbidden<Cost>) return std::nullopt;
      sum += cost;
    }
    return total_for(sum);
  });
}

bool Encoding::is_within_bound(Total total) const {
  return !goal_.upper_bound || is_below(total, *goal_.upper_bound);
}

void Encoding::check_least(Total least) const {
  if (is_within_bound(least)) return;
  throw infeasible("every total is at least " + text_of(least) +
                   ", and must be less than the upper bound " +
                   text_of(as_total(*goal_.upper_bound)));
}

const std::string& Encoding::name_of(Variable variable) const {
  return constraints_.variables[order_[variable]];
}

const std::string& Encoding::name_of(Variable variable, std::uint32_t value) const {
  return constraints_.values[order_[variable]][possible_[order_[variable]].at(value)];
}

}  // namespace pg_gpu::solver
