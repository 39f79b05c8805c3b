#include "machine/cgroup.h"

#include <algorithm>
#include <fstream>
#include <initializer_list>
#include <sstream>
#include <string>
#include <string_view>

namespace pg_gpu::machine {
namespace {

namespace fs = std::filesystem;

// Version 1 spells "no limit" as a number close to 2^63.
constexpr std::uint64_t no_limit = std::uint64_t{1} << 62;

bool is_listed(const std::string& word, const std::string& list) {
  return (',' + list + ',').find(',' + word + ',') != std::string::npos;
}

// The table of mounts has a blank as \040.
std::string unescaped(std::string text) {
  for (std::size_t at = 0; (at = text.find('\\', at)) < text.size(); ++at) {
    text.replace(at, 4, 1, static_cast<char>(std::strtol(text.substr(at + 1, 3).c_str(), {}, 8)));
  }
  return text;
}

struct Membership {
  fs::path group;
  bool is_version_1 = false;
};

// A controller that a hierarchy of version 1 has is missing from that of version 2.
Membership membership(const fs::path& root, const std::string& controller) {
  Membership found;
  std::ifstream lines(root / "proc/self/cgroup");
  for (std::string id, controllers, group; std::getline(lines, id, ':') &&
                                           std::getline(lines, controllers, ':') &&
                                           std::getline(lines, group);) {
    if (is_listed(controller, controllers)) return {group, true};
    if (controllers.empty()) found.group = group;
  }
  return found;
}

// The folders from the top of a mount down to the process's own group.
std::vector<fs::path> groups_of(const fs::path& root, const std::string& controller) {
  const Membership member = membership(root, controller);
  std::vector<fs::path> longest;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    std::string skipped, top, mount_point, type, options;
    std::istringstream(line) >> skipped >> skipped >> skipped >> top >> mount_point;
    std::istringstream(line.substr(line.find(" - ") + 1)) >> skipped >> type >> skipped >> options;
    const bool has_controller = member.is_version_1
                                    ? type == "cgroup" && is_listed(controller, options)
                                    : type == "cgroup2";
    if (!has_controller) continue;
    const fs::path below = member.group.lexically_relative(unescaped(top));
    if (below.empty() || *below.begin() == "..") continue;
    std::vector<fs::path> groups{root / fs::path(unescaped(mount_point)).relative_path()};
    for (const fs::path& name : below) {
      if (name != ".") groups.push_back(groups.back() / name);
    }
    if (groups.size() > longest.size()) longest = std::move(groups);
  }
  return longest;
}

std::optional<std::uint64_t> sum_of_statistics(const fs::path& group,
                                               std::initializer_list<std::string_view> names) {
  std::optional<std::uint64_t> sum;
  std::ifstream lines(group / "memory.stat");
  std::string name;
  for (std::uint64_t bytes = 0; lines >> name >> bytes;) {
    if (std::ranges::count(names, name) != 0) sum = sum.value_or(0) + bytes;
  }
  return sum;
}

template <typename Number>
void lower(std::optional<Number>& least, Number number) {
  least = std::min(least.value_or(number), number);
}

std::optional<std::uint64_t> limit_of(const fs::path& group) {
  std::optional<std::uint64_t> least;
  for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    if (std::uint64_t bytes = 0; std::ifstream(group / name) >> bytes) lower(least, bytes);
  }
  // Version 1 also tells of the ancestors that a container cannot see.
  if (std::error_code ignored; fs::exists(group / "memory.limit_in_bytes", ignored)) {
    lower(least, sum_of_statistics(group, {"hierarchical_memory_limit"}).value_or(no_limit));
  }
  return least < no_limit ? least : std::nullopt;
}

std::uint64_t unreclaimable_bytes(const fs::path& group) {
  if (const auto of_version_1 = sum_of_statistics(group, {"total_rss", "total_shmem"})) {
    return *of_version_1;
  }
  return sum_of_statistics(
             group, {"anon", "shmem", "pagetables", "kernel_stack", "sock", "slab_unreclaimable"})
      .value_or(0);
}

}  // namespace

Cgroup::Cgroup(const fs::path& root)
    : memory_groups_(groups_of(root, "memory")), cpu_groups_(groups_of(root, "cpu")) {}

std::optional<std::uint64_t> Cgroup::memory_limit() const {
  std::optional<std::uint64_t> least;
  for (const fs::path& group : memory_groups_) {
    if (const auto limit = limit_of(group)) lower(least, *limit);
  }
  return least;
}

std::optional<std::uint64_t> Cgroup::free_memory() const {
  std::optional<std::uint64_t> least;
  for (const fs::path& group : memory_groups_) {
    if (const auto limit = limit_of(group)) {
      lower(least, *limit - std::min(*limit, unreclaimable_bytes(group)));
    }
  }
  return least;
}

std::optional<double> Cgroup::cpu_quota() const {
  std::optional<double> least;
  for (const fs::path& group : cpu_groups_) {
    std::int64_t quota = 0;
    std::int64_t period = 0;
    if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
      std::ifstream(group / "cpu.cfs_quota_us") >> quota;
      std::ifstream(group / "cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0) {
      lower(least, static_cast<double>(quota) / static_cast<double>(period));
    }
  }
  return least;
}

}  // namespace pg_gpu::machine
