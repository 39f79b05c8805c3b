#include "solver/answer.h"

#include <algorithm>
#include <utility>

#include "solver/error.h"
#include "solver/search.h"

namespace pg_gpu::solver {
namespace {

// The greatest total under a bound is a knapsack problem, which elimination does not solve.
void check_maximum(const Encoding& encoding, Total total) {
  if (encoding.is_within_bound(total)) return;
  throw malformed("maximising reaches " + text_of(total) +
                  ", but the problem has an upper bound of " +
                  text_of(as_total(*encoding.goal().upper_bound)) +
                  "; use minimize => true, or delete the row whose assignment is {total,<}");
}

[[noreturn]] void give_up(const Encoding& encoding, std::optional<Total> total, Total bound) {
  const std::string best = total ? "the best total found, " + text_of(*total) +
                                       ", is not less than the upper bound " +
                                       text_of(as_total(*encoding.goal().upper_bound))
                                 : "all that were tried are forbidden";
  throw ProblemError(ProblemError::Kind::gave_up,
                     "no feasible assignment was found, though one may exist: " + best +
                         ", and no total is better than " + text_of(bound) +
                         "; a larger max_entries may help");
}

}  // namespace

Answer exact_answer(const Encoding& encoding, const Problem& problem, Solution solution) {
  const Total total = encoding.total_of(problem, solution.values).value();
  encoding.goal().minimizes ? encoding.check_least(total) : check_maximum(encoding, total);
  return {std::move(solution.values), total, total};
}

Answer approximate_answer(const Encoding& encoding, const Problem& problem, Solution solution,
                          const std::function<void()>& heed) {
  const bool minimizes = encoding.goal().minimizes;
  Total bound = encoding.total_at(solution.least, 0).value();
  if (minimizes) encoding.check_least(bound);
  if (encoding.total_of(problem, solution.values) == bound) {
    return exact_answer(encoding, problem, std::move(solution));
  }

  const auto suffices = [&](const Values& values) {
    return !minimizes || encoding.is_within_bound(encoding.total_of(problem, values).value());
  };
  Found found = search(problem, std::move(solution.values), suffices, heed);
  const std::optional<Total> total = encoding.total_of(problem, found.values);
  if (found.is_proved && !total) throw infeasible("every assignment is forbidden");
  if (found.is_proved && problem.type != CostType::f64) bound = *total;
  if (minimizes) encoding.check_least(bound);
  if (!total || !suffices(found.values)) give_up(encoding, total, bound);
  check_maximum(encoding, *total);
  // Floats are rounded differently in the two sums.
  bound = minimizes ? std::min(bound, *total) : std::max(bound, *total);
  return {std::move(found.values), *total, bound};
}

}  // namespace pg_gpu::solver
