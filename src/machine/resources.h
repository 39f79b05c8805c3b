#pragma once

#include <cstdint>

namespace pg_gpu::machine {

class Cgroup;  // Its header cannot follow PostgreSQL's, which redefine gettext.

// The part of the machine that the server may use.
struct Resources {
  std::uint64_t memory = 0;
  bool has_memory_limit = false;  // `memory` is a cgroup's, and less than the machine's.
  std::uint32_t cores = 1;        // By its affinity, its cpuset, and its quota rounded up.
};

Resources resources_under(const Cgroup& cgroup);

// As they were at the first call in this process, or in the one that it was forked from.
const Resources& resources();

}  // namespace pg_gpu::machine
