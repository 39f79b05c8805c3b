#include "cost/experience.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace pg_gpu::cost {
namespace {

// Once a place has lost all its work, only time can tell that it has recovered.
constexpr double slowdown_half_life_seconds = 30;
constexpr double slowdown_gain = 0.15;
constexpr double observation_gain = 0.3;
constexpr double largest_surprise = 1.7;
// A statement whose times scatter this much counts half for the slowdown.
constexpr double tolerable_scatter = 0.2;
constexpr std::uint32_t runs_in_a_mean = 32;
constexpr std::uint32_t runs_in_a_scatter = 8;
// Early runs meet cold caches and the work of preparing, which only ever add time.
constexpr std::uint32_t early_runs = 3;
constexpr double early_scatter = 0.7;

// How far models are expected to err: a new statement needs this lead to go to the device, and one
// with a measured native time is tried there twice despite this lag.
constexpr double model_margin = 1.5;
constexpr double measured_margin = 1.05;
constexpr std::uint32_t most_runs_between_trials = 256;
constexpr std::uint32_t most_counted_runs = 1U << 30;
// A statement that has been repeated is expected to come as often again, and so many times more.
constexpr double expected_further_runs = 32;
constexpr double greatest_reading_factor = 1e4;

constexpr double varying_ratio = 4;
constexpr int cursors_to_trust = 2;
constexpr int cursors_to_trust_again = 16;
// A device that takes no longer stays within 1.5 times any native time, plus 5 ms.
constexpr double harmless_ms = 3;
constexpr double shortest_hedge_ms = 0.5;
constexpr int losses_to_doubt = 16;
constexpr int losses_to_probe = 48;
constexpr int overruns_to_stop = 2;
constexpr std::uint32_t runs_between_vain_hedges = 32;

// Unlike std::clamp, it takes NaN for the least.
double bounded(double value, double least, double most) {
  return value >= least ? std::min(value, most) : least;
}

// Caching can save no more than the native plan takes.
void invest(Choice& choice, const Experience& experience, const PredictedTimes& predicted) {
  choice.loading_budget_ms = predicted.native_ms * (experience.runs + expected_further_runs);
  choice.invests = predicted.reading_lasts && predicted.reading_ms <= choice.loading_budget_ms;
}

// A failed trial and the native run together stay within 1.5 times that run, plus 5 ms.
double trial_deadline(double native_ms) { return 0.4 * native_ms + 3; }

bool may_try(const Experience& experience, double loss_ms) {
  return experience.runs >= experience.next_trial && loss_ms <= experience.credit_ms;
}

// A wrong estimate of rows can make a good device plan look bad, and only running it shows that.
// The first run there may have met a loader.
bool deserves_free_trial(const Experience& experience, const PredictedTimes& predicted) {
  constexpr double least_native_ms = 10;
  constexpr double greatest_error = 10;
  constexpr std::uint32_t most_runs = 8;
  return experience.device.runs < 2 && experience.next_trial == 0 && experience.native.runs != 0 &&
         experience.runs != 0 && experience.runs < most_runs &&
         predicted.native_ms > least_native_ms &&
         predicted.device_ms < greatest_error * predicted.native_ms &&
         2 * predicted.least_device_ms < trial_deadline(predicted.native_ms);
}

Choice natively(const char* reason) { return {.place = Place::native, .reason = reason}; }

double deadline_for(const Experience& experience, double native_ms, double expected_ms) {
  if (experience.native.runs == 0) return loosest_deadline(std::max(native_ms, 5 * expected_ms));
  return std::max(1.5 * native_ms, 3 * expected_ms) + 5;
}

// What a run may take that also loads. That may be a little more than a native run,
// as it ends all waiting. A prediction that was never checked counts only as far as the scans that
// the native plan is sure to make bear it out.
double allowance_for(const Experience& experience, const PredictedTimes& predicted) {
  const double native_ms = predicted.native_ms;
  if (!predicted.reading_lasts) return native_ms / 4;
  if (experience.native.runs != 0) return experience.device.runs == 0 ? 1.1 * native_ms : native_ms;
  const double sure_ms = predicted.least_native_ms;
  const double likely_ms = std::min({std::sqrt(sure_ms * native_ms), 3 * sure_ms, native_ms});
  return std::max(native_ms / 10, 1.2 * likely_ms);
}

// The device would gain, once all is prepared.
Choice choose_when(const Experience& experience, const PredictedTimes& predicted, double warm_ms) {
  const double native_ms = predicted.native_ms;
  const double allowed_ms = allowance_for(experience, predicted);
  const double reading_ms = predicted.reading_ms * std::max(experience.reading_factor, 1.0F);
  const double cold_ms = warm_ms + reading_ms;
  if (cold_ms > std::max(allowed_ms, 1.1 * warm_ms)) {
    if (!predicted.reading_lasts) return natively(new_expression);
    Choice choice = natively(not_cached);
    const bool repays_at_once = predicted.has_spare_cores &&
                                predicted.shortcut != Shortcut::early_stop &&
                                2 * (native_ms - warm_ms) > predicted.reading_ms;
    if (experience.runs != 0 || repays_at_once) invest(choice, experience, predicted);
    return choice;
  }
  return {.place = Place::device,
          .deadline_ms = deadline_for(experience, native_ms, cold_ms),
          .loading_ms = 1.3 * native_ms + harmless_ms,
          .callback_ms = std::max(native_ms, 2 * warm_ms) + harmless_ms};
}

Choice choose_native_or_device(const Experience& experience, const PredictedTimes& predicted) {
  const double native_ms = predicted.native_ms;
  const double warm_ms = predicted.device_ms + predicted.queue_ms;
  const double margin = experience.native.runs == 0  ? model_margin
                        : experience.device.runs < 2 ? 1 / model_margin
                                                     : measured_margin;
  if (warm_ms * margin < native_ms) {
    Choice choice = choose_when(experience, predicted, warm_ms);
    // One native time, or none, is little to go by.
    const double loss_ms = std::max(native_ms - warm_ms, 0.0);
    const bool is_doubtful =
        experience.native.runs < 2 && native_ms < 3 * warm_ms && experience.next_trial == 0;
    if (choice.place == Place::device && experience.device.runs >= 2 &&
        (is_doubtful || may_try(experience, loss_ms))) {
      // A native plan that has never run may take hours, and one that is far slower need not end to
      // show that it still is. After twice the device's time it has lost, and both together have
      // taken at most 1.5 times its own.
      if (predicted.may_hedge && (experience.native.runs == 0 || native_ms > 4 * warm_ms)) {
        choice.hedge = {2 * warm_ms, 2 * warm_ms, 2 * warm_ms};
      } else {
        choice = natively(native_trial);
      }
      choice.is_trial = true;
      choice.loss_ms = loss_ms;
    }
    return choice;
  }

  const double deadline_ms = trial_deadline(native_ms);
  const bool is_free = deserves_free_trial(experience, predicted);
  Choice choice = natively(native_is_cheaper);
  if (!is_free && !may_try(experience, deadline_ms + predicted.reading_ms)) return choice;
  if (predicted.reading_ms > deadline_ms / 4) {
    invest(choice, experience, predicted);
    choice.is_trial = choice.invests && !is_free;
    choice.loss_ms = predicted.reading_ms;
    return choice;
  }
  return {
      .place = Place::device, .is_trial = true, .loss_ms = deadline_ms, .deadline_ms = deadline_ms};
}

// The longest of its recent runs that have beaten both the device and, by far, its slow runs; or 0.
double quick_native_ms(const Experience& experience, double device_ms) {
  const RecentTimes& native = experience.recent_native;
  return native.longest_below_ms(std::min(device_ms, native.longest_ms() / varying_ratio));
}

// Running the native plan for as long as the device would take costs at most twice the better of
// the two. New constants get less where luck would leave no more than a look-up in an index, or
// where all constants seem to be slow.
HedgeLengths hedge_for(const Experience& experience, const PredictedTimes& predicted,
                       double device_ms, bool is_trial) {
  // Should the device fail too, the native plan begins again. A trial that is cut off has had
  // nearly all the time that a run may lose.
  const double full_ms = std::min(device_ms, (is_trial ? 0.1 : 0.4) * predicted.native_ms);
  const bool is_in_doubt = experience.lost_hedges >= losses_to_doubt;
  // Only a full hedge would notice that the rows have changed, so that is tried now and then.
  const double covered_ms = experience.lost_hedges == losses_to_probe ? full_ms
                            : is_in_doubt                             ? 0
                                          : 3 * quick_native_ms(experience, device_ms);
  const auto length = [&](double share) {
    return std::max(std::min(std::max(share * device_ms, covered_ms), full_ms), shortest_hedge_ms);
  };
  const double first_share = predicted.shortcut != Shortcut::early_stop ? 1.0 / 8
                             : is_in_doubt                              ? 1.0 / 4
                                                                        : 1;
  // Even the shortest hedge has a plan to start and to stop.
  const bool is_refuted = predicted.shortcut == Shortcut::index && covered_ms == 0 &&
                          experience.runs % runs_between_vain_hedges != 0;
  return {length(first_share), length(1), is_refuted ? 0 : length(1.0 / 32)};
}

// The constants that let a native scan stop soonest are those that give a device the most rows, so
// beside such a scan no time of the device's is safe to rely on.
bool may_lose_to_native(const Experience& experience, const PredictedTimes& predicted,
                        double device_ms) {
  if (predicted.shortcut == Shortcut::early_stop)
    return predicted.least_native_ms < std::max(device_ms, harmless_ms);
  if (quick_native_ms(experience, device_ms) != 0) return true;
  // Such a plan begins with a step that cannot be interrupted, such as clearing a large hash table.
  if (experience.overrun_hedges == overruns_to_stop &&
      experience.runs % runs_between_vain_hedges != 0)
    return false;
  // What cannot be hedged is not given up on a mere suspicion, or every join over an index would
  // be.
  return predicted.shortcut == Shortcut::index && predicted.may_hedge &&
         predicted.least_native_ms < device_ms && device_ms > harmless_ms;
}

Choice hedged(Choice choice, const Experience& experience, const PredictedTimes& predicted) {
  if (choice.is_native() || choice.hedge.full_ms != 0) return choice;
  double device_ms = predicted.device_ms + predicted.queue_ms + predicted.reading_ms;
  if (experience.recent_device.vary())
    device_ms = std::max(device_ms, experience.recent_device.longest_ms());
  if (!may_lose_to_native(experience, predicted, device_ms)) return choice;
  if (!predicted.may_hedge) return natively(may_end_early);
  choice.hedge = hedge_for(experience, predicted, device_ms, choice.is_trial);
  return choice;
}

}  // namespace

double Slowdown::logarithm(double now_seconds) const {
  return logarithm_ *
         std::exp2(-std::max(now_seconds - updated_seconds_, 0.0) / slowdown_half_life_seconds);
}

double Slowdown::factor(double now_seconds) const { return std::exp(logarithm(now_seconds)); }

void Slowdown::observe(double surprise, double trust, double now_seconds) {
  const double limit = std::log(greatest_factor);
  const double present = logarithm(now_seconds);
  const double gap = std::clamp(surprise, -limit, limit) - present;
  logarithm_ =
      present + slowdown_gain * trust * std::clamp(gap, -largest_surprise, largest_surprise);
  updated_seconds_ = now_seconds;
}

void ObservedTime::observe(double measured_ms, Slowdown& slowdown, double now_seconds) {
  if (std::isnan(measured_ms)) return;
  measured_ms = bounded(measured_ms, least_ms, most_ms);
  runs = std::min(runs + 1, most_counted_runs);
  const auto measured = static_cast<float>(std::log(measured_ms));
  const auto limit = static_cast<float>(std::log(Slowdown::greatest_factor));
  const float surprise = std::clamp(measured - mean, -limit, limit);
  const float step = std::min(std::abs(measured - std::exchange(last, measured)), limit);
  const bool is_early = runs <= early_runs;
  if (runs > 1) {
    // An early run that is faster, or a little slower, tells of nothing unusual.
    const double trust = 1 / (1 + std::pow(scatter / tolerable_scatter, 2));
    slowdown.observe(is_early && surprise < early_scatter ? 0 : surprise, trust, now_seconds);
    scatter += (step - scatter) / static_cast<float>(std::min(runs - 1, runs_in_a_scatter));
  }
  const bool starts_anew = runs == 1 || (is_early && surprise < 0);
  mean =
      starts_anew ? measured : mean + surprise / static_cast<float>(std::min(runs, runs_in_a_mean));

  double usual_ms = measured_ms / slowdown.factor(now_seconds);
  if (!starts_anew) {
    // A run can be slow by chance, but not fast.
    const double own = std::log(usual_ms / milliseconds);
    usual_ms = milliseconds *
               std::exp(observation_gain * (own < 0 ? 2 * own : std::min(own, largest_surprise)));
  }
  milliseconds = static_cast<float>(bounded(usual_ms, least_ms, most_ms));
}

void RecentTimes::add(double measured_ms) {
  std::shift_right(newest_first_.begin(), newest_first_.end(), 1);
  newest_first_[0] = static_cast<float>(bounded(measured_ms, least_ms, most_ms));
}

void RecentTimes::renew_longest() {
  auto* longest = std::ranges::max_element(newest_first_);
  std::rotate(newest_first_.begin(), longest, longest + 1);
}

double RecentTimes::longest_below_ms(double bound_ms) const {
  double longest = 0;
  for (const float ms : newest_first_) {
    if (ms < bound_ms) longest = std::max<double>(longest, ms);
  }
  return longest;
}

bool RecentTimes::vary() const { return longest_below_ms(longest_ms() / varying_ratio) != 0; }

// The first two are free: that many runs may pass before the columns are even asked for.
void PlanningBackoff::count_native_run(double run_ms) {
  constexpr int free_plannings = 2;
  constexpr int most_doublings = 6;
  if (planning_ms_ != 0) {
    if (plannings_ < free_plannings + most_doublings) ++plannings_;
    const int doublings = plannings_ - free_plannings;
    owed_ms_ = doublings > 0 ? std::ldexp(planning_ms_, doublings) : 0;
    planning_ms_ = 0;
  }
  owed_ms_ = static_cast<float>(std::max(owed_ms_ - bounded(run_ms, 0, most_ms), 0.0));
}

double Experience::native_ms() const {
  return recent_native.vary() ? std::max<double>(recent_native.longest_ms(), native.milliseconds)
                              : native.milliseconds;
}

bool Experience::is_read_to_the_end() const { return cursors_read >= cursors_to_trust; }

void Experience::count_cursor(bool was_read_to_the_end) {
  cursors_read =
      static_cast<std::int8_t>(was_read_to_the_end ? std::min(cursors_read + 1, cursors_to_trust)
                                                   : cursors_to_trust - cursors_to_trust_again);
}

void Experience::count_hedge(bool has_won, bool has_overrun) {
  overrun_hedges =
      static_cast<std::uint8_t>(has_overrun ? std::min(overrun_hedges + 1, overruns_to_stop) : 0);
  lost_hedges = static_cast<std::uint8_t>(has_won                          ? 0
                                          : lost_hedges == losses_to_probe ? losses_to_doubt
                                                                           : lost_hedges + 1);
  if (!has_won) recent_native.renew_longest();
}

void Experience::count_run(double best_ms) {
  runs = std::min(runs + 1, most_counted_runs);
  reading_factor *= 1 - trial_budget;
  credit_ms = static_cast<float>(
      std::min(credit_ms + trial_budget * bounded(best_ms, 0, most_ms), most_ms));
}

void Experience::count_trial(double loss_ms) {
  credit_ms = static_cast<float>(std::max(credit_ms - bounded(loss_ms, 0, most_ms), -most_ms));
  next_trial = runs + std::min(runs + 1, most_runs_between_trials);
}

// The load was cut off, so its true time is unknown. It is taken for four times what was spent.
void Experience::count_slow_reading(double reading_ms, double lost_ms) {
  reading_factor =
      static_cast<float>(bounded(4 * lost_ms / reading_ms, 1, greatest_reading_factor));
}

bool favours_host(const Experience& experience, const PredictedTimes& predicted) {
  // A smaller gain would never repay copying the columns to the host.
  constexpr double least_gain_ms = 1;
  if (experience.host.runs < 2)
    return predicted.host_ms * model_margin + least_gain_ms < predicted.device_ms;
  // Runs that were slow for a passing reason must not keep a statement from the GPU for good.
  const bool rests_on_old_runs = experience.device.milliseconds > predicted.host_ms &&
                                 model_margin * predicted.device_ms < predicted.native_ms;
  const bool is_trial_due =
      std::has_single_bit(experience.runs) || experience.runs % most_runs_between_trials == 0;
  if (rests_on_old_runs && is_trial_due) return false;
  return predicted.host_ms * measured_margin < predicted.device_ms;
}

Choice choose(Experience experience, PredictedTimes predicted) {
  if (!favours_host(experience, predicted))
    return hedged(choose_native_or_device(experience, predicted), experience, predicted);
  // Most of the queueing is for the cores, which the host device needs too.
  predicted.queue_ms *= predicted.host_ms / predicted.device_ms;
  predicted.device_ms = predicted.host_ms;
  if (experience.host.runs != 0) experience.device = experience.host;
  Choice choice = choose_native_or_device(experience, predicted);
  if (choice.place == Place::native) return choice;
  choice.place = Place::host;
  return hedged(choice, experience, predicted);
}

}  // namespace pg_gpu::cost
