#pragma once

// The node that runs a fragment, at its first row, and then hands back the result; or else runs the
// native plan for the same rows.

#include <cstdint>
#include <string>
#include <vector>

#include "postgres/cache/scan/run_input.h"
#include "postgres/executor/hedge.h"
#include "postgres/executor/verification.h"
#include "postgres/output/result_store.h"
#include "postgres/plan_nodes/fragment_plan.h"
#include "postgres/policy/observation.h"
#include "protocol/messages.h"

extern "C" {
#include "nodes/execnodes.h"
}

namespace pg_gpu::postgres {

// Why the native plan runs.
struct NativeReason {
  std::string text;
  bool chosen = false;  // On purpose: no fallback.
};

// The part of a fragment root's state that has destructors. It goes with the query's memory
// context.
struct FragmentMemory {
  std::vector<RunInput> inputs;
  std::vector<PlanState*> feeds;  // For each input; null for a table.
  ResultStore result;
  RunTotals totals;
  NativeReason native_reason;
};

// The fallback is outerPlanState, once it has been needed.
struct FragmentState {
  CustomScanState node;
  FragmentPlan fragment;
  int executor_flags;
  Oid user;                   // Who started it. Another role may fetch from a cursor.
  List* fallback_indexes;     // Open from the start.
  std::uint64_t rows_wanted;  // As in expect_rows.
  Hedge* hedge;               // If it has won. Its plan is then the fallback.

  FragmentMemory* memory;
  MemoryContextCallback free_memory;

  bool feeds_used;
  bool has_result;
  bool is_verifying;
  Digest device_digest;
  Digest native_digest;
  TupleTableSlot* result_slot;
  ProjectionInfo* finish;
};

Node* create_fragment_state(CustomScan* fragment_root);

// Null for any other node.
const FragmentState* fragment_state_of(const PlanState* node);

// Before a statement's first row: how many its client has asked for, or 0 for all.
void expect_rows(PlanState* top, std::uint64_t rows);

FragmentRuns fragment_runs(PlanState* top);

// Has the native plans under the feeds start from their first row.
void rewind_feeds(FragmentState& state);

}  // namespace pg_gpu::postgres
