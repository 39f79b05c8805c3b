#pragma once

#include <memory>

#include "engine/column_cache.h"
#include "engine/host_beside.h"
#include "engine/placement.h"
#include "engine/processor.h"
#include "engine/working_memory.h"

namespace pg_gpu::engine {

// What all sessions share.
class Engine {
 public:
  Engine(const protocol::EngineSettings& settings, device::OpenedDevice opened);
  ~Engine() { compilers_.close(); }

  device::CompilerPool& compilers() { return compilers_; }
  // Whether a run that waits for a kernel should have the next ones compiled, by guessing them.
  bool may_compile_ahead() { return has_spare_cores_ && compilers_.has_room(); }
  Processor& processor() { return processor_; }
  device::Device& device() { return processor_.device(); }
  // Null unless the device is a GPU, and the host has a compiler.
  HostBeside* host_beside() { return host_beside_.get(); }
  ColumnCache& cache() { return cache_; }
  Placement& placement() { return placement_; }
  WorkingMemory& memory() { return memory_; }

  protocol::DeviceStatus status();

 private:
  std::uint64_t token_;
  std::string why_no_gpu_;
  bool has_spare_cores_;  // With few, a kernel compiled in vain delays those that are needed.
  device::CompilerPool compilers_;
  Processor processor_;
  std::unique_ptr<HostBeside> host_beside_;
  ColumnCache cache_;
  Placement placement_;
  WorkingMemory memory_;
};

}  // namespace pg_gpu::engine
