#include "postgres/engine_client/transit.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "machine/resources.h"
#include "postgres/common/guard.h"
#include "postgres/common/shared_memory.h"

extern "C" {
#include "storage/ipc.h"
}

namespace pg_gpu::postgres {
namespace {

std::atomic<std::uint64_t>* all_leased = nullptr;
std::uint64_t leased_here = 0;

void attach_transit(void* memory, LWLock* /*lock*/, bool /*fresh*/) {
  all_leased = static_cast<std::atomic<std::uint64_t>*>(memory);
}

// A FATAL error runs no destructor.
void end_leases(int /*code*/, Datum /*argument*/) { *all_leased -= std::exchange(leased_here, 0); }

}  // namespace

void reserve_transit() {
  reserve_shared_area({"pg_gpu transit", [] { return sizeof(*all_leased); }, attach_transit});
}

std::uint64_t most_batch_bytes_in_transit() {
  return std::clamp<std::uint64_t>(machine::resources().memory / 1024, 256 << 10, 64 << 20);
}

std::uint64_t most_segment_bytes_in_transit() { return machine::resources().memory / 16; }

TransitLease::TransitLease() {
  static bool is_prepared = false;
  if (is_prepared) return;
  call_postgres([] { on_shmem_exit(end_leases, 0); });
  is_prepared = true;
}

TransitLease::~TransitLease() {
  *all_leased -= bytes_;
  leased_here -= bytes_;
}

void TransitLease::reach(std::uint64_t bytes) {
  if (bytes <= bytes_) return;
  const std::uint64_t more = bytes - std::exchange(bytes_, bytes);
  leased_here += more;
  // It gives its bytes up in the same step, so that of two that meet the limit one goes on.
  std::uint64_t all = *all_leased;
  bool fits = false;
  do {
    fits = all + more <= std::max(most_segment_bytes_in_transit(), bytes);
  } while (!all_leased->compare_exchange_weak(all, all + more - (fits ? 0 : bytes)));
  if (fits) return;
  leased_here -= std::exchange(bytes_, 0);
  throw NoRoomInTransit();
}

}  // namespace pg_gpu::postgres
