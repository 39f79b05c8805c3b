#include "device/memory.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "device/failure.h"
#include "device/host_device.h"
#include "support/local_engine.h"

namespace pg_gpu::device {
namespace {

void expect_refusal(MemoryBudget& budget, std::uint64_t bytes, const char* cause) {
  const std::uint64_t before = budget.used();
  EXPECT_THAT([&] { budget.take(bytes); },
              testing::Throws<RunFailure>(
                  testing::AllOf(testing::Property(&RunFailure::is_out_of_memory, true),
                                 testing::Property(&RunFailure::what, testing::HasSubstr(cause)))));
  EXPECT_EQ(budget.used(), before);
}

// Lets `budget` reclaim what `holder` has taken, ten bytes at a time.
void reclaim_from(MemoryBudget& budget, MemoryBudget& holder) {
  budget.reclaim_with([&holder] {
    if (holder.used() == 0) return false;
    holder.give_back(10);
    return true;
  });
}

TEST(MemoryBudget, PartsShareTheLimitToTheByteAndARefusalNamesItsSetting) {
  Budgets budgets({100, 50}, true);
  budgets.of(Lifetime::work).take(60);
  budgets.of(Lifetime::cache).take(40);
  budgets.of(Lifetime::host_cache).take(50);
  expect_refusal(budgets.of(Lifetime::work), 1, "pg_gpu.memory_limit");
  expect_refusal(budgets.of(Lifetime::cache), 1, "pg_gpu.memory_limit");
  expect_refusal(budgets.of(Lifetime::host_cache), 1, "pg_gpu.host_memory_limit");
  budgets.of(Lifetime::cache).give_back(15);
  EXPECT_EQ(budgets.device_cache.used(), 25);
  EXPECT_EQ(budgets.device.available(), 15);
}

TEST(MemoryBudget, ReclaimsNoMoreThanItNeedsAndNothingForWhatCouldNeverFit) {
  MemoryBudget whole("limit", 100);
  MemoryBudget cache(&whole);
  reclaim_from(whole, cache);
  cache.take(90);
  expect_refusal(whole, 101, "limit");
  EXPECT_FALSE(whole.try_to_take(11));
  EXPECT_EQ(cache.used(), 90);
  whole.take(25);
  EXPECT_EQ(cache.used(), 70);
  EXPECT_EQ(whole.used(), 95);
}

TEST(MemoryBudget, APartThatSparesBytesReclaimsOnlyFromItself) {
  MemoryBudget whole("limit", 100);
  MemoryBudget cache(&whole);
  MemoryBudget modest(&whole, 30);
  reclaim_from(whole, cache);
  cache.take(50);
  modest.take(20);
  expect_refusal(modest, 1, "limit");
  reclaim_from(modest, modest);
  modest.take(10);
  EXPECT_EQ(cache.used(), 50);
  EXPECT_EQ(whole.available(), 30);
}

TEST(MemoryBudget, ACgroupsRoomIsSharedAndIsBlamedOnlyWhereTheLimitWouldAllow) {
  for (const bool is_one_memory : {true, false}) {
    Budgets budgets({100, 100, is_one_memory}, true);
    budgets.host.take(30);
    budgets.confine(40);
    EXPECT_EQ(budgets.host.available(), is_one_memory ? 20 : 40);
    EXPECT_EQ(budgets.device.available(), is_one_memory ? 20 : 100);
    expect_refusal(budgets.host_cache, 70, "cgroup");
    expect_refusal(budgets.host_cache, 71, "pg_gpu.host_memory_limit");
    budgets.confine(0);
    EXPECT_THROW(budgets.check_room(), RunFailure);
    budgets.confine(std::nullopt);
    EXPECT_NO_THROW(budgets.check_room());
    EXPECT_EQ(budgets.host.available(), 70);
  }
}

TEST(MemoryBudget, ALeaseOnlyGrowsAndGoesBackWhole) {
  MemoryBudget budget("limit", 100);
  {
    Lease lease(budget);
    EXPECT_TRUE(lease.try_to_reach(60));
    EXPECT_TRUE(lease.try_to_reach(10));
    EXPECT_EQ(budget.used(), 60);
    EXPECT_FALSE(lease.try_to_reach(91, 10));
    EXPECT_TRUE(lease.try_to_reach(90, 10));
    EXPECT_EQ(budget.used(), 90);
  }
  EXPECT_EQ(budget.used(), 0);
}

TEST(MemoryBudget, ABufferCountsUntilItsLastSliceIsGone) {
  const auto host = open_host_device(support::test_settings(), {1 << 20, 1 << 20});
  const auto queue = host->make_queue();
  for (const Lifetime lifetime : {Lifetime::work, Lifetime::cache, Lifetime::host_cache}) {
    Buffer slice = queue->allocate(600'000, lifetime).slice(8, 8);
    EXPECT_THROW(queue->allocate(600'000, lifetime), RunFailure);
    EXPECT_EQ(host->budgets().of(lifetime).used(), 600'000);
    slice = {};
    EXPECT_EQ(host->budgets().device.used() + host->budgets().host.used(), 0);
  }
}

}  // namespace
}  // namespace pg_gpu::device
