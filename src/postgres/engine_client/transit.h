#pragma once

// Rows on their way to the engine count against neither of its limits, and take several times their
// size: as they are collected, as a message, and once that is decoded. This bounds them.

#include <cstdint>

namespace pg_gpu::postgres {

// Only while the library is being preloaded.
void reserve_transit();

// For rows that are sent as they are read, which all sessions may do at once.
std::uint64_t most_batch_bytes_in_transit();
// For the segments of all sessions together.
std::uint64_t most_segment_bytes_in_transit();

struct NoRoomInTransit {};

// A share of the latter, which goes back with this object.
class TransitLease {
 public:
  TransitLease();
  TransitLease(const TransitLease&) = delete;
  TransitLease& operator=(const TransitLease&) = delete;
  ~TransitLease();

  // Throws NoRoomInTransit if other leases leave too little. It never waits.
  void reach(std::uint64_t bytes);

 private:
  std::uint64_t bytes_ = 0;
};

}  // namespace pg_gpu::postgres
