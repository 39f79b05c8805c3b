#include "solver/recognition.h"

#include <algorithm>
#include <cctype>
#include <initializer_list>

namespace pg_gpu::solver {
namespace {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> lower_case) {
  const auto lower = [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); };
  return std::ranges::any_of(
      lower_case, [&](std::string_view each) { return std::ranges::equal(word, each, {}, lower); });
}

// That follow the word just read.
std::size_t numbers_in_line(Words words) {
  const std::size_t line = words.line();
  std::size_t count = 0;
  for (; words.peek_number(); ++count) {
    words.word("a number");
    if (words.line() != line) break;
  }
  return count;
}

// A count, that many pairs of a variable and a value, and no more.
bool is_evidence(Words words) {
  const double pairs = words.peek_number().value_or(-1);
  for (double left = 2 * pairs + 1; left > 0; --left) {
    if (!words.peek_number()) return false;
    words.word("a number");
  }
  return pairs >= 0 && words.peek().empty();
}

}  // namespace

bool is_uai_kind(std::string_view word) { return is_one_of(word, {"markov", "bayes"}); }

const char* format_of(Words words) {
  if (words.peek().empty()) return "";
  if (is_evidence(words)) return "UAI evidence";
  const bool is_number = words.peek_number().has_value();
  const std::string_view first = words.word("the first word");
  const std::size_t numbers = numbers_in_line(words);
  if (numbers == 4) return "WCSP";
  if (is_uai_kind(first)) return "UAI";
  if (is_one_of(first, {"id", "limid"})) return "UAI influence diagram";
  if (first.starts_with('{')) return "CFN";
  if (first.starts_with('<')) return "XML (XCSP)";
  if (first.starts_with('*')) return "OPB";
  if (first == "c" || (first == "p" && is_one_of(words.peek(), {"cnf", "wcnf"})))
    return "CNF or WCNF";
  if (is_one_of(first, {"minimize", "maximize"})) return "LP";
  if (is_number && numbers == 1) return "QPBO";
  return "";
}

}  // namespace pg_gpu::solver
