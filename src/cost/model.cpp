#include "cost/model.h"

#include <algorithm>
#include <numeric>

namespace pg_gpu::cost {
namespace {

using enum Feature;

constexpr double nanoseconds_per_ms = 1e6;

// From an H100's measured rates of copying, probing, atomic adds and radix sorting, with some
// slack.
FeatureVector cuda_weights(Step step) {
  switch (step) {
    case Step::scan: return {{calls, 2e4}, {values, 0.002}, {operations, 0.001}};
    case Step::join:
      return {{calls, 6e4},        {rows, 0.005},        {operations, 0.002},
              {stored_rows, 0.05}, {cache_misses, 0.03}, {output_rows, 0.01}};
    case Step::aggregate:
      return {{calls, 4e4},        {rows, 0.005},      {values, 0.01},
              {operations, 0.001}, {stored_rows, 0.1}, {cache_misses, 0.06}};
    case Step::sort: return {{calls, 1e5}, {values, 0.1}};
    case Step::compile: return {{calls, 1.3e8}};
    default: return {};
  }
}

// For one thread, from TPC-H at scale 1. Most probes end at a bitmap, and so miss no cache.
FeatureVector host_weights(Step step) {
  switch (step) {
    case Step::scan: return {{calls, 2e4}, {rows, 0.5}, {values, 0.15}, {operations, 0.2}};
    case Step::join:
      return {{calls, 4e4},      {rows, 1.5},       {operations, 1},
              {stored_rows, 15}, {cache_misses, 3}, {output_rows, 4}};
    case Step::aggregate:
      return {{calls, 4e4},      {rows, 1},         {values, 0.8},
              {operations, 0.4}, {stored_rows, 30}, {cache_misses, 30}};
    case Step::sort: return {{calls, 2e4}, {values, 5}, {comparisons, 3}};
    case Step::compile: return {{calls, 3e8}};
    default: return {};
  }
}

FeatureVector host_weights(Step step, unsigned threads) {
  FeatureVector weights = host_weights(step);
  // Threads share the memory's bandwidth, so each further one adds less than the first.
  const double speedup = 1 + 0.6 * (std::max(threads, 1U) - 1);
  for (std::size_t i = 0; i < feature_count; ++i) {
    const auto feature = static_cast<Feature>(i);
    if (feature != calls) weights[feature] /= speedup;
  }
  return weights;
}

FeatureVector weights_of(Step step, DeviceKind kind, unsigned threads) {
  switch (step) {
    case Step::rank: return {{rows, 1000}, {comparisons, 400}};
    case Step::compute: return {{calls, 1e5}, {rows, 600}};
    case Step::feed: return {{calls, 5e4}, {rows, 40}, {values, 30}};
    case Step::hand_back: return {{calls, 3e5}, {rows, 50}, {values, 25}};
    case Step::heap_read: return {{pages, 3000}, {rows, 30}, {values, 25}};
    default: return kind == DeviceKind::cuda ? cuda_weights(step) : host_weights(step, threads);
  }
}

}  // namespace

double FeatureVector::dot(const FeatureVector& other) const {
  return std::inner_product(values_.begin(), values_.end(), other.values_.begin(), 0.0);
}

Model Model::prior(DeviceKind kind, unsigned threads) {
  Model model;
  for (std::size_t step = 0; step < step_count; ++step) {
    model.weights_ns_[step] = weights_of(static_cast<Step>(step), kind, threads);
  }
  return model;
}

double Model::milliseconds(const Work& work) const {
  return weights_ns_[static_cast<std::size_t>(work.step)].dot(work.amounts) / nanoseconds_per_ms;
}

}  // namespace pg_gpu::cost
