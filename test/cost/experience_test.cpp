#include "cost/experience.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace pg_gpu::cost {
namespace {

struct Times {
  double native_ms;
  double device_ms;
};

// A statement that runs again and again, as the executor would have it.
struct Statement {
  Times modelled;
  Experience experience = {};
};

struct Server {
  // Returns what the run took.
  double run(Statement& statement, Times real) {
    Experience& experience = statement.experience;
    const auto predict = [&](const ObservedTime& observed, double modelled,
                             const Slowdown& slowdown) {
      return (observed.runs != 0 ? observed.milliseconds : modelled) * slowdown.factor(seconds);
    };
    const Choice choice =
        choose(experience, {predict(experience.native, statement.modelled.native_ms, native),
                            predict(experience.device, statement.modelled.device_ms, device)});
    if (choice.is_trial) experience.count_trial(choice.loss_ms);
    double taken = 0;
    const bool hedge_wins = real.native_ms <= choice.hedge.full_ms;
    if (choice.place == Place::device && !hedge_wins) {
      taken = std::min(real.device_ms, choice.deadline_ms);
      experience.device.observe(std::min(real.device_ms, 1.5 * taken), device, seconds);
    }
    if (taken != real.device_ms) {
      experience.native.observe(real.native_ms, native, seconds);
      taken += real.native_ms;
    }
    if (!hedge_wins) taken += choice.hedge.full_ms;
    experience.count_run(std::min(real.native_ms, real.device_ms));
    seconds += taken / 1000;
    return taken;
  }

  Slowdown native;
  Slowdown device;
  double seconds = 0;
};

TEST(Choice, WrongModelsAreCorrectedAndTrialsKeepToTheirBudget) {
  for (const Times real : {Times{100, 10}, Times{10, 100}, Times{100, 70}, Times{70, 100}}) {
    for (const Times modelled : {Times{100, 10}, Times{10, 100}, Times{50, 50}, Times{1e4, 1}}) {
      if (modelled.native_ms == 1e4 && real.native_ms < real.device_ms) continue;
      if (modelled.device_ms == 100 && real.device_ms == 70) continue;  // No trial can end in time.
      Server server;
      Statement statement{modelled};
      for (int run = 0; run < 300; ++run) server.run(statement, real);
      double total = 0;
      for (int run = 0; run < 1000; ++run) {
        const double taken = server.run(statement, real);
        EXPECT_LE(taken, 1.5 * real.native_ms + 5);
        total += taken;
      }
      EXPECT_LT(total, 1000 * std::min(real.native_ms, real.device_ms) * (1 + trial_budget))
          << real.native_ms << ' ' << real.device_ms << ' ' << modelled.native_ms;
    }
  }
}

TEST(Choice, ANativePlanThatWasFarUnderestimatedIsNeverWaitedFor) {
  Server server;
  Statement statement{{110, 50}};
  for (int run = 0; run < 1000; ++run) ASSERT_LE(server.run(statement, {1e6, 50}), 151) << run;
}

TEST(Choice, AllStatementsLeaveASlowedDeviceAndComeBack) {
  Server server;
  std::vector<Statement> statements(40, {{100, 40}});
  const auto round = [&](double device_ms) {
    double total = 0;
    for (Statement& each : statements) total += server.run(each, {100, device_ms});
    return total / 40;
  };
  for (int i = 0; i < 6; ++i) round(40);
  EXPECT_EQ(round(40), 40);
  EXPECT_LT(round(200), 130);  // Most never meet the slow device themselves.
  EXPECT_LT(round(200), 115);
  for (int i = 0; i < 20; ++i) round(40);
  EXPECT_LT(round(40), 50);
}

TEST(Choice, OnlyALargeSurpriseInEarlyRunsIsASlowdown) {
  const auto slowdown_after = [](std::initializer_list<double> times) {
    Slowdown slowdown;
    for (int statement = 0; statement < 20; ++statement) {
      ObservedTime observed;
      for (const double ms : times) observed.observe(ms, slowdown, 0);
    }
    return slowdown.factor(0);
  };
  EXPECT_NEAR(slowdown_after({12, 8, 12}), 1, 0.01);
  EXPECT_GT(slowdown_after({10, 50}), 3);
}

TEST(Choice, AStatementThatOnceWasSlowOnTheGpuComesBack) {
  Experience experience;
  Slowdown slowdown;
  for (int run = 0; run < 4; ++run) experience.device.observe(30, slowdown, 0);
  experience.host.runs = 2;
  int on_host = 0;
  for (experience.runs = 6; experience.runs < 40; ++experience.runs) {
    const PredictedTimes predicted{
        .native_ms = 1000, .device_ms = experience.device.milliseconds, .host_ms = 9};
    if (choose(experience, predicted).place == Place::host) {
      ++on_host;
    } else {
      experience.device.observe(2, slowdown, 0);
    }
  }
  EXPECT_EQ(on_host, 2);
}

TEST(Choice, TheHostTakesWhatABusyGpuWouldDelay) {
  Experience experience;
  const auto place = [&](double native_ms, double gpu_ms, double host_ms) {
    return choose(experience, {.native_ms = native_ms, .device_ms = gpu_ms, .host_ms = host_ms})
        .place;
  };
  EXPECT_EQ(place(100, 2, 10), Place::device);
  EXPECT_EQ(place(100, 40, 10), Place::host);
  EXPECT_EQ(place(100, 400, 10), Place::host);
  EXPECT_EQ(place(5, 400, 10), Place::native);
  EXPECT_EQ(place(100, 1, 0.5), Place::device);  // Too little to copy columns for.
  experience.host.runs = 2;
  experience.native.runs = 2;
  EXPECT_EQ(place(100, 1, 0.5), Place::host);
}

TEST(Choice, InvestsInTheBackgroundUnlessWaitingIsNoSlower) {
  Experience experience;
  EXPECT_TRUE(choose(experience, {1000, 10, 0, 900}).invests);
  EXPECT_FALSE(choose(experience, {100, 10, 0, 900}).invests);
  experience.count_run(100);
  EXPECT_TRUE(choose(experience, {100, 10, 0, 900}).invests);
}

TEST(Choice, AFirstRunLoadsItsTablesWhereThatTakesAboutTheNativeTime) {
  const auto loads = [](double least_native_ms) {
    return !choose({}, {.native_ms = 5000,
                        .device_ms = 50,
                        .reading_ms = 3000,
                        .least_native_ms = least_native_ms})
                .is_native();
  };
  EXPECT_TRUE(loads(2000));
  EXPECT_FALSE(loads(200));  // Only estimates say that the native plan is slow.
}

TEST(Choice, NothingIsInvestedInAColumnThatWillNotBeWantedAgain) {
  Experience experience;
  experience.count_run(1000);
  PredictedTimes predicted{.native_ms = 1000, .device_ms = 10, .reading_ms = 900};
  predicted.reading_lasts = false;
  EXPECT_FALSE(choose(experience, predicted).invests);
  EXPECT_STREQ(choose(experience, predicted).reason, new_expression);
  predicted.reading_ms = 20;
  EXPECT_EQ(choose(experience, predicted).place, Place::device);
}

TEST(Choice, InvestsInProportionToWhatCanBeSaved) {
  Experience experience;
  const auto invests = [&] { return choose(experience, {10, 1, 0, 5000}).invests; };
  for (int run = 0; run < 400; ++run) experience.count_run(10);
  EXPECT_FALSE(invests());
  for (int run = 0; run < 100; ++run) experience.count_run(10);
  EXPECT_TRUE(invests());
}

}  // namespace
}  // namespace pg_gpu::cost
