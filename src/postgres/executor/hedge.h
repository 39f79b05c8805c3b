#pragma once

// Gives a statement's native plan a head start, for when no model can know how soon it will end.
//
// Only an error can stop a plan in the middle of a scan, and it leaves the plan's state unusable.
// So the plan runs in a subtransaction, with an executor, memory and resources of its own, and its
// rows and notices are held back. If it is late, all that is dropped unseen. Otherwise the
// rows are handed out, and the same executor goes on should a cursor ask for more.

#include <chrono>
#include <cstdint>

#include "postgres/common/postgres.h"

extern "C" {
#include "executor/execdesc.h"
#include "utils/resowner.h"
#include "utils/tuplestore.h"
}

namespace pg_gpu::postgres {

// Lies in the statement's memory. All but `run` raise errors.
class Hedge {
 public:
  // Runs the outer plan of `root` for that many rows, or to its end if that is 0. Null if it was
  // late, or raised an error. Throws PostgresError if the statement is cancelled.
  static Hedge* run(const PlanState& root, int executor_flags, std::uint64_t rows,
                    std::chrono::steady_clock::time_point deadline);

  PlanState* plan() const { return query_->planstate; }
  TupleTableSlot* next();
  void rewind();
  void end();

 private:
  void start(const PlanState& root, int executor_flags);
  void hold_rows(std::uint64_t rows);
  template <typename Step>
  void as_own(Step step);
  void release(bool is_commit);

  MemoryContext memory_ = nullptr;
  ResourceOwner owner_ = nullptr;
  QueryDesc* query_ = nullptr;
  Tuplestorestate* held_ = nullptr;
  TupleTableSlot* held_row_ = nullptr;
  bool has_held_rows_ = true;
  bool has_ended_ = false;
};

}  // namespace pg_gpu::postgres
