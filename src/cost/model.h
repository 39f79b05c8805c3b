#pragma once

// What work on a device costs: for each step of a run, milliseconds as a linear function of
// features that the planner can estimate.

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <utility>

namespace pg_gpu::cost {

enum class DeviceKind : std::uint8_t { host, cuda };

enum class Step : std::uint8_t {
  scan,
  join,
  aggregate,
  sort,
  // These take place in the backend, or between it and the engine.
  rank,       // The backend orders texts under a collation.
  compute,    // It evaluates an expression for distinct values.
  feed,       // Native rows go to the device.
  hand_back,  // A run is requested, and its result becomes PostgreSQL's rows.
  heap_read,  // Pages that the cache lacks are read and packed.
  compile,
};
inline constexpr std::size_t step_count = static_cast<std::size_t>(Step::compile) + 1;

enum class Feature : std::uint8_t {
  calls,         // Launches, requests or compilations.
  rows,          // Scanned, probed, aggregated, sorted or moved.
  values,        // Rows times columns.
  operations,    // Rows times the functions applied to each.
  stored_rows,   // Entries of a join's table, or groups.
  cache_misses,  // Visits to a table that is too large for the processor's caches.
  output_rows,
  comparisons,
  pages,
};
inline constexpr std::size_t feature_count = static_cast<std::size_t>(Feature::pages) + 1;

// A number for each feature: how much there is of it, or what one of it costs.
class FeatureVector {
 public:
  constexpr FeatureVector() = default;
  constexpr FeatureVector(std::initializer_list<std::pair<Feature, double>> entries) {
    for (const auto& [feature, value] : entries) (*this)[feature] = value;
  }

  constexpr double& operator[](Feature feature) {
    return values_[static_cast<std::size_t>(feature)];
  }
  constexpr double operator[](Feature feature) const {
    return values_[static_cast<std::size_t>(feature)];
  }

  double dot(const FeatureVector& other) const;

 private:
  std::array<double, feature_count> values_{};
};

struct Work {
  Step step;
  FeatureVector amounts;
};

class Model {
 public:
  // The shipped weights. `threads` matters to the host device alone.
  static Model prior(DeviceKind kind, unsigned threads);

  double milliseconds(const Work& work) const;

  // The same time in the units of PostgreSQL's planner, and back.
  double planner_cost(const Work& work) const { return milliseconds(work) / native_unit_ms_; }
  double native_milliseconds(double cost) const { return cost * native_unit_ms_; }

 private:
  std::array<FeatureVector, step_count> weights_ns_{};
  // Sequential plans over cached pages take from 2 to 15 microseconds a unit. The low end makes
  // the device win only where it clearly does.
  double native_unit_ms_ = 0.0025;
};

}  // namespace pg_gpu::cost
