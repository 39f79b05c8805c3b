#include "cost/learner.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <sstream>
#include <type_traits>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace pg_gpu::cost {
namespace {

static_assert(std::is_trivially_copyable_v<Learner>);

// Raise it with every change of Learner's layout or of the terms.
constexpr std::string_view format = "pg_gpu-costs-3\n";
constexpr std::size_t recent_samples = 50;

std::string checksum_of(std::string_view bytes) {
  return std::to_string(XXH3_64bits(bytes.data(), bytes.size())) + '\n';
}

}  // namespace

void Learner::observe(Subject subject, const Sample& sample) {
  const double predicted_ms = model_.milliseconds(sample.work);
  if (!(sample.milliseconds > 0 && predicted_ms > 0 && std::isfinite(predicted_ms))) return;
  Observations& all = observations_[static_cast<std::size_t>(subject)];
  all.latest[all.count++ % kept_samples] = {sample, predicted_ms};
}

std::vector<Sample> Learner::newest_first(Subject subject) const {
  const Observations& all = observations_[static_cast<std::size_t>(subject)];
  std::vector<Sample> samples(all.size());
  for (std::size_t age = 0; age < samples.size(); ++age) samples[age] = all.of_age(age).sample;
  return samples;
}

void Learner::adopt(Subject subject, const Model& fitted) {
  for (std::size_t term = 0; term < term_count; ++term) {
    if (terms[term].subject == subject) model_.nanoseconds[term] = fitted.nanoseconds[term];
  }
}

void Learner::set(Term term, double nanoseconds) {
  const auto index = static_cast<std::size_t>(term);
  prior_.nanoseconds[index] = model_.nanoseconds[index] = nanoseconds;
}

Learner::Record Learner::record_of(std::string_view model) const {
  const auto has_work = [&](const Work& work) {
    for (std::size_t term = 0; term < term_count; ++term) {
      if (terms[term].model == model && work.amounts[term] > 0) return true;
    }
    return false;
  };
  Record record;
  std::vector<double> errors;
  for (const Observations& all : observations_) {
    for (std::size_t age = 0; age < all.size(); ++age) {
      const auto& [sample, predicted_ms] = all.of_age(age);
      if (!has_work(sample.work) || ++record.samples > recent_samples) continue;
      errors.push_back(std::abs(predicted_ms / sample.milliseconds - 1));
    }
  }
  std::ranges::sort(errors);
  if (!errors.empty()) record.error = errors[errors.size() / 2];
  return record;
}

// A line each for the format, the machine and the checksum; then the object's bytes.
bool Learner::save(const std::string& path, const std::string& machine) const {
  const std::string draft = path + ".tmp";
  const std::string bytes(reinterpret_cast<const char*>(this), sizeof(*this));
  std::ofstream file(draft, std::ios::binary);
  file << format << machine << '\n' << checksum_of(bytes) << bytes;
  file.close();
  return file && std::rename(draft.c_str(), path.c_str()) == 0;
}

std::optional<std::string> Learner::load(const std::string& path, const std::string& machine) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) return "";
  const std::string contents = (std::ostringstream() << file.rdbuf()).str();
  std::string_view rest = contents;
  const auto skip = [&](std::string_view expected) {
    const bool is_there = rest.starts_with(expected);
    if (is_there) rest.remove_prefix(expected.size());
    return is_there;
  };
  if (!skip(format)) return "it is damaged, or of another version";
  if (!skip(machine + '\n')) return "it is from other hardware";
  const std::string_view bytes = rest.substr(rest.size() - std::min(rest.size(), sizeof(*this)));
  if (!skip(checksum_of(bytes)) || rest.size() != sizeof(*this)) return "it is damaged";
  std::memcpy(static_cast<void*>(this), bytes.data(), bytes.size());
  return std::nullopt;
}

}  // namespace pg_gpu::cost
