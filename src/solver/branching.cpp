#include "solver/branching.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

namespace pg_gpu::solver {
namespace {

// Of visiting a function or a variable, beside its entries.
constexpr std::uint64_t visit = 8;

}  // namespace

Branching::Branching(const Scores& scores, Effort& effort, std::minstd_rand& random)
    : scores_(scores),
      effort_(effort),
      random_(random),
      variables_(scores.problem().domains.size()),
      open_counts_(scores.problem().functions.size()) {
  std::size_t size = 0;
  for (Variable variable = 0; variable < variables_.size(); ++variable) {
    variables_[variable].row_start = size;
    size += scores.problem().domains[variable];
  }
  rows_.resize(size);
}

std::span<Score> Branching::row_of(Variable variable) {
  return {&rows_[variables_[variable].row_start], scores_.problem().domains[variable]};
}

Variable Branching::last_open(FunctionId function) const {
  return *std::ranges::find_if(scores_.scope_of(function),
                               [&](Variable each) { return variables_[each].is_open; });
}

Branching::Outcome Branching::improve(std::span<const Variable> free, Values& values, Score limit,
                                      double passes) {
  Score before = 0;
  best_.clear();
  for (const Variable variable : free) {
    best_.emplace_back(variable, values[variable]);
    variables_[variable].is_open = true;
    for (const FunctionId function : scores_.functions_of(variable)) {
      if (open_counts_[function]++ == 0) before += scores_.at(function, values);
    }
  }
  Score lower_bound = 0;
  std::uint64_t pass = visit;
  for (const Variable variable : free) {
    const std::span<Score> row = row_of(variable);
    std::ranges::fill(row, 0);
    for (const FunctionId function : scores_.functions_of(variable)) {
      if (open_counts_[function] == 1) scores_.add_row(function, variable, values, row);
      effort_.spend(2 * visit + (open_counts_[function] == 1 ? row.size() : 0));
    }
    pass += scores_.functions_of(variable).size() * (visit + row.size());
    lower_bound += variables_[variable].least = std::ranges::min(row);
  }

  order_.assign(free.begin(), free.end());
  values_ = &values;
  limit_ = limit = std::min(limit, before + 1);
  deadline_ = effort_.spent() + static_cast<std::uint64_t>(passes * static_cast<double>(pass));
  if (lower_bound < limit_) branch(0, lower_bound);

  for (const auto& [variable, value] : best_) {
    values[variable] = value;
    variables_[variable].is_open = false;
    for (const FunctionId function : scores_.functions_of(variable)) open_counts_[function] = 0;
  }
  return {limit_ < limit ? limit_ - before : 0, effort_.spent() <= deadline_};
}

// The place of the open variable with the fewest values left for its conflicts.
std::size_t Branching::most_constrained(std::size_t depth, Score slack) {
  std::size_t chosen = depth;
  double fewest = INFINITY;
  for (std::size_t place = depth; place < order_.size() && fewest > 0; ++place) {
    const State& state = variables_[order_[place]];
    const std::span<Score> row = row_of(order_[place]);
    const Score limit = state.least + slack;
    const auto left = std::ranges::count_if(row, [&](Score each) { return each < limit; });
    const double share = left == 1 ? 0 : static_cast<double>(left) / state.conflicts;
    if (share < fewest) std::tie(fewest, chosen) = std::pair(share, place);
    effort_.spend(visit + row.size());
  }
  return chosen;
}

void Branching::branch(std::size_t depth, Score lower_bound) {
  if (depth == order_.size()) {
    limit_ = lower_bound;
    for (auto& [variable, value] : best_) value = (*values_)[variable];
    return;
  }
  std::swap(order_[depth], order_[most_constrained(depth, limit_ - lower_bound)]);
  const Variable variable = order_[depth];
  const std::span<Score> row = row_of(variable);
  const Score others = lower_bound - variables_[variable].least;
  // Ties go by chance, so that the search wanders over equal assignments.
  std::vector<std::tuple<Score, std::uint32_t, std::uint32_t>> choices;
  for (std::uint32_t value = 0; value < row.size(); ++value) {
    if (others + row[value] < limit_) choices.emplace_back(others + row[value], random_(), value);
  }
  std::ranges::sort(choices);
  effort_.spend(row.size() + visit * (4 + choices.size()));

  variables_[variable].is_open = false;
  for (const FunctionId function : scores_.functions_of(variable)) --open_counts_[function];
  for (const auto& [bound, chance, value] : choices) {
    if (bound >= limit_ || effort_.spent() > deadline_) break;
    (*values_)[variable] = value;
    descend(depth, bound);
  }
  for (const FunctionId function : scores_.functions_of(variable)) ++open_counts_[function];
  variables_[variable].is_open = true;
}

// Checks forward from the variable that has just got its value, and branches on the next.
void Branching::descend(std::size_t depth, Score lower_bound) {
  const std::size_t unchanged = changed_.size();
  const std::vector<FunctionId>& functions = scores_.functions_of(order_[depth]);
  effort_.spend(visit + functions.size());
  for (const FunctionId function : functions) {
    if (open_counts_[function] != 1) continue;
    const Variable other = last_open(function);
    State& state = variables_[other];
    const std::span<Score> row = row_of(other);
    changed_.push_back(other);
    trail_.insert(trail_.end(), row.begin(), row.end());
    trail_.push_back(state.least);
    scores_.add_row(function, other, *values_, row);
    effort_.spend(2 * (visit + row.size()));
    lower_bound -= std::exchange(state.least, std::ranges::min(row));
    lower_bound += state.least;
    if (lower_bound < limit_) continue;
    ++state.conflicts;
    ++variables_[order_[depth]].conflicts;
    break;
  }
  if (lower_bound < limit_) branch(depth + 1, lower_bound);

  for (; changed_.size() > unchanged; changed_.pop_back()) {
    const std::span<Score> row = row_of(changed_.back());
    const std::span<const Score> saved = std::span(trail_).last(row.size() + 1);
    std::ranges::copy(saved.first(row.size()), row.begin());
    variables_[changed_.back()].least = saved.back();
    trail_.resize(trail_.size() - saved.size());
  }
}

}  // namespace pg_gpu::solver
