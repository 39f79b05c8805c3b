#pragma once

// A regular expression, cut where its capturing groups begin and end. PostgreSQL gives each such
// piece in turn the longest text that still lets the rest match, so automata can find the groups.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pg_gpu::postgres {

struct PatternPieces {
  bool starts_text = false;  // It began with ^, or ended with $, which the pieces lack.
  bool ends_text = false;
  std::vector<std::string> pieces;
  std::vector<std::size_t> groups;  // The piece of each.
  bool has_optional_group = false;
};

// For a valid pattern. Nothing if it has a group that is nested or repeated, a | outside all
// parentheses, a quantifier that is not greedy, an option, a constraint or an uncommon escape.
std::optional<PatternPieces> pieces_of(std::string_view pattern);

}  // namespace pg_gpu::postgres
