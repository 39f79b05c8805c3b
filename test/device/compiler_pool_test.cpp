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
  const auto request = [&](const std::string& key, Urgency urgency) {
    return pool.request(key, urgency, [&order, key](const Watch& /*watch*/) { order += key; });
  };
  const auto running = pool.request("first", Urgency::guess, first.work());
  first.starts.wait(0);
  EXPECT_FALSE(pool.has_room());
  const auto last = request("a", Urgency::guess);
  request("x", Urgency::query);
  const std::array others{request("b", Urgency::background), request("c", Urgency::guess),
                          request("d", Urgency::query), request("c", Urgency::query)};
  EXPECT_FALSE(last.wait({}, CompilerPool::Clock::now() + 20ms));
  first.is_finished = true;
  EXPECT_TRUE(last.wait({}));
  EXPECT_EQ(order, "cdba");
  EXPECT_TRUE(pool.has_room());
}

TEST(CompilerPool, ACompilationEndsWithItsLastClaim) {
  StandIn shared;
  CompilerPool pool(one_at_a_time);
  std::optional one(pool.request("key", Urgency::query, shared.work()));
  std::optional other(pool.request("key", Urgency::query, shared.work()));
  shared.starts.wait(0);
  one.reset();
  EXPECT_FALSE(other->wait({}, CompilerPool::Clock::now() + 20ms));
  EXPECT_EQ(shared.starts, 1);
  other.reset();
  EXPECT_TRUE(pool.request("key", Urgency::query, [](const Watch& /*watch*/) {}).wait({}));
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
  EXPECT_TRUE(next.wait({}));
  expect_failure(hung, "too long");
}

TEST(CompilerPool, TheLargestIsKilledWhenAllTogetherPassTheMemory) {
  StandIn large;
  StandIn small;
  CompilerPool pool({.compilers = 2, .memory = 1000, .time = 1h});
  const auto doomed = pool.request("large", Urgency::query, large.work(900));
  EXPECT_FALSE(doomed.wait({}, CompilerPool::Clock::now() + 20ms));
  const auto spared = pool.request("small", Urgency::guess, small.work(200));
  expect_failure(doomed, "too much memory");
  small.is_finished = true;
  EXPECT_TRUE(spared.wait({}));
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
