#include "engine/server/memory_guard.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>
#include <thread>

#include "device/failure.h"
#include "support/made_cgroup.h"

namespace pg_gpu::support {
namespace {

constexpr std::uint64_t megabyte = 1 << 20;

TEST(MemoryGuard, TheEngineTakesOnlyWhatTheCgroupHasFreeAndGivesItsCacheBack) {
  protocol::EngineSettings settings = test_settings();
  settings.device = "host";
  settings.host_mimic_gpu = false;
  LocalEngine local(settings);
  device::Budgets& budgets = local.engine().device().budgets();
  const MadeCgroup made("0::/\n");
  made.write("memory.max", std::to_string(800 * megabyte));
  const auto server_takes = [&](std::uint64_t megabytes) {
    made.write("memory.stat", "anon " + std::to_string(megabytes * megabyte));
    engine::keep_within(made.read(), local.engine());
  };
  local.cache({1000, {{int64, [](std::int64_t row) { return row; }}}});

  server_takes(690);
  EXPECT_EQ(budgets.device.available() + budgets.host.available(), 10 * megabyte);
  EXPECT_THAT([&] { budgets.device.take(6 * megabyte); },
              testing::ThrowsMessage<device::RunFailure>(testing::HasSubstr("cgroup")));
  EXPECT_EQ(local.engine().cache().list().size(), 1);
  EXPECT_NO_THROW(budgets.check_room());

  server_takes(700);
  EXPECT_EQ(budgets.host.used(), 0);
  EXPECT_THROW(budgets.check_room(), device::RunFailure);

  made.write("memory.max", "max");
  server_takes(700);
  EXPECT_EQ(budgets.device.available(), budgets.device.limit());
  EXPECT_NO_THROW(budgets.check_room());
}

TEST(MemoryGuard, ARunThatWaitsForMemoryDoesNotRepeatItsWorkAllTheTime) {
  using namespace std::chrono_literals;
  engine::WorkingMemory memory(shared_engine().engine().device().budgets());
  const auto queue = shared_engine().engine().device().make_queue();
  std::optional<engine::WorkingMemory::Use> other_run(memory);
  std::atomic<int> tries = 0;
  const auto waiting = std::async(std::launch::async, [&] {
    memory.patiently(*queue, [&] {
      std::this_thread::sleep_for(50ms);
      if (++tries == 1) throw device::out_of_memory("no room");
    });
  });
  while (tries == 0) std::this_thread::sleep_for(1ms);
  EXPECT_EQ(waiting.wait_for(200ms), std::future_status::timeout);
  other_run.reset();
  waiting.wait();
  EXPECT_EQ(tries, 2);
}

TEST(MemoryGuard, DictionariesHaveALimitTogether) {
  const std::string large(megabyte * 2 / 5, 'x');
  std::deque<engine::GrowingDictionary> all;
  const auto another_takes = [&](std::string_view text) {
    return all.emplace_back(device::Lifetime::cache, true, megabyte).add({&text, 1}).has_value();
  };
  int taken = 0;
  for (int i = 0; i < 20; ++i) taken += another_takes(large) ? 1 : 0;
  EXPECT_LE(taken, 6);
  EXPECT_TRUE(another_takes("small"));
  all.clear();
  EXPECT_EQ(another_takes(large), taken != 0);
}

}  // namespace
}  // namespace pg_gpu::support
