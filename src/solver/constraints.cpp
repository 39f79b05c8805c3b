#include "solver/constraints.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "solver/error.h"

namespace pg_gpu::solver {
namespace {

template <typename Name>
std::string as_array(std::size_t count, const Name& name) {
  std::string text = "{";
  for (std::size_t i = 0; i < count; ++i) text.append(i == 0 ? "" : ",").append(name(i));
  return text + '}';
}

std::string as_array(Constraints::Texts texts) {
  return as_array(texts.size(), [&](std::size_t i) { return texts[i]; });
}

}  // namespace

std::uint32_t Names::number(std::string_view name) {
  if (const auto found = numbers_.find(name); found != numbers_.end()) return found->second;
  names_.emplace_back(name);
  return numbers_[names_.back()] = names_.size() - 1;
}

void Constraints::add_row(std::uint64_t source, Texts row_variables, Texts assignment,
                          Utility utility) {
  if (row_variables.size() > most_function_variables) {
    throw ProblemError(ProblemError::Kind::too_large,
                       "a function has " + std::to_string(row_variables.size()) +
                           " variables, and may have " + std::to_string(most_function_variables));
  }
  const auto fail = [&](const std::string& fault) {
    throw malformed("the row with variables " + as_array(row_variables) + " and assignment " +
                    as_array(assignment) + ' ' + fault);
  };
  if (std::isnan(utility)) fail("has a utility that is not a number");
  if (row_variables.size() <= 1 && std::ranges::equal(assignment, upper_bound_mark)) {
    upper_bound = std::min(utility, upper_bound.value_or(utility));
    return;
  }
  if (row_variables.size() != assignment.size()) fail("does not have one value for each variable");

  std::vector<std::uint32_t> scope;
  for (const std::string_view name : row_variables) scope.push_back(variables.number(name));
  values.resize(variables.size());
  const auto [known, is_new] = known_functions_.try_emplace({source, scope}, functions.size());
  if (is_new) {
    if (std::set(scope.begin(), scope.end()).size() != scope.size()) fail("names a variable twice");
    functions.push_back({scope, {}, {}});
  }
  Function& function = functions[known->second];
  for (std::size_t i = 0; i < scope.size(); ++i) {
    function.values.push_back(values[scope[i]].number(assignment[i]));
  }
  function.utilities.push_back(utility);
}

std::string Constraints::describe_variables(const Function& function) const {
  return as_array(function.variables.size(),
                  [&](std::size_t i) { return variables[function.variables[i]]; });
}

std::string Constraints::describe_row(const Function& function, std::size_t row) const {
  return as_array(function.variables.size(), [&](std::size_t i) {
    return values[function.variables[i]][function.row(row)[i]];
  });
}

}  // namespace pg_gpu::solver
