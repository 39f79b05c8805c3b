#include "machine/resources.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "machine/cgroup.h"

namespace pg_gpu::machine {
namespace {

// A cpuset shows in the affinity too.
int allowed_cores() {
  std::array<cpu_set_t, 8> cores{};  // Linux has at most 8,192.
  if (sched_getaffinity(0, sizeof cores, cores.data()) != 0) return 1;
  return CPU_COUNT_S(sizeof cores, cores.data());
}

}  // namespace

Resources resources_under(const Cgroup& cgroup) {
  const auto installed = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * getpagesize();
  const std::uint64_t memory = std::min(installed, cgroup.memory_limit().value_or(installed));
  const double quota = std::ceil(cgroup.cpu_quota().value_or(INFINITY));
  return {memory, memory < installed,
          static_cast<std::uint32_t>(std::min<double>(allowed_cores(), quota))};
}

const Resources& resources() {
  static const Resources found = resources_under(Cgroup());
  return found;
}

}  // namespace pg_gpu::machine
