#include <gtest/gtest.h>

#include <algorithm>

#include "cost/experience.h"

namespace pg_gpu::cost {
namespace {

// A LIMIT over a scan, whose native plan is predicted to take a second.
PredictedTimes limited(double device_ms) {
  return {.native_ms = 1000, .device_ms = device_ms, .shortcut = Shortcut::early_stop};
}

void observe_native(Experience& experience, std::initializer_list<double> times) {
  Slowdown slowdown;
  for (const double ms : times) {
    experience.native.observe(ms, slowdown, 0);
    experience.recent_native.add(ms);
  }
}

TEST(Hedge, IsOnlyForANativePlanThatMayBeTheQuicker) {
  const auto hedge_ms = [](double device_ms, double least_native_ms) {
    const Choice choice = choose({}, {.native_ms = 1000,
                                      .device_ms = device_ms,
                                      .least_native_ms = least_native_ms,
                                      .shortcut = Shortcut::index});
    EXPECT_EQ(choice.place, Place::device);
    return choice.hedge.first_ms;
  };
  EXPECT_EQ(hedge_ms(40, 0), 5);
  EXPECT_EQ(hedge_ms(40, 100), 0);
  EXPECT_EQ(hedge_ms(2, 0), 0);  // There is little to lose.
  EXPECT_EQ(choose({}, limited(2)).hedge.first_ms, 2);
  EXPECT_EQ(choose({}, {.native_ms = 1000, .device_ms = 40}).hedge.first_ms, 0);
}

TEST(Hedge, ShrinksOnlyForConstantsThatHaveLostAFullOne) {
  Experience experience;
  for (int run = 0; run < 8; ++run) experience.count_hedge(false);
  EXPECT_EQ(choose(experience, limited(64)).hedge.after(64), 2);
  EXPECT_EQ(choose(experience, limited(64)).hedge.after(0), 64);
  for (int run = 0; run < 8; ++run) experience.count_hedge(false);
  EXPECT_EQ(choose(experience, limited(64)).hedge.after(0), 16);
  EXPECT_EQ(choose(experience, limited(64)).hedge.after(16), 64);
  experience.count_hedge(true);
  EXPECT_EQ(choose(experience, limited(64)).hedge.after(0), 64);
}

TEST(Hedge, ThatAlwaysLosesCostsLittleButIsFullNowAndThen) {
  Experience experience;
  observe_native(experience, {1000, 40});
  double total_ms = 0;
  double longest_ms = 0;
  for (int run = 0; run < 1000; ++run) {
    const double ms = choose(experience, limited(64)).hedge.after(64);
    experience.count_hedge(false);
    total_ms += ms;
    if (run > 900) longest_ms = std::max(longest_ms, ms);
  }
  EXPECT_LT(total_ms, 0.1 * 1000 * 64);
  EXPECT_EQ(longest_ms, 64);
}

TEST(Hedge, OfAPlanThatIsSlowToGiveUpIsRare) {
  const PredictedTimes indexed{.native_ms = 1000, .device_ms = 4, .shortcut = Shortcut::index};
  Experience experience;
  int hedges = 0;
  for (int run = 0; run < 100; ++run) {
    if (choose(experience, indexed).hedge.full_ms != 0) {
      experience.count_hedge(false, true);
      ++hedges;
    }
    ++experience.runs;
  }
  EXPECT_EQ(hedges, 5);
  EXPECT_NE(choose(experience, limited(4)).hedge.full_ms, 0);
  experience.count_hedge(false, false);
  EXPECT_NE(choose(experience, indexed).hedge.full_ms, 0);
}

TEST(Hedge, ThatAnIndexHasLostIsRareWithTheSameConstants) {
  const PredictedTimes indexed{.native_ms = 1000, .device_ms = 8, .shortcut = Shortcut::index};
  Experience experience;
  int hedges = 0;
  for (experience.runs = 1; experience.runs <= 64; ++experience.runs) {
    EXPECT_EQ(choose(experience, indexed).hedge.after(0), 1);
    hedges += choose(experience, indexed).hedge.after(8) != 0 ? 1 : 0;
  }
  EXPECT_EQ(hedges, 2);
  observe_native(experience, {1000, 1});
  EXPECT_EQ(choose(experience, indexed).hedge.after(8), 3);
}

TEST(Hedge, CoversTheQuickRuns) {
  Experience experience;
  observe_native(experience, {1000, 5});
  EXPECT_EQ(choose(experience, limited(64)).hedge.least_ms, 15);
  observe_native(experience, {40});
  EXPECT_EQ(choose(experience, limited(64)).hedge.least_ms, 64);
}

TEST(Hedge, IsNotForANativePlanThatAlwaysTakesTheSame) {
  Experience experience;
  observe_native(experience, {13, 12, 14});
  for (const double ms : {5, 28, 5}) experience.recent_device.add(ms);
  EXPECT_EQ(choose(experience, {.native_ms = 13, .device_ms = 5}).hedge.first_ms, 0);
}

TEST(Hedge, AllowsForTheDevicesSlowRuns) {
  Experience experience;
  for (const double ms : {80, 2, 2, 2}) experience.recent_device.add(ms);
  EXPECT_EQ(choose(experience, limited(2)).hedge.first_ms, 80);
}

TEST(Hedge, WhatCannotBeHedgedStaysNative) {
  PredictedTimes predicted = limited(40);
  predicted.may_hedge = false;
  EXPECT_STREQ(choose({}, predicted).reason, may_end_early);
}

TEST(Hedge, SlowRunsAreRememberedForAsLongAsTheyComeAgain) {
  Experience experience;
  observe_native(experience, {400});
  for (int run = 0; run < 100; ++run) {
    observe_native(experience, {0.25, 0.25, 0.25});
    experience.count_hedge(false);
    EXPECT_EQ(experience.native_ms(), 400);
  }
  for (int run = 0; run < 16; ++run) observe_native(experience, {0.25});
  EXPECT_LT(experience.native_ms(), 0.3);
}

TEST(Hedge, ACursorThatWasAbandonedOnceIsNotSoonTrustedAgain) {
  Experience experience;
  const auto reads_until_trusted = [&] {
    int reads = 0;
    for (; !experience.is_read_to_the_end(); ++reads) experience.count_cursor(true);
    return reads;
  };
  EXPECT_EQ(reads_until_trusted(), 2);
  experience.count_cursor(false);
  EXPECT_EQ(reads_until_trusted(), 16);
  experience.count_cursor(false);
  for (int run = 0; run < 100; ++run) experience.count_single_fetch();
  EXPECT_FALSE(experience.is_abandoned());
  EXPECT_EQ(reads_until_trusted(), 2);
}

TEST(PlanningBackoff, KeepsPlanningsInVainToASmallShareAndNeverStopsThem) {
  PlanningBackoff backoff;
  int plannings = 0;
  for (int run = 0; run < 10'000; ++run) {
    EXPECT_TRUE(run >= 3 || backoff.is_due());
    if (backoff.is_due()) {
      ++plannings;
      backoff.note_planning(5);
    }
    backoff.count_native_run(3);
  }
  EXPECT_GT(plannings, 50);
  EXPECT_LT(plannings * 5, 0.02 * 10'000 * 3);
}

}  // namespace
}  // namespace pg_gpu::cost
