#pragma once

// What the server remembers of the statements that it has run lately. Nothing here raises an error.

#include <cstdint>
#include <optional>

#include "cost/experience.h"

namespace pg_gpu::postgres {

// Of a native plan and the size of its cost, whatever its constants.
using StatementKey = std::uint64_t;

struct StatementRecord {
  cost::Experience experience;
  float modelled_device_ms = 0;  // When it was last planned twice; infinite if that gave no plan.
  float device_total_ms = 0;
  std::optional<float> returned_rows;  // By its last whole run.
  bool is_mixed = false;  // Its device plan is the one that leaves to PostgreSQL what is cheaper.
  bool has_sampled = false;
  bool has_true_rows = false;
};

struct Drifts {
  cost::Drift native;
  cost::Drift device;
};

// Only while the library is being preloaded.
void reserve_records();
void forget_records();

double now_in_seconds();

// A record, and by how much each place is slower than usual.
struct Recollection {
  StatementRecord record;
  double native_slowdown = 1;
  double device_slowdown = 1;
};
Recollection recall(StatementKey key);

// Exclusive use of a statement's record, which is made if need be, and of the drifts.
class LockedRecord {
 public:
  explicit LockedRecord(StatementKey key);
  LockedRecord(const LockedRecord&) = delete;
  LockedRecord& operator=(const LockedRecord&) = delete;
  ~LockedRecord();

  StatementRecord* operator->() const { return record_; }
  static Drifts& drifts();

 private:
  StatementRecord* record_;
};

// What has turned out otherwise than estimated: the rows of a part of a statement, or by what
// factor the models erred for its kin.
void remember_correction(std::uint64_t key, double value);
std::optional<double> recall_correction(std::uint64_t key);

}  // namespace pg_gpu::postgres
