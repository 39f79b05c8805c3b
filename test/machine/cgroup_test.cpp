#include <gtest/gtest.h>

#include "machine/resources.h"
#include "support/made_cgroup.h"

namespace pg_gpu::support {
namespace {

constexpr const char* unlimited_in_version_1 = "9223372036854771712";

TEST(Cgroup, TheLowestLimitOfAnyAncestorCounts) {
  const MadeCgroup made("0::/system.slice/pg:main.service\n");
  made.write("system.slice/pg:main.service/memory.max", "max");
  made.write("system.slice/pg:main.service/memory.high", "max");
  made.write("system.slice/pg:main.service/cpu.max", "max 100000");
  made.write("other.slice/memory.max", "1");
  EXPECT_EQ(made.read().memory_limit(), std::nullopt);
  EXPECT_EQ(made.read().free_memory(), std::nullopt);
  EXPECT_EQ(made.read().cpu_quota(), std::nullopt);

  made.write("system.slice/pg:main.service/memory.max", "9000");
  made.write("system.slice/pg:main.service/cpu.max", "400000 100000");
  EXPECT_EQ(made.read().memory_limit(), 9000);
  EXPECT_EQ(made.read().cpu_quota(), 4);
  made.write("system.slice/pg:main.service/memory.high", "8000");
  EXPECT_EQ(made.read().memory_limit(), 8000);
  made.write("system.slice/memory.max", "7000");
  made.write("system.slice/cpu.max", "75000 50000");
  EXPECT_EQ(made.read().memory_limit(), 7000);
  EXPECT_EQ(made.read().cpu_quota(), 1.5);
}

TEST(Cgroup, ThePageCacheIsFreeAndSiblingsCount) {
  const MadeCgroup made("0::/pod/server\n");
  made.write("pod/server/memory.max", "9000");
  made.write("pod/server/memory.stat", "anon 1000\nfile 7000\nshmem 500\npagetables 20");
  EXPECT_EQ(made.read().free_memory(), 7480);
  made.write("pod/memory.max", "10000");
  made.write("pod/memory.stat", "anon 6000\nfile 3000\nshmem 500");
  EXPECT_EQ(made.read().free_memory(), 3500);
  made.write("pod/memory.high", "6000");
  EXPECT_EQ(made.read().free_memory(), 0);
}

TEST(Cgroup, AContainerSeesItsOwnGroupAtTheTop) {
  const MadeCgroup made("0::/\n");
  made.write("memory.max", "5000");
  made.write("cpu.max", "50000 100000");
  EXPECT_EQ(made.read().memory_limit(), 5000);
  const machine::Resources resources = machine::resources_under(made.read());
  EXPECT_EQ(resources.memory, 5000);
  EXPECT_TRUE(resources.has_memory_limit);
  EXPECT_EQ(resources.cores, 1);
}

TEST(Cgroup, Version1TakesItsControllersFromVersion2) {
  const MadeCgroup made(
      "5:cpuset:/\n4:cpu,cpuacct:/my box/a\n3:memory:/my box/a\n0::/\n",
      "31 30 0:27 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
      "32 30 0:28 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
      "33 30 0:29 /my\\040box /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
      "34 30 0:30 /elsewhere /sys/fs/cgroup/other ro - cgroup cgroup rw,memory\n"
      "35 30 0:30 /my\\040box/a /sys/fs/cgroup/memory ro master:9 - cgroup cgroup rw,memory\n");
  made.write("other/memory.limit_in_bytes", "1");
  made.write("memory/memory.limit_in_bytes", unlimited_in_version_1);
  made.write("cpu,cpuacct/a/cpu.cfs_quota_us", "-1");
  made.write("cpu,cpuacct/a/cpu.cfs_period_us", "100000");
  EXPECT_EQ(made.read().memory_limit(), std::nullopt);
  EXPECT_EQ(made.read().cpu_quota(), std::nullopt);

  made.write("cpu,cpuacct/cpu.cfs_quota_us", "250000");
  made.write("cpu,cpuacct/cpu.cfs_period_us", "100000");
  EXPECT_EQ(made.read().cpu_quota(), 2.5);
  made.write("memory/memory.limit_in_bytes", "9000");
  EXPECT_EQ(made.read().memory_limit(), 9000);
  made.write("memory/memory.stat",
             "shmem 7\nhierarchical_memory_limit 4000\ntotal_rss 100\ntotal_shmem 10");
  EXPECT_EQ(made.read().memory_limit(), 4000);
  EXPECT_EQ(made.read().free_memory(), 3890);
}

TEST(Cgroup, WithNoLowerLimitTheMachineCounts) {
  const machine::Resources whole = machine::resources_under(machine::Cgroup("/no such folder"));
  EXPECT_GT(whole.memory, 0);
  EXPECT_FALSE(whole.has_memory_limit);

  const MadeCgroup made("0::/\n");
  made.write("memory.max", std::to_string(2 * whole.memory));
  made.write("cpu.max", "900000000 1000");
  const machine::Resources generous = machine::resources_under(made.read());
  EXPECT_EQ(generous.memory, whole.memory);
  EXPECT_FALSE(generous.has_memory_limit);
  EXPECT_EQ(generous.cores, whole.cores);
}

}  // namespace
}  // namespace pg_gpu::support
