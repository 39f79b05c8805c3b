#include "postgres/monitoring/workload.h"

#include <cmath>

#include "postgres/common/recent_table.h"
#include "postgres/common/role.h"
#include "postgres/common/shared_memory.h"
#include "postgres/common/signature.h"

namespace pg_gpu::postgres {
namespace {

constexpr std::size_t capacity = 16384;
using Workload = RecentTable<WantedColumn, capacity>;

Workload* workload = nullptr;
LWLock* workload_lock = nullptr;

// Without the table's file, so that a rewritten table takes its own place.
std::uint64_t key_of(const WantedColumn& column) {
  return Signature().add(column.table.database).add(column.relation).add(column.column).value();
}

}  // namespace

void reserve_workload() {
  const auto attach = [](void* memory, LWLock* lock, bool /*fresh*/) {
    workload = static_cast<Workload*>(memory);
    workload_lock = lock;
  };
  reserve_shared_area({"pg_gpu workload", [] { return sizeof(Workload); }, attach});
}

void forget_workload() {
  LWLockAcquire(workload_lock, LW_EXCLUSIVE);
  workload->clear();
  LWLockRelease(workload_lock);
}

std::uint64_t column_id(const protocol::ColumnKey& column) {
  return Signature()
      .add(column.attribute)
      .add(std::hash<std::string>{}(column.derivation))
      .add(column.marks_errors ? 1 : 0)
      .value();
}

bool is_in_workload(const WantedColumn& column) {
  LWLockAcquire(workload_lock, LW_SHARED);
  const WantedColumn* known = workload->find(acting_role(), key_of(column));
  const bool is_known = known != nullptr && known->table == column.table &&
                        std::abs(known->pages - column.pages) <= column.pages / 20;
  LWLockRelease(workload_lock);
  return is_known;
}

void add_to_workload(const WantedColumn& column) {
  LWLockAcquire(workload_lock, LW_EXCLUSIVE);
  workload->at(acting_role(), key_of(column)) = column;
  LWLockRelease(workload_lock);
}

std::vector<WantedColumn> columns_of_workload() {
  std::vector<WantedColumn> columns;
  columns.reserve(capacity);
  LWLockAcquire(workload_lock, LW_SHARED);
  workload->for_each([&](const WantedColumn& each) { columns.push_back(each); });
  LWLockRelease(workload_lock);
  return columns;
}

}  // namespace pg_gpu::postgres
