#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "engine/jit/processor.h"
#include "engine/storage/dictionary.h"
#include "engine/storage/relation.h"

namespace pg_gpu::engine {

// The CPU co-processor, for runs that are small or would wait there. It has no cache of its
// own: it copies the GPU's columns as it needs them, and keeps the copies for a while. All its
// memory is borrowed from what the host's limit has to spare.
class Coprocessor {
 public:
  Coprocessor(const protocol::EngineSettings& settings, device::MemoryBudget& host,
              device::CompilerPool& compilers);

  Processor& processor() { return processor_; }
  std::shared_ptr<device::Queue> borrow_queue();

  // The same rows, where its kernels can read them. `own` is one of its queues.
  std::shared_ptr<const Relation> within_reach(const Relation& relation, device::Queue& gpu,
                                               device::Queue& own);

  // Drops the copies that are outdated or long unused, and others if the host needs their room.
  void tidy();

 private:
  using Clock = std::chrono::steady_clock;
  using Key = std::pair<std::uint64_t, std::size_t>;  // The original's address and size.
  struct Copy {
    std::weak_ptr<const std::byte> original;  // Once it is gone, its address may be used again.
    device::Buffer buffer;
    Clock::time_point last_use;
    std::shared_ptr<const DictionaryVersion> twin;  // Instead of the buffer.
  };
  using Copies = std::map<Key, Copy>;

  Copies copies_for(const Relation& relation, device::Queue& gpu, device::Queue& own);
  std::shared_ptr<const DictionaryVersion> twin_of(const DictionaryVersion& original,
                                                   device::Queue& own);
  bool drop_stalest();

  device::MemoryBudget& host_;
  device::MemoryBudget borrowed_;
  Processor processor_;
  std::mutex mutex_;
  Copies copies_;
};

}  // namespace pg_gpu::engine
