#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cost/fit.h"

namespace pg_gpu::cost {

// A model, and the latest observations of each subject. It holds no pointer, so that it can lie in
// shared memory and in a file.
class Learner {
 public:
  static constexpr std::size_t kept_samples = 256;

  explicit Learner(const Model& prior) : prior_(prior), model_(prior) {}

  const Model& model() const { return model_; }
  void observe(Subject subject, const Sample& sample);
  std::vector<Sample> newest_first(Subject subject) const;
  const Model& prior() const { return prior_; }
  void adopt(Subject subject, const Model& fitted);
  // By hand. It is then also where later fits start from.
  void set(Term term, double nanoseconds);

  struct Record {
    std::uint64_t samples = 0;
    std::optional<double> error;  // The median share by which the latest predictions were off.
  };
  // Of the samples that had any work of the named model.
  Record record_of(std::string_view model) const;

  // `machine` names the hardware. False, with errno set, if the file could not be written.
  bool save(const std::string& path, const std::string& machine) const;
  // Returns what is wrong with the file, if it leaves this as it was; for no file, an empty text.
  std::optional<std::string> load(const std::string& path, const std::string& machine);

  bool is_frozen = false;

 private:
  struct Observation {
    Sample sample;
    double predicted_ms = 0;  // Before it was known.
  };
  struct Observations {
    std::uint64_t count = 0;
    std::array<Observation, kept_samples> latest;

    std::size_t size() const { return std::min<std::uint64_t>(count, kept_samples); }
    const Observation& of_age(std::size_t age) const {
      return latest[(count - 1 - age) % kept_samples];
    }
  };

  Model prior_;
  Model model_;
  std::array<Observations, subject_count> observations_;
};

}  // namespace pg_gpu::cost
