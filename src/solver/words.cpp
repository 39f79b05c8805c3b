#include "solver/words.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace pg_gpu::solver {
namespace {

constexpr std::string_view blanks = " \t\n\r\f\v";

template <typename Number>
bool parse(std::string_view word, Number& number) {
  if (word.starts_with('+')) word.remove_prefix(1);
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  return error == std::errc() && end == word.data() + word.size();
}

std::string shown(std::string_view word) {
  constexpr std::size_t longest_shown = 60;
  return word.size() > longest_shown ? "a long word" : '"' + std::string(word) + '"';
}

}  // namespace

Words::Words(std::string_view text) : rest_(text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (rest_.starts_with(byte_order_mark)) rest_.remove_prefix(byte_order_mark.size());
}

std::string_view Words::next() {
  const std::size_t start = rest_.find_first_not_of(blanks);
  if (start == std::string_view::npos) return {};
  for (std::size_t i = 0; i < start; ++i) {
    if (rest_[i] == '\n' || (rest_[i] == '\r' && rest_[i + 1] != '\n')) ++line_;
  }
  const std::size_t end = std::min(rest_.find_first_of(blanks, start), rest_.size());
  const std::string_view found = rest_.substr(start, end - start);
  rest_.remove_prefix(end);
  return found;
}

std::string_view Words::word(const char* what) {
  const std::string_view found = next();
  if (found.empty()) fail(std::string("the text ends before ") + what);
  return found;
}

std::int64_t Words::integer(const char* what, std::int64_t least, std::int64_t most) {
  const std::string_view found = word(what);
  std::int64_t number = 0;
  if (!parse(found, number) || number < least || number > most) {
    fail_for(found, what + (", from " + std::to_string(least)) + " to " + std::to_string(most));
  }
  return number;
}

double Words::non_negative_real(const char* what) {
  const std::string_view found = word(what);
  double number = 0;
  if (!parse(found, number) || !std::isfinite(number) || number < 0) fail_for(found, what);
  return number;
}

void Words::expect_end() {
  if (const std::string_view found = next(); !found.empty()) fail_for(found, "the end");
}

std::optional<double> Words::peek_number() const {
  double number = 0;
  return parse(peek(), number) ? std::optional(number) : std::nullopt;
}

void Words::fail(const std::string& fault, ProblemError::Kind kind) const {
  throw ProblemError(kind, "line " + std::to_string(line_) + ": " + fault);
}

void Words::fail_for(std::string_view word, const std::string& what) const {
  if (word.starts_with('#')) refuse("comments", "found " + shown(word));
  fail("expected " + what + ", but found " + shown(word));
}

void Words::refuse(const std::string& features, const std::string& instance) const {
  fail(features + " are not supported: " + instance);
}

void Words::refuse_next(const std::string& features) { refuse(features, "found " + shown(next())); }

}  // namespace pg_gpu::solver
