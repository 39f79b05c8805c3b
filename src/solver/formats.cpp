#include "solver/formats.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "solver/network.h"
#include "solver/recognition.h"

namespace pg_gpu::solver {
namespace {

using Tuple = Network::Tuple;

constexpr std::int64_t most_count = INT32_MAX;

// Costs are whole numbers from 0 that a bigint holds.
std::int64_t read_cost(Words& words, const char* what) {
  const double number = words.peek_number().value_or(0);
  if (number < 0) words.refuse_next("negative costs");
  if (number > 0x1p63) words.refuse_next("costs beyond the range of bigint");
  if (number != std::trunc(number)) words.refuse_next("decimal costs");
  return words.integer(what, 0, INT64_MAX);
}

class WcspReader {
 public:
  WcspReader(Words& words, std::int64_t variables, std::int64_t upper_bound)
      : words_(words), network_(words, variables), upper_bound_(upper_bound) {}

  // A negative arity makes the function one that later ones can share, by a negative count.
  void read_function() {
    const std::int64_t arity = words_.integer("a function's arity", -most_count, most_count);
    const Tuple scope = network_.read_scope(std::abs(arity));
    if (words_.peek() == "-1") refuse_keyword();
    network_.check_scope(scope);
    Network::Sum& sum = network_.sum_of(scope);
    Costs costs{scope, read_cost(words_, "a default cost"), {}};
    const std::int64_t count =
        words_.integer("a number of tuples", -std::ssize(shared_), most_count);
    if (count < 0) costs = shared(-count - 1, scope);
    for (std::int64_t i = 0; i < count; ++i) {
      Tuple values = network_.read_values(scope);
      costs.listed[std::move(values)] = read_cost(words_, "a cost");
    }
    if ((listed_ += costs.listed.size()) > most_rows_read) {
      words_.fail("the functions list too many tuples", ProblemError::Kind::too_large);
    }
    sum.usual += capped(costs.usual);
    for (const auto& [values, cost] : costs.listed) {
      sum.differences[values] += capped(cost) - capped(costs.usual);
    }
    if (arity < 0) shared_.push_back(std::move(costs));
  }

  std::optional<Utility> emit(const RowSink& sink) {
    if (network_.emit(sink, upper_bound_) < upper_bound_) return std::nullopt;
    return upper_bound_;
  }

 private:
  struct Costs {
    Tuple scope;
    std::int64_t usual;
    std::map<Tuple, std::int64_t> listed;
  };

  // After a default cost of -1 comes the name of a function whose costs are not listed.
  [[noreturn]] void refuse_keyword() {
    constexpr std::array arithmetic{"<", "<=", "=", ">=", ">", "disj", "sdisj"};
    words_.word("a default cost");
    if (words_.peek_number()) words_.refuse("negative costs", "found \"-1\"");
    if (words_.peek().empty()) words_.fail("the text ends before a function's keyword");
    words_.refuse_next(std::ranges::count(arithmetic, words_.peek()) != 0
                           ? "arithmetic functions in intension"
                           : "global cost functions");
  }

  Utility capped(std::int64_t cost) const { return std::min(cost, upper_bound_); }

  const Costs& shared(std::size_t number, const Tuple& scope) const {
    const auto size_of = [&](std::uint32_t variable) { return network_.entries_of({variable}); };
    if (!std::ranges::equal(scope, shared_[number].scope, {}, size_of, size_of)) {
      words_.refuse("shared functions on other domains than their own",
                    "this use of number " + std::to_string(number + 1));
    }
    return shared_[number];
  }

  Words& words_;
  Network network_;
  std::int64_t upper_bound_;
  std::vector<Costs> shared_;
  std::uint64_t listed_ = 0;
};

std::optional<Utility> parse_wcsp(Words words, const RowSink& sink) {
  const std::string_view name = words.word("the problem's name");
  if (name.starts_with('#') && !words.peek_number()) words.fail_for(name, "the problem's name");
  const std::int64_t variables = words.integer("the number of variables", 0, most_count);
  words.integer("the size of the largest domain", 0, most_count);
  const std::int64_t functions = words.integer("the number of functions", 0, most_count);
  const std::int64_t upper_bound = read_cost(words, "the upper bound");
  if (upper_bound == 0)
    words.fail("the problem is infeasible: its upper bound is 0", ProblemError::Kind::infeasible);
  WcspReader reader(words, variables, upper_bound);
  for (std::int64_t i = 0; i < functions; ++i) reader.read_function();
  words.expect_end();
  return reader.emit(sink);
}

std::optional<Utility> parse_uai(Words words, const RowSink& sink) {
  if (!is_uai_kind(words.peek())) words.fail_for(words.word("MARKOV or BAYES"), "MARKOV or BAYES");
  words.word("MARKOV or BAYES");
  Network network(words, words.integer("the number of variables", 0, most_count));
  std::vector<Tuple> scopes;
  for (auto left = words.integer("the number of functions", 0, most_count); left > 0; --left) {
    scopes.push_back(network.read_scope(words.integer("a function's arity", 0, most_count)));
    network.check_scope(scopes.back());
  }
  for (const Tuple& scope : scopes) {
    const auto entries = static_cast<std::int64_t>(std::min(network.entries_of(scope), 0x1p62));
    words.integer("the number of a table's entries", entries, entries);
    Network::Sum& sum = network.sum_of(scope);
    Tuple values(scope.size());
    do {
      if (words.comes_negative())
        words.refuse_next("negative entries, such as the logarithms of an LG file,");
      sum.differences[values] += std::log(words.non_negative_real("an entry that is not negative"));
    } while (network.advance(scope, values));
  }
  if (words.peek_number()) words.refuse_next("evidence and other numbers after the last table");
  words.expect_end();
  network.emit(sink);
  return std::nullopt;
}

// Any word can be a WCSP's name, so a text is taken for another format only once it has failed.
template <typename Parse>
std::optional<Utility> read(std::string_view own_format, const Parse& parse, std::string_view text,
                            const RowSink& sink) {
  try {
    return parse(Words(text), sink);
  } catch (const ProblemError&) {
    Words words(text);
    const std::string format = format_of(words);
    if (format.empty() || format == own_format) throw;
    words.word("the first word");
    words.fail("the text seems to be in the " + format + " format, which " +
               (format == "WCSP"  ? "gpu.read_wcsp reads"
                : format == "UAI" ? "gpu.read_uai reads"
                                  : "is not supported"));
  }
}

}  // namespace

std::optional<Utility> read_wcsp(std::string_view text, const RowSink& sink) {
  return read("WCSP", parse_wcsp, text, sink);
}

std::optional<Utility> read_uai(std::string_view text, const RowSink& sink) {
  return read("UAI", parse_uai, text, sink);
}

}  // namespace pg_gpu::solver
