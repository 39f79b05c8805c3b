#pragma once

// Models serve a statement that is new. One that has run is predicted by its own times, which no
// wrong estimate of rows can spoil.

#include <array>
#include <cmath>
#include <cstdint>

namespace pg_gpu::cost {

// Every time that is learned lies between these.
inline constexpr double least_ms = 1e-3;
inline constexpr double most_ms = 1e9;

// How much slower than usual one place is at present: a moving average of how far repeated
// statements' times lie from their own long-run means. Those means owe nothing to it, so no
// feedback can carry it away.
class Slowdown {
 public:
  static constexpr double greatest_factor = 16;  // In either direction.

  double factor(double now_seconds) const;
  // `surprise` is the logarithm of a time over its mean, and `trust` is from 0 to 1.
  void observe(double surprise, double trust, double now_seconds);

 private:
  double logarithm(double now_seconds) const;

  double logarithm_ = 0;
  double updated_seconds_ = 0;
};

// What one statement takes in one place, when that is as fast as usual.
struct ObservedTime {
  float milliseconds = 0;
  std::uint32_t runs = 0;
  // Of the logarithms of its times as they were measured: their long-run mean, the last one, and
  // how far one tends to lie from the one before, as when constants select more or fewer rows.
  float mean = 0;
  float last = 0;
  float scatter = 0;

  void observe(double measured_ms, Slowdown& slowdown, double now_seconds);
};

// A statement's last times in one place. An average would hide that they are of two kinds.
class RecentTimes {
 public:
  void add(double measured_ms);
  // A slow run has come again, though nobody waited to see how slow.
  void renew_longest();

  // These are 0 if there is none.
  double longest_ms() const { return longest_below_ms(INFINITY); }
  double longest_below_ms(double bound_ms) const;
  // Whether some are far shorter than others, as when constants are sometimes rare.
  bool vary() const;

 private:
  std::array<float, 16> newest_first_{};
};

// Spaces out the plannings for a device that end in the native plan, at growing intervals of the
// statement's own running time.
class PlanningBackoff {
 public:
  bool is_due() const { return owed_ms_ <= 0; }
  // It counts only once the plan runs, which EXPLAIN's does not.
  void note_planning(double planning_ms) { planning_ms_ = static_cast<float>(planning_ms); }
  void count_native_run(double run_ms);

 private:
  float planning_ms_ = 0;
  float owed_ms_ = 0;
  std::uint8_t plannings_ = 0;
};

// `device` is the GPU, or the host's cores if there is none. `host` is a GPU's CPU co-processor.
enum class Place : std::uint8_t { native, device, host };
inline constexpr std::size_t place_count = 3;

struct Experience {
  ObservedTime native;
  ObservedTime device;  // With its columns cached and its kernels compiled.
  ObservedTime host;
  std::uint32_t runs = 0;
  std::uint32_t next_trial = 0;  // No trial comes before that many runs.
  float credit_ms = 0;           // What trials may lose.
  float reading_factor = 0;      // At least how much slower than predicted its columns load.
  RecentTimes recent_native;
  RecentTimes recent_device;
  std::uint8_t lost_hedges = 0;     // In a row. Beyond a few, it only goes round.
  std::uint8_t overrun_hedges = 0;  // In a row, up to a few.
  std::int8_t cursors_read = 0;     // To their end, in a row. Negative once one has not been.

  ObservedTime& in(Place place) {
    return place == Place::native ? native : place == Place::device ? device : host;
  }

  // What a device has to beat. A hedge takes care of the quick runs, so it is the slow ones.
  double native_ms() const;
  // Of its clients that take the rows a batch at a time.
  bool is_read_to_the_end() const;
  bool is_abandoned() const { return cursors_read < 0; }

  void count_cursor(bool was_read_to_the_end);
  // That makes up for an abandoned cursor, but says nothing of the next one.
  void count_single_fetch() {
    cursors_read = static_cast<std::int8_t>(cursors_read + (is_abandoned() ? 1 : 0));
  }
  // One has overrun if giving it up took longer than the device would for the statement.
  void count_hedge(bool has_won, bool has_overrun = false);
  // `best_ms` is what the better place is expected to take.
  void count_run(double best_ms);
  void count_trial(double loss_ms);
  // A run met its deadline after `lost_ms`, while it loaded what should have taken `reading_ms`.
  void count_slow_reading(double reading_ms, double lost_ms);
};

// How a native plan may get by without most of the rows that a device would read.
enum class Shortcut : std::uint8_t { none, index, early_stop };

// The times that a choice is between, as predicted for this moment.
struct PredictedTimes {
  double native_ms = 0;
  double device_ms = 0;         // With the columns cached and the kernels compiled.
  double queue_ms = 0;          // For others' work on the device.
  double reading_ms = 0;        // For the pages that the cache lacks.
  double least_device_ms = 0;   // The part of `device_ms` that needs no estimate.
  bool has_spare_cores = true;  // Work in the background would not slow the native plan.
  double host_ms = INFINITY;    // Like `device_ms`.
  bool reading_lasts = true;    // What is read now will serve later runs.
  // With the luckiest constants, and for only the rows that the client is sure to ask for.
  double least_native_ms = 0;
  Shortcut shortcut = Shortcut::none;
  bool may_hedge = true;  // The native plan can be begun and given up, and that does not show.

  double in(Place place) const {
    return place == Place::native ? native_ms : place == Place::device ? device_ms : host_ms;
  }
};

// For how long the native plan runs first, in case it ends. All zero if it does not.
struct HedgeLengths {
  double first_ms = 0;  // For constants that are new.
  double full_ms = 0;
  double least_ms = 0;  // For those that have lost a full one. The rows may have changed since.

  // `lost_ms` is the longest that has lost with the same constants, or 0.
  double after(double lost_ms) const {
    return lost_ms == 0 ? first_ms : lost_ms < full_ms / 2 ? full_ms : least_ms;
  }
};

struct Choice {
  Place place = Place::native;
  const char* reason = nullptr;  // For the native plan.
  bool is_trial = false;         // It is believed to be the worse, and may lose `loss_ms`.
  double loss_ms = 0;
  bool invests = false;           // The columns are to be cached in the background.
  double loading_budget_ms = 0;   // What all such loads for the statement may take together.
  double deadline_ms = 0;         // After which the native plan takes over.
  double loading_ms = INFINITY;   // Or if the columns load too slowly to be done by then.
  double callback_ms = INFINITY;  // Or if a callback is predicted to take longer than this.
  HedgeLengths hedge = {};

  bool is_native() const { return place == Place::native; }
};

inline constexpr const char* native_is_cheaper = "its native plan is cheaper";
inline constexpr const char* native_trial = "a trial of the native plan";
inline constexpr const char* may_end_early = "its native plan may end early";
inline constexpr const char* new_expression =
    "it would have to compute an expression for all rows, with constants that it has not had "
    "before";
inline constexpr const char* not_cached = "the columns are not cached yet";

// The share of a statement's time that trials may cost.
inline constexpr double trial_budget = 0.05;

// For a run of which little is known.
inline double loosest_deadline(double native_ms) { return 2 * native_ms + 50; }

// Whether the host's cores would be quicker than the GPU.
bool favours_host(const Experience& experience, const PredictedTimes& predicted);

Choice choose(Experience experience, PredictedTimes predicted);

}  // namespace pg_gpu::cost
