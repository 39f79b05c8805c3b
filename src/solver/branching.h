#pragma once

// Branch and bound with forward checking, over some variables while the others keep their values.

#include <functional>
#include <random>

#include "solver/scores.h"

namespace pg_gpu::solver {

// Counts work, in about the time of reading one entry, so that a search repeats exactly.
class Effort {
 public:
  explicit Effort(const std::function<void()>& heed) : heed_(heed) {}

  std::uint64_t spent() const { return spent_; }
  void spend(std::uint64_t work) {
    constexpr int bits_between_heeds = 16;
    if ((spent_ + work) >> bits_between_heeds != spent_ >> bits_between_heeds) heed_();
    spent_ += work;
  }

 private:
  const std::function<void()>& heed_;
  std::uint64_t spent_ = 0;
};

class Branching {
 public:
  // It recurses once for each.
  static constexpr std::size_t most_variables = 1024;

  Branching(const Scores& scores, Effort& effort, std::minstd_rand& random);

  struct Outcome {
    Score change = 0;  // Of the total.
    bool is_complete = false;
  };
  // Gives the `free` variables the best values that it finds, if their functions then score no more
  // than they did, and less than `limit`. It may do the work of reading a row of each function for
  // each of them, `passes` times.
  Outcome improve(std::span<const Variable> free, Values& values, Score limit, double passes);

 private:
  // For each value of a variable, the sum of the functions in which it alone is open.
  std::span<Score> row_of(Variable variable);
  Variable last_open(FunctionId function) const;
  std::size_t most_constrained(std::size_t depth, Score slack);
  void branch(std::size_t depth, Score lower_bound);
  void descend(std::size_t depth, Score lower_bound);

  const Scores& scores_;
  Effort& effort_;
  std::minstd_rand& random_;

  struct State {
    std::size_t row_start = 0;
    Score least = 0;  // In its row.
    bool is_open = false;
    double conflicts = 1;  // They outlast a call, and lead later ones to what is hard.
  };
  std::vector<State> variables_;
  std::vector<Score> rows_;
  std::vector<std::uint32_t> open_counts_;  // By function.
  std::vector<Variable> changed_;           // Their former rows and least lie in `trail_`.
  std::vector<Score> trail_;

  std::vector<Variable> order_;  // Those that have values come first.
  Values* values_ = nullptr;
  std::vector<std::pair<Variable, std::uint32_t>> best_;
  Score limit_ = 0;
  std::uint64_t deadline_ = 0;  // In Effort.
};

}  // namespace pg_gpu::solver
