#pragma once

#include <memory>

#include "engine/jit/processor.h"
#include "engine/server/coprocessor.h"
#include "engine/storage/column_cache.h"
#include "engine/storage/placement.h"
#include "engine/storage/text_compression.h"
#include "engine/storage/text_sharing.h"
#include "engine/storage/working_memory.h"

namespace pg_gpu::engine {

// What all sessions share.
class Engine {
 public:
  Engine(const protocol::EngineSettings& settings, device::OpenedDevice opened);
  ~Engine() { compilers_.close(); }

  device::CompilerPool& compilers() { return compilers_; }
  Processor& processor() { return processor_; }
  device::Device& device() { return processor_.device(); }
  // Null unless the device is a GPU.
  Coprocessor* coprocessor() { return coprocessor_.get(); }
  ColumnCache& cache() { return cache_; }
  TextOrders& text_orders() { return text_orders_; }
  Placement& placement() { return placement_; }
  WorkingMemory& memory() { return memory_; }
  TextSharing& text_sharing() { return text_sharing_; }
  TextCompression& text_compression() { return text_compression_; }

  // How many threads one use may keep busy on the host.
  std::uint32_t threads() const { return threads_; }
  protocol::DeviceStatus status();

 private:
  std::uint64_t token_;
  std::uint32_t threads_;
  std::string why_no_gpu_;
  device::CompilerPool compilers_;
  Processor processor_;
  std::unique_ptr<Coprocessor> coprocessor_;
  ColumnCache cache_;
  TextOrders text_orders_;
  Placement placement_;
  WorkingMemory memory_;
  TextSharing text_sharing_;
  TextCompression text_compression_;
};

}  // namespace pg_gpu::engine
