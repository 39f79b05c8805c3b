#include "solver/network.h"

#include <algorithm>
#include <set>

namespace pg_gpu::solver {

Network::Network(Words& words, std::int64_t variables) : words_(words) {
  while (std::ssize(domains_) < variables) {
    if (words.comes_negative()) words.refuse_next("interval variables (negative domain sizes)");
    domains_.push_back(words.integer("the size of a domain", 1, most_rows_read));
  }
}

Network::Tuple Network::read_scope(std::int64_t arity) {
  Tuple scope;
  while (std::ssize(scope) < arity) {
    scope.push_back(words_.integer("a variable", 0, std::ssize(domains_) - 1));
  }
  return scope;
}

void Network::check_scope(const Tuple& scope) const {
  if (scope.size() > most_function_variables) {
    words_.refuse("functions of over " + std::to_string(most_function_variables) + " variables",
                  "this one has " + std::to_string(scope.size()));
  }
  if (std::set(scope.begin(), scope.end()).size() != scope.size()) {
    words_.fail("a function names a variable twice");
  }
}

Network::Tuple Network::read_values(const Tuple& scope) {
  Tuple values;
  for (const std::uint32_t each : scope)
    values.push_back(words_.integer("a value", 0, domains_[each] - 1));
  return values;
}

double Network::entries_of(const Tuple& scope) const {
  double entries = 1;
  for (const std::uint32_t variable : scope) entries *= domains_[variable];
  return entries;
}

bool Network::advance(const Tuple& scope, Tuple& values) const {
  for (std::size_t i = scope.size(); i-- > 0; values[i] = 0) {
    if (++values[i] < domains_[scope[i]]) return true;
  }
  return false;
}

Network::Sum& Network::sum_of(const Tuple& scope) {
  return sums_.try_emplace(scope, Sum{0, {}, words_.line()}).first->second;
}

Utility Network::emit(const RowSink& sink, Utility limit) {
  const auto fail = [](const Sum& sum, ProblemError::Kind kind, const std::string& fault) {
    throw ProblemError(kind, "line " + std::to_string(sum.line) + ": " + fault);
  };
  std::vector<bool> is_used(domains_.size());
  for (const auto& [scope, sum] : sums_) {
    for (const std::uint32_t variable : scope) is_used[variable] = true;
  }
  for (std::uint32_t variable = 0; variable < is_used.size(); ++variable) {
    if (!is_used[variable]) sum_of({variable});
  }
  double rows = 0;
  for (const auto& [scope, sum] : sums_) {
    if (sum.usual < limit) rows += entries_of(scope);
    if (rows > most_rows_read) {
      fail(sum, ProblemError::Kind::too_large,
           "the functions have over " + std::to_string(most_rows_read) + " rows");
    }
  }

  Utility greatest_total = 0;
  for (const auto& [scope, sum] : sums_) {
    std::optional<Utility> greatest;
    const auto add_row = [&, &scope = scope, &sum = sum](const Tuple& values) {
      const auto found = sum.differences.find(values);
      const Utility utility = sum.usual + (found != sum.differences.end() ? found->second : 0);
      if (utility >= limit || std::isinf(utility)) return;
      greatest = std::max(utility, greatest.value_or(utility));
      sink(scope, values, utility);
    };
    if (sum.usual < limit) {
      Tuple values(scope.size());
      do add_row(values);
      while (advance(scope, values));
    } else {
      for (const auto& [values, difference] : sum.differences) add_row(values);
    }
    // With no row, the function would be gone rather than forbid all.
    if (!greatest) {
      fail(sum, ProblemError::Kind::infeasible,
           "the problem is infeasible: a function forbids every assignment");
    }
    greatest_total += *greatest;
  }
  return greatest_total;
}

}  // namespace pg_gpu::solver
