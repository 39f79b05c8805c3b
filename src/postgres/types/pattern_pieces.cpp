#include "postgres/types/pattern_pieces.h"

namespace pg_gpu::postgres {
namespace {

bool is_one_of(char character, std::string_view set) {
  return set.find(character) != std::string_view::npos;
}

// These give the length of what a text starts with, or 0 if that is of no kind that may be cut.

std::size_t escape_at(std::string_view rest) {
  constexpr std::string_view plain = R"(dDsSwWnrtfv !"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)";
  return rest.size() > 1 && is_one_of(rest[1], plain) ? 2 : 0;
}

std::size_t brackets_at(std::string_view rest) {
  std::size_t end = rest.starts_with("[^") ? 2 : 1;
  if (rest.substr(end).starts_with(']')) ++end;
  while (end < rest.size() && rest[end] != ']') {
    const std::string_view item = rest.substr(end);
    std::size_t length = item[0] == '\\' ? escape_at(item) : 1;
    if (item.starts_with("[:")) length = item.find(":]") + 2;
    if (length == 0 || item.starts_with("[.") || item.starts_with("[=") ||
        item.starts_with("[:<") || item.starts_with("[:>")) {
      return 0;
    }
    end += length;
  }
  return end < rest.size() ? end + 1 : 0;
}

std::size_t token_at(std::string_view rest) {
  if (rest[0] == '\\') return escape_at(rest);
  if (rest[0] == '[') return brackets_at(rest);
  if (rest.starts_with("(?")) return rest.starts_with("(?:") ? 3 : 0;
  return is_one_of(rest[0], "*+?}") && rest.substr(1).starts_with('?') ? 0 : 1;
}

}  // namespace

std::optional<PatternPieces> pieces_of(std::string_view pattern) {
  if (pattern.starts_with('*')) return std::nullopt;
  PatternPieces cut{pattern.starts_with('^'), false, {""}, {}};
  std::string_view rest = pattern.substr(cut.starts_text ? 1 : 0);
  int depth = 0;
  while (!rest.empty() && rest != "$") {
    const std::string_view token = rest.substr(0, token_at(rest));
    rest.remove_prefix(token.size());
    if (token.empty() || token == "^" || token == "$" || token == (depth == 0 ? "|" : "("))
      return std::nullopt;
    if (token == "(") {
      if (!cut.pieces.back().empty()) cut.pieces.emplace_back();
      cut.groups.push_back(cut.pieces.size() - 1);
    }
    cut.pieces.back() += token;
    if (token.starts_with('(')) ++depth;
    if (token != ")") continue;
    if (--depth != 0 || cut.groups.empty() || cut.groups.back() != cut.pieces.size() - 1) continue;
    if (rest.starts_with('?')) {
      cut.has_optional_group = true;
      cut.pieces.back() += '?';
      rest.remove_prefix(1);
    }
    if (!rest.empty() && is_one_of(rest[0], "*+?{")) return std::nullopt;
    cut.pieces.emplace_back();
  }
  cut.ends_text = !rest.empty();
  if (cut.pieces.size() > 1 && cut.pieces.back().empty()) cut.pieces.pop_back();
  return cut;
}

}  // namespace pg_gpu::postgres
