#include "engine/exec/run_memory.h"

#include <algorithm>

#include "device/failure.h"

namespace pg_gpu::engine {

RunMemory::Scope::Scope(RunMemory& memory)
    : memory_(memory), placed_(memory.placed_.size()), kept_(memory.kept_.size()) {
  memory.upload_placed();
}

RunMemory::Scope::~Scope() {
  memory_.waiting_.clear();
  memory_.room_to_place_ = {};
  memory_.placed_.resize(placed_);
  memory_.kept_.resize(kept_);
}

void RunMemory::confine(std::uint64_t device_bytes, std::uint64_t host_bytes) {
  device_bytes_ = device_bytes;
  most_host_bytes_ = host_bytes;
  // Keeps the run's own rows from being spilled into the room that its pieces need.
  host_bytes_.try_to_reach(std::min(host_bytes, host_.available()));
}

void RunMemory::check_host_bytes(std::uint64_t bytes) {
  if (most_host_bytes_ != 0 ? bytes > most_host_bytes_ : !host_bytes_.try_to_reach(bytes)) {
    throw device::out_of_memory("needs more memory than pg_gpu.host_memory_limit allows");
  }
}

std::uint64_t RunMemory::place(std::span<const std::byte> bytes) {
  constexpr std::size_t alignment = 16;
  constexpr std::size_t least_room = std::size_t{16} << 10;
  const std::size_t size = (bytes.size() / alignment + 1) * alignment;
  if (waiting_.size() + size > room_to_place_.size()) {
    upload_placed();
    room_to_place_ = placed_.emplace_back(allocate(std::max(size, least_room)));
  }
  const std::size_t offset = waiting_.size();
  waiting_.insert(waiting_.end(), bytes.begin(), bytes.end());
  waiting_.resize(offset + size);
  return room_to_place_.address() + offset;
}

void RunMemory::upload_placed() {
  queue_.upload(room_to_place_.data(), waiting_.data(), waiting_.size());
  room_to_place_ = room_to_place_.slice(waiting_.size(), room_to_place_.size() - waiting_.size());
  waiting_.clear();
}

}  // namespace pg_gpu::engine
