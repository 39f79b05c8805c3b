#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "cost/fit.h"

namespace pg_gpu::cost {

// A model, and the latest observations of each subject. It holds no pointer, so that it can lie in
// shared memory.
class Learner {
 public:
  static constexpr std::size_t kept_samples = 256;

  struct Observation {
    Sample sample;
    double predicted_ms = 0;  // Before it was known.
  };

  explicit Learner(const Model& model) : model_(model) {}

  const Model& model() const { return model_; }
  void adopt(Subject subject, const Model& fitted);
  void set(Term term, double nanoseconds);

  // These pass over what no real run could give.
  void observe(Subject subject, const Sample& sample);
  void restore(Subject subject, const Observation& observation);

  std::size_t samples(Subject subject) const;
  Observation of_age(Subject subject, std::size_t age) const;
  std::vector<Sample> newest_first(Subject subject) const;

  struct Record {
    std::uint64_t samples = 0;
    std::optional<double> error;  // The median share by which the latest predictions were off.
  };
  // Of the samples that had any work of the named model.
  Record record_of(std::string_view model) const;

 private:
  // Each term has one subject, so a row has room for one sample of each.
  struct Row {
    std::array<float, term_count> amounts;
    std::array<float, subject_count> milliseconds;
    std::array<float, subject_count> predicted_ms;
  };

  Model model_;
  std::array<std::uint64_t, subject_count> counts_{};
  std::array<Row, kept_samples> rows_{};
};

}  // namespace pg_gpu::cost
