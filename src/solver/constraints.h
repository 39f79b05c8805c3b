#pragma once

// A problem as a user writes it: rows of names.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pg_gpu::solver {

// Holds any bigint and any double exactly.
using Utility = long double;

// Numbers texts in the order of their first coming.
class Names {
 public:
  std::uint32_t number(std::string_view name);
  const std::string& operator[](std::uint32_t number) const { return names_[number]; }
  std::uint32_t size() const { return names_.size(); }
  // In the order of the names.
  const auto& numbers() const { return numbers_; }

 private:
  std::map<std::string, std::uint32_t, std::less<>> numbers_;
  std::vector<std::string> names_;
};

struct Function {
  std::vector<std::uint32_t> variables;
  std::vector<std::uint32_t> values;  // Of all its rows, end to end.
  std::vector<Utility> utilities;

  std::span<const std::uint32_t> row(std::size_t number) const {
    return std::span(values).subspan(number * variables.size(), variables.size());
  }
};

inline constexpr std::size_t most_function_variables = 64;

// The assignment of a row that says that the total must be less than its utility. The row has at
// most one variable, which means nothing, so no row of a function looks like it.
inline constexpr std::array<const char*, 2> upper_bound_mark{"total", "<"};

class Constraints {
 public:
  using Texts = std::span<const std::string_view>;

  // Rows of one source with the same variables form a function. Throws ProblemError.
  void add_row(std::uint64_t source, Texts row_variables, Texts assignment, Utility utility);

  // As an array's text, for messages.
  std::string describe_variables(const Function& function) const;
  std::string describe_row(const Function& function, std::size_t row) const;

  Names variables;
  std::vector<Names> values;  // Of each variable.
  std::vector<Function> functions;
  std::optional<Utility> upper_bound;  // The least, if several rows give one.

 private:
  std::map<std::pair<std::uint64_t, std::vector<std::uint32_t>>, std::size_t> known_functions_;
};

}  // namespace pg_gpu::solver
