#include "device/compiler_pool.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>
#include <thread>

#include "device/failure.h"

namespace pg_gpu::device {
namespace {

using namespace std::chrono_literals;
using Urgency = CompilerPool::Urgency;

constexpr CompilerPool::Limits one_at_a_time{.compilers = 1, .memory = 1000, .time = 1h};

// A compiler that runs until it is finished or killed.
struct StandIn {
  CompilerPool::Work work(std::uint64_t bytes = 1) {
    return [this, bytes](const Watch& watch) {
      ++starts;
      starts.notify_all();
      for (; !is_finished; std::this_thread::sleep_for(1ms)) watch(bytes);
    };
  }

  std::atomic<int> starts = 0;
  std::atomic<bool> is_finished = false;
};

void expect_failure(const CompilerPool::Claim& claim, const char* reason) {
  EXPECT_THAT([&] { claim.wait({}); },
              testing::ThrowsMessage<RunFailure>(testing::HasSubstr(reason)));
}

TEST(CompilerPool, TheMostUrgentGoesFirstAndTheUnwantedNever) {
  StandIn first;
  std::string order;
  CompilerPool pool(one_at_a_time);
  const std::string keys = "abcdx";
  const auto request = [&](char key, Urgency urgency) {
    return pool.request(&keys[keys.find(key)], urgency,
                        [&order, key](const Watch& /*watch*/) { order += key; });
  };
  const auto running = pool.request(&first, Urgency::background, first.work());
  first.starts.wait(0);
  const auto oldest = request('a', Urgency::background);
  request('x', Urgency::query);
  const std::array others{request('b', Urgency::background), request('c', Urgency::background),
                          request('d', Urgency::query), request('c', Urgency::query)};
  first.is_finished = true;
  others[0].wait({});
  EXPECT_EQ(order, "cdab");
}

TEST(CompilerPool, TheBackgroundLeavesHalfTheCompilersToQueries) {
  StandIn first;
  StandIn second;
  CompilerPool pool({.compilers = 2, .time = 1h});
  const auto running = pool.request(&first, Urgency::background, first.work());
  first.starts.wait(0);
  const auto waiting = pool.request(&second, Urgency::background, second.work());
  pool.request(&pool, Urgency::query, [](const Watch& /*watch*/) {}).wait({});
  EXPECT_EQ(second.starts, 0);
  first.is_finished = second.is_finished = true;
  waiting.wait({});
  EXPECT_EQ(second.starts, 1);
}

TEST(CompilerPool, ACompilationEndsWithItsLastClaim) {
  StandIn shared;
  CompilerPool pool(one_at_a_time);
  std::optional one(pool.request(&shared, Urgency::query, shared.work()));
  std::optional other(pool.request(&shared, Urgency::query, shared.work()));
  shared.starts.wait(0);
  one.reset();
  std::atomic<bool> has_next_run = false;
  const auto next =
      pool.request(&pool, Urgency::query, [&](const Watch& /*watch*/) { has_next_run = true; });
  std::this_thread::sleep_for(20ms);
  EXPECT_FALSE(has_next_run);
  EXPECT_EQ(shared.starts, 1);
  other.reset();
  next.wait({});
  EXPECT_TRUE(has_next_run);
}

TEST(CompilerPool, ACancelEndsAWait) {
  StandIn endless;
  CompilerPool pool(one_at_a_time);
  const auto claim = pool.request("key", Urgency::query, endless.work());
  const std::stop_source cancel;
  auto waiting = std::async(std::launch::async, [&] { claim.wait(cancel.get_token()); });
  EXPECT_EQ(waiting.wait_for(20ms), std::future_status::timeout);
  cancel.request_stop();
  EXPECT_THROW(waiting.get(), RunFailure);
}

TEST(CompilerPool, AProgramThatHangsGivesUpItsPlace) {
  CompilerPool pool({.compilers = 1, .time = 50ms});
  const auto hung = pool.request(
      "hung", Urgency::query, [](const Watch& watch) { run_program({"sleep", "600"}, "", watch); });
  const auto next = pool.request("next", Urgency::query, [](const Watch& /*watch*/) {});
  EXPECT_NO_THROW(next.wait({}));
  expect_failure(hung, "too long");
}

TEST(CompilerPool, TheLargestIsKilledWhenAllTogetherPassTheMemory) {
  StandIn large;
  StandIn small;
  CompilerPool pool({.compilers = 2, .memory = 1000, .time = 1h});
  const auto doomed = pool.request("large", Urgency::query, large.work(900));
  large.starts.wait(0);
  const auto spared = pool.request("small", Urgency::query, small.work(200));
  expect_failure(doomed, "too much memory");
  small.is_finished = true;
  EXPECT_NO_THROW(spared.wait({}));
}

TEST(CompilerPool, TheMemoryOfAProgramsChildrenCounts) {
  CompilerPool pool({.compilers = 1, .memory = 16 << 20, .time = 1min});
  // With no line's end, `tail` keeps all that it reads.
  const std::vector<std::string> command{"sh", "-c", "(head -c 32M /dev/zero; sleep 600) | tail"};
  expect_failure(pool.request("key", Urgency::query,
                              [&](const Watch& watch) { run_program(command, "", watch); }),
                 "too much memory");
}

}  // namespace
}  // namespace pg_gpu::device
