#include "solver/formats.h"

#include <strings.h>

#include <algorithm>
#include <cmath>

#include "solver/network.h"

namespace pg_gpu::solver {
namespace {

using Tuple = Network::Tuple;

constexpr std::int64_t most_count = INT32_MAX;
constexpr auto most_arity = static_cast<std::int64_t>(most_function_variables);

class WcspReader {
 public:
  WcspReader(Words& words, std::int64_t variables, std::int64_t upper_bound)
      : words_(words), network_(words, variables), upper_bound_(upper_bound) {}

  // A negative arity makes the function one that later ones can share, by a negative count.
  void read_function() {
    const std::int64_t arity = words_.integer("a function's arity", -most_arity, most_arity);
    const Tuple scope = network_.read_scope(std::abs(arity));
    Network::Sum& sum = network_.sum_of(scope);
    Costs costs{scope, words_.integer("a default cost", -1, INT64_MAX), {}};
    if (costs.usual < 0) words_.fail("only functions that list their costs can be read");
    const std::int64_t count =
        words_.integer("a number of tuples", -std::ssize(shared_), most_count);
    if (count < 0) costs = shared(-count - 1, scope);
    for (std::int64_t i = 0; i < count; ++i) {
      Tuple values = network_.read_values(scope);
      costs.listed[std::move(values)] = words_.integer("a cost", 0, INT64_MAX);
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

  void emit(const RowSink& sink) { network_.emit(sink, upper_bound_); }

 private:
  struct Costs {
    Tuple scope;
    std::int64_t usual;
    std::map<Tuple, std::int64_t> listed;
  };

  Utility capped(std::int64_t cost) const { return std::min(cost, upper_bound_); }

  const Costs& shared(std::size_t number, const Tuple& scope) const {
    const auto size_of = [&](std::uint32_t variable) { return network_.entries_of({variable}); };
    if (!std::ranges::equal(scope, shared_[number].scope, {}, size_of, size_of)) {
      words_.fail("a shared function is used for variables of other domains");
    }
    return shared_[number];
  }

  Words& words_;
  Network network_;
  std::int64_t upper_bound_;
  std::vector<Costs> shared_;
  std::uint64_t listed_ = 0;
};

}  // namespace

void read_wcsp(std::string_view text, const RowSink& sink) {
  Words words(text);
  words.word("the problem's name");
  const std::int64_t variables = words.integer("the number of variables", 0, most_count);
  words.integer("the size of the largest domain", 0, most_count);
  const std::int64_t functions = words.integer("the number of functions", 0, most_count);
  const std::int64_t upper_bound = words.integer("the upper bound", 1, INT64_MAX);
  WcspReader reader(words, variables, upper_bound);
  for (std::int64_t i = 0; i < functions; ++i) reader.read_function();
  words.expect_end();
  reader.emit(sink);
}

void read_uai(std::string_view text, const RowSink& sink) {
  Words words(text);
  const std::string kind(words.word("MARKOV or BAYES"));
  if (strcasecmp(kind.c_str(), "MARKOV") != 0 && strcasecmp(kind.c_str(), "BAYES") != 0) {
    words.fail_for(kind, "MARKOV or BAYES");
  }
  Network network(words, words.integer("the number of variables", 0, most_count));
  std::vector<Tuple> scopes;
  for (auto left = words.integer("the number of functions", 0, most_count); left > 0; --left) {
    scopes.push_back(network.read_scope(words.integer("a function's arity", 0, most_arity)));
  }
  for (const Tuple& scope : scopes) {
    const auto entries = static_cast<std::int64_t>(std::min(network.entries_of(scope), 0x1p62));
    words.integer("the number of a table's entries", entries, entries);
    Network::Sum& sum = network.sum_of(scope);
    Tuple values(scope.size());
    do {
      sum.differences[values] += std::log(words.non_negative_real("an entry that is not negative"));
    } while (network.advance(scope, values));
  }
  words.expect_end();
  network.emit(sink);
}

}  // namespace pg_gpu::solver
