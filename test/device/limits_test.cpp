#include "device/limits.h"

#include <gtest/gtest.h>

namespace pg_gpu::device {
namespace {

constexpr std::uint64_t gigabyte = 1 << 30;
constexpr machine::Resources container{16 * gigabyte, true, 4};
constexpr GpuMemory discrete{80 * gigabyte, 81 * gigabyte, false};

using Gigabytes = std::pair<double, double>;

Gigabytes limits_of(const protocol::EngineSettings& settings, const machine::Resources& resources,
                    std::optional<GpuMemory> gpu = {}) {
  const MemoryLimits limits = memory_limits(settings, resources, gpu);
  return {static_cast<double>(limits.device) / gigabyte,
          static_cast<double>(limits.host) / gigabyte};
}

TEST(Limits, AQuarterOfTheHostsMemoryIsTheDefault) {
  EXPECT_EQ(limits_of({}, container), Gigabytes(2, 2));
  EXPECT_EQ(limits_of({}, container, discrete), Gigabytes(64, 4));
}

TEST(Limits, AnIntegratedGpuSharesThatQuarterWhateverItCallsFree) {
  for (const std::uint64_t free : {gigabyte / 2, 120 * gigabyte}) {
    const GpuMemory integrated{free, 128 * gigabyte, true};
    EXPECT_EQ(limits_of({}, {128 * gigabyte, false, 20}, integrated), Gigabytes(16, 16));
    EXPECT_EQ(limits_of({}, container, integrated), Gigabytes(2, 2));
  }
}

TEST(Limits, SettingsAreLoweredToFitACgroup) {
  protocol::EngineSettings settings;
  settings.memory_limit = 2 * gigabyte;
  settings.host_memory_limit = 6 * gigabyte;
  settings.shared_buffers = 4 * gigabyte;
  EXPECT_EQ(limits_of(settings, container), Gigabytes(2, 6));

  settings.memory_limit = 100 * gigabyte;
  settings.host_memory_limit = 300 * gigabyte;
  EXPECT_EQ(limits_of(settings, container), Gigabytes(2, 6));
  EXPECT_EQ(limits_of(settings, container, discrete), Gigabytes(81, 8));
  EXPECT_EQ(limits_of(settings, {16 * gigabyte, false, 4}), Gigabytes(100, 300));
  settings.shared_buffers = 64 * gigabyte;
  EXPECT_EQ(limits_of(settings, container), Gigabytes(1, 3));
}

TEST(Limits, CompilersAreBoundedByCoresAndByMemory) {
  EXPECT_EQ(compiler_limits({}, container).compilers, 4);
  EXPECT_EQ(compiler_limits({}, container).memory, 2 * gigabyte);
  EXPECT_EQ(compiler_limits({}, {2 * gigabyte, true, 64}).compilers, 2);
  EXPECT_EQ(compiler_limits({}, {gigabyte / 4, true, 64}).compilers, 1);
}

}  // namespace
}  // namespace pg_gpu::device
