#include "postgres/costs/records.h"

#include <chrono>

#include "postgres/common/recent_table.h"
#include "postgres/common/role.h"
#include "postgres/common/shared_memory.h"

namespace pg_gpu::postgres {
namespace {

using Slowdowns = std::array<cost::Slowdown, cost::place_count>;
using Numbers = RecentTable<double, 8192>;

struct SharedRecords {
  RecentTable<StatementRecord, 4096> statements;
  Numbers corrections;
  Numbers by_constants;
  RecentTable<Slowdowns, 1024> slowdowns;  // One entry for each role.
};

SharedRecords* records = nullptr;
LWLock* records_lock = nullptr;

void store(Numbers& numbers, std::uint64_t key, double value) {
  LWLockAcquire(records_lock, LW_EXCLUSIVE);
  numbers.at(acting_role(), key) = value;
  LWLockRelease(records_lock);
}

std::optional<double> find(const Numbers& numbers, std::uint64_t key) {
  LWLockAcquire(records_lock, LW_SHARED);
  const double* found = numbers.find(acting_role(), key);
  const auto value = found != nullptr ? std::optional(*found) : std::nullopt;
  LWLockRelease(records_lock);
  return value;
}

}  // namespace

void reserve_records() {
  const auto attach = [](void* memory, LWLock* lock, bool /*fresh*/) {
    records = static_cast<SharedRecords*>(memory);
    records_lock = lock;
  };
  reserve_shared_area({"pg_gpu records", [] { return sizeof(SharedRecords); }, attach});
}

void forget_records() {
  LWLockAcquire(records_lock, LW_EXCLUSIVE);
  records->statements.clear();
  records->corrections.clear();
  records->by_constants.clear();
  records->slowdowns.clear();
  LWLockRelease(records_lock);
}

double now_in_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Recollection recall(StatementKey key) {
  LWLockAcquire(records_lock, LW_SHARED);
  const StatementRecord* found = records->statements.find(acting_role(), key);
  const StatementRecord record = found != nullptr ? *found : StatementRecord{};
  const Slowdowns* own = records->slowdowns.find(acting_role(), 0);
  const Slowdowns slowdowns = own != nullptr ? *own : Slowdowns{};
  LWLockRelease(records_lock);
  const double now = now_in_seconds();
  return {record, {slowdowns[0].factor(now), slowdowns[1].factor(now), slowdowns[2].factor(now)}};
}

LockedRecord::LockedRecord(StatementKey key) {
  LWLockAcquire(records_lock, LW_EXCLUSIVE);
  record_ = &records->statements.at(acting_role(), key);
}

LockedRecord::~LockedRecord() { LWLockRelease(records_lock); }

cost::Slowdown& LockedRecord::slowdown(cost::Place place) {
  return records->slowdowns.at(acting_role(), 0)[static_cast<std::size_t>(place)];
}

void remember_correction(std::uint64_t key, double value) {
  store(records->corrections, key, value);
}

std::optional<double> recall_correction(std::uint64_t key) {
  return find(records->corrections, key);
}

void remember_for_constants(std::uint64_t key, double value) {
  store(records->by_constants, key, value);
}

std::optional<double> recall_for_constants(std::uint64_t key) {
  return find(records->by_constants, key);
}

}  // namespace pg_gpu::postgres
