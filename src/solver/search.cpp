#include "solver/search.h"

#include <algorithm>
#include <cmath>
#include <queue>

#include "solver/branching.h"

namespace pg_gpu::solver {
namespace {

// Amounts of Effort, of which a core does about half a billion in a second.
constexpr std::uint64_t most_work = 4'000'000'000;
constexpr std::uint64_t most_work_once_content = 500'000'000;
constexpr std::uint64_t patience = 50'000'000;

class Search {
 public:
  Search(const Problem& problem, Values start, const std::function<void()>& heed)
      : scores_(problem),
        effort_(heed),
        branching_(scores_, effort_, random_),
        is_taken_(start.size()),
        now_{std::move(start)} {
    for (Variable variable = 0; variable < now_.values.size(); ++variable) {
      if (!scores_.functions_of(variable).empty()) variables_.push_back(variable);
    }
    recount();
    best_ = now_;
  }

  Found run(const std::function<bool(const Values&)>& suffices) && {
    const auto is_enough = [&] { return best_.score < penalty && suffices(best_.values); };
    bool is_content = is_enough();
    std::uint64_t last_gain = 0;
    while (!is_proved_ && best_.score > 0 && effort_.spent() < most_work) {
      if (is_content && effort_.spent() > std::min(last_gain + patience, most_work_once_content)) {
        break;
      }
      const Score before = best_.score;
      // A quarter of the work may prove something, or solve a puzzle that has no good parts.
      if (variables_.size() <= Branching::most_variables && work_on_all_ <= effort_.spent() / 4) {
        search_all();
      } else {
        search_parts();
      }
      if (best_.score == before) continue;
      last_gain = effort_.spent();
      is_content = is_content || is_enough();
    }
    return {std::move(best_.values), is_proved_ || best_.score == 0};
  }

 private:
  struct Assignment {
    Values values;
    Score score = 0;
  };

  std::size_t draw(std::size_t count) { return random_() % count; }

  // Mostly where a function forbids the values, if one does.
  Variable draw_seed() {
    const std::vector<Variable>& some = troubled_.empty() || draw(4) == 0 ? variables_ : troubled_;
    return some[draw(some.size())];
  }

  // Scores the current values, and lists the variables of the functions that forbid them.
  void recount() {
    now_.score = 0;
    troubled_.clear();
    for (FunctionId function = 0; function < scores_.problem().functions.size(); ++function) {
      const Score score = scores_.at(function, now_.values);
      const Scope& scope = scores_.scope_of(function);
      now_.score += score;
      if (score == penalty) troubled_.insert(troubled_.end(), scope.begin(), scope.end());
    }
    effort_.spend(10 * scores_.problem().functions.size() + now_.values.size());
  }

  // Starts afresh each time, with more patience and with the conflicts that it has met.
  void search_all() {
    const std::uint64_t start = effort_.spent();
    const auto [change, is_complete] =
        branching_.improve(variables_, best_.values, penalty, passes_on_all_ *= 1.2);
    best_.score += change;
    if (change < 0) now_ = best_;
    is_proved_ = is_complete;
    work_on_all_ += effort_.spent() - start;
  }

  // A round of neighbourhoods, of up to 65 variables but mostly of few.
  void search_parts() {
    constexpr double passes = 20;
    constexpr int most_idle_rounds = 3;
    recount();
    const Score before = now_.score;
    const std::uint64_t end = effort_.spent() + patience;
    for (std::size_t i = 0; i < variables_.size() && effort_.spent() < end; ++i) {
      const std::size_t size = 2 + draw(std::size_t{4} << draw(5));
      const std::vector<Variable> free = around(draw_seed(), size);
      now_.score += branching_.improve(free, now_.values, now_.score + 1, passes).change;
    }
    if (now_.score >= penalty && !troubled_.empty()) repair();
    if (now_.score < best_.score) best_ = now_;
    idle_rounds_ = now_.score < before ? 0 : idle_rounds_ + 1;
    if (idle_rounds_ == most_idle_rounds) shake();
  }

  // Where nothing may be forbidden, forward checking prunes enough for a far larger neighbourhood.
  void repair() {
    constexpr double passes = 100;
    const Variable seed = troubled_[draw(troubled_.size())];
    const std::vector<Variable> free = around(seed, 32 + draw(256));
    now_.score += branching_.improve(free, now_.values, penalty, passes).change;
  }

  // Leaves a local optimum; now and then from the best one, so as not to drift away.
  void shake() {
    idle_rounds_ = 0;
    if (draw(4) == 0) now_ = best_;
    const Variable seed = draw_seed();
    for (const Variable variable : around(seed, 4 + draw(12))) {
      now_.values[variable] = draw(scores_.problem().domains[variable]);
    }
  }

  // Grows at random, and most readily along tight functions, whose variables can only move
  // together.
  std::vector<Variable> around(Variable seed, std::size_t size) {
    using Reach = std::pair<double, Variable>;
    std::priority_queue<Reach, std::vector<Reach>, std::greater<>> frontier;
    std::vector<Variable> taken;
    for (frontier.emplace(0, seed); !frontier.empty() && taken.size() < size;) {
      const auto [distance, variable] = frontier.top();
      frontier.pop();
      if (is_taken_[variable]) continue;
      is_taken_[variable] = true;
      taken.push_back(variable);
      for (const FunctionId function : scores_.functions_of(variable)) {
        const double length =
            std::pow(scores_.looseness(function), 2) * static_cast<double>(random_());
        for (const Variable other : scores_.scope_of(function)) {
          if (!is_taken_[other]) frontier.emplace(distance + length, other);
        }
        effort_.spend(8 * scores_.scope_of(function).size());
      }
    }
    for (const Variable variable : taken) is_taken_[variable] = false;
    return taken;
  }

  Scores scores_;
  Effort effort_;
  std::minstd_rand random_;
  Branching branching_;
  std::vector<Variable> variables_;  // Those that are in some function.
  std::vector<Variable> troubled_;
  std::vector<bool> is_taken_;
  Assignment now_;
  Assignment best_;
  int idle_rounds_ = 0;
  double passes_on_all_ = 10;
  std::uint64_t work_on_all_ = 0;
  bool is_proved_ = false;
};

}  // namespace

Found search(const Problem& problem, Values start,
             const std::function<bool(const Values&)>& suffices,
             const std::function<void()>& heed) {
  return Search(problem, std::move(start), heed).run(suffices);
}

}  // namespace pg_gpu::solver
