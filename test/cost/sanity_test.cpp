// Whatever times they are fed, learned numbers stay finite and bounded, and return to normal.

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <memory>
#include <random>

#include "cost/experience.h"
#include "cost/learners.h"
#include "cost/work.h"
#include "postgres/common/recent_table.h"

namespace pg_gpu::cost {
namespace {

// The next time of a statement that takes `usual_ms`.
using Sequence = std::function<double(double usual_ms)>;

class Sanity : public testing::TestWithParam<int> {
 protected:
  double uniform() { return std::uniform_real_distribution<double>()(random_); }
  double normal() { return std::normal_distribution<double>()(random_); }

  // These vary with constants and by chance, while the machine stays as it is.
  std::vector<Sequence> steady_sequences() {
    return {[&](double ms) { return ms * std::exp(0.1 * normal()); },
            [&](double ms) { return ms * std::exp(normal()); },
            [&](double ms) { return ms * static_cast<double>(1 + random_() % 12); },
            [&](double ms) { return ms / std::pow(1 - uniform(), 1.5); },
            [&](double ms) { return uniform() < 0.05 ? ms * 1000 : ms; },
            [&](double ms) { return uniform() < 0.05 ? ms / 1000 : ms; }};
  }

  std::vector<Sequence> hostile_sequences() {
    const auto absurd = [&](double /*ms*/) {
      constexpr std::array<double, 7> times{0, -1, 1e-300, 1e300, INFINITY, NAN, 1};
      return times[random_() % times.size()];
    };
    return {absurd,
            [&](double ms) { return ms * std::exp(40 * normal()); },
            [factor = 1.0](double ms) mutable { return ms * (factor *= 1.2); },
            [factor = 1.0](double ms) mutable { return ms * (factor /= 1.2); },
            [step = 0](double ms) mutable { return ms * std::pow(1.5, ++step % 40); },
            [step = 0](double ms) mutable { return ms * (++step / 50 % 2 == 0 ? 1e6 : 1e-6); }};
  }

  // Of some statements in turn, a millisecond apart.
  void run(const Sequence& sequence, int runs, const std::function<void()>& check) {
    for (int i = 0; i < runs; ++i) {
      const std::size_t number = random_() % statements_.size();
      const double ms = sequence(usual_ms(number));
      statements_[number].native.observe(ms, slowdown_, seconds_ += 0.001);
      statements_[number].count_run(ms);
      if (uniform() < 0.1) statements_[number].count_trial(sequence(1));
      check();
    }
  }

  static double usual_ms(std::size_t number) { return 1 + 7 * static_cast<double>(number); }
  double slowdown() const { return slowdown_.factor(seconds_); }

  std::mt19937 random_{static_cast<unsigned>(GetParam())};
  std::vector<Experience> statements_{static_cast<std::size_t>(1 + GetParam() * GetParam())};
  Slowdown slowdown_;
  double seconds_ = 0;
};

TEST_P(Sanity, NoiseAndSkewAreNoSlowdown) {
  for (const Sequence& sequence : steady_sequences()) {
    statements_.assign(statements_.size(), {});
    run(sequence, 3000, [] {});
    double logarithms = 0;
    double worst = 0;
    run(sequence, 5000, [&] {
      logarithms += std::log(slowdown());
      worst = std::max(worst, std::abs(std::log(slowdown())));
    });
    EXPECT_NEAR(std::exp(logarithms / 5000), 1, 0.15);
    EXPECT_LT(std::exp(worst), 2.5);
  }
}

TEST_P(Sanity, HostileTimesAreBoundedAndForgotten) {
  const auto is_sane = [](const Experience& each) {
    return (each.native.runs == 0 ||
            (each.native.milliseconds >= least_ms && each.native.milliseconds <= most_ms)) &&
           std::abs(each.credit_ms) <= most_ms && each.reading_factor >= 0 &&
           each.reading_factor <= 1e4;
  };
  for (const Sequence& sequence : hostile_sequences()) {
    bool was_sane = true;
    run(sequence, 2000, [&] {
      was_sane = was_sane && std::ranges::all_of(statements_, is_sane) &&
                 std::abs(std::log(slowdown())) <= std::log(Slowdown::greatest_factor);
    });
    for (Experience& each : statements_) each.count_slow_reading(sequence(1), sequence(1));
    EXPECT_TRUE(was_sane && std::ranges::all_of(statements_, is_sane));
    EXPECT_NEAR(slowdown_.factor(seconds_ + 300), 1, 0.01);  // With no run at all.

    run([](double ms) { return ms; }, 500 * static_cast<int>(statements_.size()), [] {});
    EXPECT_NEAR(slowdown(), 1, 0.05);
    for (std::size_t number = 0; number < statements_.size(); ++number) {
      EXPECT_NEAR(statements_[number].native.milliseconds / usual_ms(number), 1, 0.05);
      EXPECT_LT(statements_[number].reading_factor, 1);
    }
  }
}

TEST_P(Sanity, ARoleSpoilsOnlyItsOwnModelsAndOnlyForAWhile) {
  const Model shipped = Model::prior(DeviceKind::host, 2);
  const auto learners = std::make_unique<Learners>(shipped);
  const auto teach = [&](protocol::Role role, const Sequence& time, const Sequence& amount) {
    for (std::size_t i = 0; i < Learner::kept_samples; ++i) {
      const Work work = scan(amount(1e6 * uniform()), 3, 2) + hand_back(amount(100), 2);
      learners->observe(role, Subject::device_run, {work, time(shipped.milliseconds(work))}, 0);
    }
    while (const auto refit = learners->next_refit()) {
      Model fitted;
      fit(fitted, refit->prior, refit->subject, refit->samples);
      learners->adopt(*refit, fitted);
    }
  };
  const auto ratio = [&](protocol::Role role) {
    const Work work = scan(1e6, 3, 2) + hand_back(100, 2);
    return learners->of(role).model().milliseconds(work) / shipped.milliseconds(work);
  };
  const auto as_it_is = [](double value) { return value; };

  teach(1, [](double ms) { return 2 * ms; }, as_it_is);
  const Model others = learners->of(1).model();
  const std::vector<Sequence> hostile = hostile_sequences();
  teach(2, hostile[GetParam() % hostile.size()], GetParam() % 2 == 0 ? as_it_is : hostile[1]);
  for (std::size_t term = 0; term < term_count; ++term) {
    const double shift = learners->of(2).model().nanoseconds[term] / shipped.nanoseconds[term];
    EXPECT_LE(std::abs(std::log(shift)), std::log(greatest_shift) + 1e-9);
  }
  EXPECT_NEAR(ratio(1), 2, 0.1);
  EXPECT_EQ(learners->of(1).model().nanoseconds, others.nanoseconds);
  EXPECT_EQ(learners->of(3).model().nanoseconds, shipped.nanoseconds);
  teach(2, as_it_is, as_it_is);
  EXPECT_NEAR(ratio(2), 1, 0.05);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Sanity, testing::Range(0, 6));

TEST(Roles, ANewOneWaitsForRoomUntilAnotherIsIdle) {
  const auto learners = std::make_unique<Learners>(Model::prior(DeviceKind::host, 2));
  for (protocol::Role role = 1; role < Learners::most_roles; ++role) {
    ASSERT_NE(learners->admit(role, role), nullptr);
  }
  EXPECT_EQ(learners->admit(99, 100), nullptr);
  EXPECT_NE(learners->admit(99, Learners::idle_seconds + 1), nullptr);
  EXPECT_EQ(&learners->of(1), &learners->of(protocol::server_role));
  EXPECT_NE(&learners->of(2), &learners->of(protocol::server_role));
}

TEST(Roles, AFloodOfStatementsEvictsOnlyItsOwn) {
  const auto table = std::make_unique<postgres::RecentTable<int, 256>>();
  std::mt19937_64 random(1);
  const auto flood = [&] {
    for (int i = 0; i < 10'000; ++i) table->at(2, random()) = -1;
  };
  flood();
  for (int key = 0; key < 128; ++key) table->at(1, key) = key;
  flood();
  for (int key = 0; key < 128; ++key) {
    ASSERT_NE(table->find(1, key), nullptr);
    EXPECT_EQ(*table->find(1, key), key);
    EXPECT_EQ(table->find(3, key), nullptr);
  }
}

}  // namespace
}  // namespace pg_gpu::cost
