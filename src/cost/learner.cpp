#include "cost/learner.h"

#include <algorithm>
#include <cmath>

#include "cost/experience.h"

namespace pg_gpu::cost {
namespace {

constexpr std::size_t recent_samples = 50;
constexpr double most_amount = 1e24;

std::size_t index_of(Subject subject) { return static_cast<std::size_t>(subject); }

}  // namespace

void Learner::adopt(Subject subject, const Model& fitted) {
  for (std::size_t term = 0; term < term_count; ++term) {
    if (terms[term].subject == subject) model_.nanoseconds[term] = fitted.nanoseconds[term];
  }
}

void Learner::set(Term term, double nanoseconds) {
  model_.nanoseconds[static_cast<std::size_t>(term)] = nanoseconds;
}

void Learner::observe(Subject subject, const Sample& sample) {
  restore(subject, {sample, model_.milliseconds(sample.work)});
}

void Learner::restore(Subject subject, const Observation& observation) {
  const auto& [sample, predicted_ms] = observation;
  const auto is_amount = [](double amount) { return amount >= 0 && amount <= most_amount; };
  if (!(sample.milliseconds >= least_ms && sample.milliseconds <= most_ms && predicted_ms > 0) ||
      !std::ranges::all_of(sample.work.amounts, is_amount)) {
    return;
  }
  Row& row = rows_[counts_[index_of(subject)]++ % kept_samples];
  for (std::size_t term = 0; term < term_count; ++term) {
    if (terms[term].subject == subject)
      row.amounts[term] = static_cast<float>(sample.work.amounts[term]);
  }
  row.milliseconds[index_of(subject)] = static_cast<float>(sample.milliseconds);
  row.predicted_ms[index_of(subject)] =
      static_cast<float>(std::clamp(predicted_ms, least_ms, most_ms));
}

std::size_t Learner::samples(Subject subject) const {
  return std::min<std::uint64_t>(counts_[index_of(subject)], kept_samples);
}

Learner::Observation Learner::of_age(Subject subject, std::size_t age) const {
  const Row& row = rows_[(counts_[index_of(subject)] - 1 - age) % kept_samples];
  Observation found{{{}, row.milliseconds[index_of(subject)]}, row.predicted_ms[index_of(subject)]};
  for (std::size_t term = 0; term < term_count; ++term) {
    if (terms[term].subject == subject) found.sample.work.amounts[term] = row.amounts[term];
  }
  return found;
}

std::vector<Sample> Learner::newest_first(Subject subject) const {
  std::vector<Sample> all(samples(subject));
  for (std::size_t age = 0; age < all.size(); ++age) all[age] = of_age(subject, age).sample;
  return all;
}

Learner::Record Learner::record_of(std::string_view model) const {
  const auto has_work = [&](const Work& work) {
    for (std::size_t term = 0; term < term_count; ++term) {
      if (work.amounts[term] > 0 && terms[term].model == model) return true;
    }
    return false;
  };
  Record record;
  std::vector<double> errors;
  const Subject subject = std::ranges::find(terms, model, &TermDefinition::model)->subject;
  for (std::size_t age = 0; age < samples(subject); ++age) {
    const auto [sample, predicted_ms] = of_age(subject, age);
    if (!has_work(sample.work) || ++record.samples > recent_samples) continue;
    errors.push_back(std::abs(predicted_ms / sample.milliseconds - 1));
  }
  std::ranges::sort(errors);
  if (!errors.empty()) record.error = errors[errors.size() / 2];
  return record;
}

}  // namespace pg_gpu::cost
