#include "postgres/executor/feed.h"

#include <algorithm>

#include "postgres/common/nodes.h"
#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/plan_nodes/standalone.h"

extern "C" {
#include "executor/executor.h"
}

namespace pg_gpu::postgres {
namespace {

void begin(CustomScanState* /*node*/, EState* /*estate*/, int /*flags*/) {}

TupleTableSlot* next_row(CustomScanState* node) {
  TupleTableSlot* row = ExecProcNode(outerPlanState(node));
  if (TupIsNull(row)) return nullptr;
  store_scan_tuple(node, row);
  ProjectionInfo* projection = node->ss.ps.ps_ProjInfo;
  if (projection == nullptr) return node->ss.ss_ScanTupleSlot;
  node->ss.ps.ps_ExprContext->ecxt_scantuple = node->ss.ss_ScanTupleSlot;
  return ExecProject(projection);
}

void end(CustomScanState* /*node*/) {}

void rescan(CustomScanState* node) { rescan_child(outerPlanState(node), node->ss.ps.chgParam); }

const CustomExecMethods methods = [] {
  CustomExecMethods feed{};
  feed.CustomName = "GpuFeed";
  feed.BeginCustomScan = begin;
  feed.ExecCustomScan = next_row;
  feed.EndCustomScan = end;
  feed.ReScanCustomScan = rescan;
  return feed;
}();

}  // namespace

Node* create_feed_state(CustomScan* /*feed*/) {
  CustomScanState* state = makeNode(CustomScanState);
  state->methods = &methods;
  return as<Node>(state);
}

void connect_feed(PlanState* fallback, int feed_node, PlanState* source) {
  if (fallback == nullptr) return;
  if (is_feed(fallback->plan)) {
    if (fallback->plan->plan_node_id == feed_node) outerPlanState(fallback) = source;
    return;
  }
  if (IsA(fallback, SubqueryScanState)) {
    connect_feed(as<SubqueryScanState>(fallback)->subplan, feed_node, source);
  }
  if (IsA(fallback, AppendState)) {
    const auto* append = as<AppendState>(fallback);
    for (int i = 0; i < append->as_nplans; ++i)
      connect_feed(append->appendplans[i], feed_node, source);
  }
  if (IsA(fallback, MergeAppendState)) {
    const auto* append = as<MergeAppendState>(fallback);
    for (int i = 0; i < append->ms_nplans; ++i)
      connect_feed(append->mergeplans[i], feed_node, source);
  }
  connect_feed(outerPlanState(fallback), feed_node, source);
  connect_feed(innerPlanState(fallback), feed_node, source);
}

PlanState* begin_standalone(Plan* source, PlannedStmt& device_plan, const EState& running,
                            int flags) {
  flags &= EXEC_FLAG_EXPLAIN_ONLY;
  EState* own = CreateExecutorState();
  own->es_plannedstmt = &device_plan;
  own->es_snapshot = running.es_snapshot;
  own->es_param_list_info = running.es_param_list_info;
  own->es_param_exec_vals =
      as<ParamExecData>(palloc0(list_length(device_plan.paramExecTypes) * sizeof(ParamExecData)));
  const Bitmapset* read = with_queries_of(source, device_plan.subplans);
  for (Plan* subplan : ListOf<Plan>(device_plan.subplans)) {
    const bool is_read = bms_is_member(list_length(own->es_subplanstates) + 1, read);
    PlanState* state = ExecInitNode(is_read ? subplan : nullptr, own, flags);
    own->es_subplanstates = lappend(own->es_subplanstates, state);
  }
  return ExecInitNode(source, own, flags);
}

void end_standalone(PlanState* source) {
  EState* own = source->state;
  ExecEndNode(source);
  for (PlanState* subplan : ListOf<PlanState>(own->es_subplanstates)) ExecEndNode(subplan);
  ExecResetTupleTable(own->es_tupleTable, false);
  FreeExecutorState(own);
}

void store_scan_tuple(CustomScanState* node, TupleTableSlot* row) {
  TupleTableSlot* slot = node->ss.ss_ScanTupleSlot;
  const int columns = list_length(as<CustomScan>(node->ss.ps.plan)->custom_scan_tlist);
  ExecClearTuple(slot);
  slot_getsomeattrs(row, columns);
  std::copy_n(row->tts_values, columns, slot->tts_values);
  std::copy_n(row->tts_isnull, columns, slot->tts_isnull);
  ExecStoreVirtualTuple(slot);
}

void rescan_child(PlanState* child, Bitmapset* changed_parameters) {
  if (changed_parameters != nullptr) UpdateChangedParamSet(child, changed_parameters);
  if (child->chgParam == nullptr) ExecReScan(child);
}

}  // namespace pg_gpu::postgres
