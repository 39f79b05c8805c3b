#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "device/device.h"

namespace pg_gpu::engine {

// The memory of one run, on its device and on the host.
class RunMemory {
 public:
  RunMemory(device::Queue& queue, std::uint64_t device_bytes, device::MemoryBudget& host)
      : queue_(queue), device_bytes_(device_bytes), host_(host), host_bytes_(host) {}

  // What is placed or kept while this lasts goes with it.
  class Scope {
   public:
    explicit Scope(RunMemory& memory);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    RunMemory& memory_;
    std::size_t placed_;
    std::size_t kept_;
  };

  // For out-of-core execution: from now on, the run has that much of each memory.
  void confine(std::uint64_t device_bytes, std::uint64_t host_bytes);

  device::Buffer allocate(std::size_t bytes) {
    return queue_.allocate(bytes, device::Lifetime::work);
  }
  device::Buffer allocate_cleared(std::size_t bytes) { return queue_.allocate_cleared(bytes); }
  // Until the run ends, since the addresses of texts may outlive the columns that hold them.
  void keep(std::shared_ptr<const void> used) { kept_.push_back(std::move(used)); }
  // As much memory as an operator may take merely to save time.
  std::uint64_t spare_bytes() const { return device_bytes_ / 16; }
  // Throws unless the run may keep that much in host memory.
  void check_host_bytes(std::uint64_t bytes);

  // Returns where the bytes will lie on the device. Small things are placed end to end, and go up
  // together with the next `upload_placed`.
  std::uint64_t place(std::span<const std::byte> bytes);
  void upload_placed();

 private:
  device::Queue& queue_;
  std::uint64_t device_bytes_;
  device::MemoryBudget& host_;
  device::Lease host_bytes_;
  std::uint64_t most_host_bytes_ = 0;  // 0 unless it is confined.
  std::vector<device::Buffer> placed_;
  device::Buffer room_to_place_;
  std::vector<std::byte> waiting_;  // For the start of that room.
  std::vector<std::shared_ptr<const void>> kept_;
};

}  // namespace pg_gpu::engine
