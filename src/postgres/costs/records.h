#pragma once

// What the server remembers of the statements that the acting role has run lately. Nothing here
// raises an error.

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "cost/experience.h"
#include "postgres/plan_nodes/estimate.h"

namespace pg_gpu::postgres {

// Why a statement runs natively, as far as that tells what would help.
enum class NativeCause : std::uint8_t {
  other,
  cost,  // The device is too slow for it.
  cold,  // Its columns are not cached, but could be.
  trial
};

// A reason, in a form that can lie in shared memory.
struct NativeNote {
  static constexpr std::size_t most_bytes = 319;

  NativeNote() = default;
  NativeNote(NativeCause of, std::string_view reason) : cause(of) {
    reason.copy(text.data(), most_bytes);
  }

  NativeCause cause = NativeCause::other;
  std::array<char, most_bytes + 1> text{};
};

struct StatementRecord {
  cost::Experience experience;
  cost::PlanningBackoff backoff;
  float modelled_device_ms = 0;  // When it was last planned twice; infinite if that gave no plan.
  float host_factor = 0;   // Likewise, what the CPU co-processor takes for each of the GPU's ms.
  float gpu_ms = 0;        // Likewise, by the weights that are shipped for a GPU.
  NativeNote native_note;  // Of the last planning that left it, or a part of it, native.
  float device_total_ms = 0;
  std::optional<float> returned_rows;  // By its last whole run.
  bool is_mixed = false;  // Its device plan is the one that leaves to PostgreSQL what is cheaper.
  bool has_sampled = false;
  std::uint16_t corrections = 0;  // Of its estimates, by true rows.

  // The times of one device plan say nothing of the other.
  void expect_plan(bool mixed) {
    if (std::exchange(is_mixed, mixed) == mixed) return;
    experience.device = experience.host = {};
    experience.recent_device = {};
  }
};

// Only while the library is being preloaded.
void reserve_records();
void forget_records();

double now_in_seconds();

// A record, and by how much each place is slower than usual.
struct Recollection {
  StatementRecord record;
  std::array<double, cost::place_count> slowdowns;

  double slowdown(cost::Place place) const { return slowdowns[static_cast<std::size_t>(place)]; }
};
Recollection recall(StatementKey key);

// Exclusive use of a statement's record, which is made if need be, and of the slowdowns.
class LockedRecord {
 public:
  explicit LockedRecord(StatementKey key);
  LockedRecord(const LockedRecord&) = delete;
  LockedRecord& operator=(const LockedRecord&) = delete;
  ~LockedRecord();

  StatementRecord* operator->() const { return record_; }
  static cost::Slowdown& slowdown(cost::Place place);

 private:
  StatementRecord* record_;
};

// What has turned out otherwise than estimated: the rows of a part of a statement, or by what
// factor the models erred for its shape.
void remember_correction(std::uint64_t key, double value);
std::optional<double> recall_correction(std::uint64_t key);

// What holds for a statement with certain constants: the longest hedge that it has lost, or at
// which run it first wanted a derived column. Constants may never repeat, so these displace nothing
// else.
void remember_for_constants(std::uint64_t key, double value);
std::optional<double> recall_for_constants(std::uint64_t key);

}  // namespace pg_gpu::postgres
