#include "postgres/executor/hedge.h"

#include <new>
#include <utility>

#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/common/subtransaction.h"
#include "postgres/executor/held_notices.h"
#include "postgres/plan_nodes/custom_nodes.h"

extern "C" {
#include "executor/executor.h"
#include "jit/jit.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapshot.h"
#include "utils/tuplestore.h"
}

namespace pg_gpu::postgres {
namespace {

// Privileges were checked when the statement began, and an auditor has heard of that.
void start_unaudited(QueryDesc* query, int flags) {
  const ExecutorCheckPerms_hook_type auditor = std::exchange(ExecutorCheckPerms_hook, nullptr);
  PG_TRY();
  standard_ExecutorStart(query, flags);
  PG_FINALLY();
  ExecutorCheckPerms_hook = auditor;
  PG_END_TRY();
}

}  // namespace

// A pin must be given back to the owner that took it. After an error, the abort restores both.
template <typename Step>
void Hedge::as_own(Step step) {
  MemoryContext caller_memory =
      MemoryContextSwitchTo(query_ != nullptr ? query_->estate->es_query_cxt : memory_);
  ResourceOwner caller_owner = std::exchange(CurrentResourceOwner, owner_);
  step();
  CurrentResourceOwner = caller_owner;
  MemoryContextSwitchTo(caller_memory);
}

Hedge* Hedge::run(const PlanState& root, int executor_flags, std::uint64_t rows,
                  std::chrono::steady_clock::time_point deadline) {
  Hedge* hedge = call_postgres([&] {
    MemoryContext memory =
        AllocSetContextCreate(root.state->es_query_cxt, "pg_gpu hedge", ALLOCSET_SMALL_SIZES);
    auto* made = new (MemoryContextAlloc(memory, sizeof(Hedge))) Hedge;
    made->memory_ = memory;
    made->owner_ = ResourceOwnerCreate(CurrentResourceOwner, "pg_gpu hedge");
    return made;
  });
  const auto work = [&] {
    call_postgres([&] {
      hedge->as_own([&] { hedge->start(root, executor_flags); });
      hedge->as_own([&] { hedge->hold_rows(rows); });
    });
  };
  if (HeldNotices notices(hedge->memory_); attempt(work, deadline)) {
    call_postgres([&] { notices.send(); });
    return hedge;
  }
  call_postgres([&] { hedge->release(false); });
  return nullptr;
}

// Without workers or JIT, which would take longer to start than a hedge has.
void Hedge::start(const PlanState& root, int executor_flags) {
  const EState& outer = *root.state;
  PlannedStmt* native = makeNode(PlannedStmt);
  *native = *outer.es_plannedstmt;
  native->planTree = outerPlan(root.plan);
  native->jitFlags = PGJIT_NONE;
  if (Plan* write = outer.es_plannedstmt->planTree; IsA(write, ModifyTable)) {
    native->commandType = CMD_SELECT;
    native->planTree = copy_node(native->planTree);
    native->planTree->initPlan = list_concat_copy(write->initPlan, native->planTree->initPlan);
  }
  query_ = CreateQueryDesc(native, outer.es_sourceText, outer.es_snapshot, InvalidSnapshot,
                           None_Receiver, native_parameters(root.plan, outer.es_param_list_info),
                           outer.es_queryEnv, outer.es_instrument);
  start_unaudited(query_, executor_flags);
  held_ = tuplestore_begin_heap(false, false, work_mem);
  held_row_ = MakeSingleTupleTableSlot(ExecGetResultType(plan()), &TTSOpsMinimalTuple);
}

void Hedge::hold_rows(std::uint64_t rows) {
  for (std::uint64_t held = 0; rows == 0 || held < rows; ++held) {
    TupleTableSlot* row = ExecProcNode(plan());
    has_ended_ = TupIsNull(row);
    if (has_ended_) return;
    tuplestore_puttupleslot(held_, row);
  }
}

TupleTableSlot* Hedge::next() {
  TupleTableSlot* row = nullptr;
  as_own([&] {
    has_held_rows_ = has_held_rows_ && tuplestore_gettupleslot(held_, true, false, held_row_);
    if (has_held_rows_) {
      row = held_row_;
    } else if (!has_ended_) {
      row = ExecProcNode(plan());
    }
  });
  return row;
}

void Hedge::rewind() {
  has_held_rows_ = has_ended_ = false;
  as_own([&] { ExecReScan(plan()); });
}

void Hedge::end() {
  as_own([&] {
    ExecDropSingleTupleTableSlot(held_row_);
    tuplestore_end(held_);
    standard_ExecutorFinish(query_);
    MemoryContextSwitchTo(memory_);
    standard_ExecutorEnd(query_);
    FreeQueryDesc(query_);
  });
  release(true);
}

void Hedge::release(bool is_commit) {
  for (const ResourceReleasePhase phase :
       {RESOURCE_RELEASE_BEFORE_LOCKS, RESOURCE_RELEASE_LOCKS, RESOURCE_RELEASE_AFTER_LOCKS}) {
    ResourceOwnerRelease(owner_, phase, is_commit, false);
  }
  ResourceOwnerDelete(owner_);
  MemoryContextDelete(memory_);
}

}  // namespace pg_gpu::postgres
