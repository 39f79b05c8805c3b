#include "postgres/executor/fragment_root.h"

#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/executor/device_run.h"
#include "postgres/executor/explain.h"
#include "postgres/executor/feed.h"
#include "postgres/executor/subplans.h"
#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/plan_nodes/inputs.h"
#include "postgres/types/datum.h"

extern "C" {
#include "access/genam.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
}

namespace pg_gpu::postgres {
namespace {

FragmentState& state_of(CustomScanState* node) { return *as<FragmentState>(node); }

void begin_feeds(FragmentState& state) {
  PlanState& self = state.node.ss.ps;
  for (std::size_t i = 0; i < state.fragment.inputs.size(); ++i) {
    const PlannedInput& input = state.fragment.inputs[i];
    if (OidIsValid(input.table)) continue;
    PlannedStmt* whole = state.fragment.device_plan;
    Plan* feed = whole != nullptr ? find_plan_node(*whole, input.feed_node)
                                  : find_plan_node(outerPlan(self.plan), input.feed_node);
    // Several scans may read a WITH query, so the fallback has one of its own.
    Plan* source = source_of_feed(feed);
    if (whole != nullptr) {
      state.memory->feeds[i] = begin_standalone(source, *whole, *self.state, state.executor_flags);
    } else {
      state.memory->feeds[i] = ExecInitNode(source, self.state, state.executor_flags);
      state.node.custom_ps = lappend(state.node.custom_ps, state.memory->feeds[i]);
    }
  }
}

void open_indexes(Plan* node, List*& indexes) {
  if (node == nullptr) return;
  check_stack_depth();
  const auto open = [&](Oid index) {
    indexes = lappend(indexes, index_open(index, AccessShareLock));
  };
  const auto open_beneath = [&](Plan* child) { open_indexes(child, indexes); };
  switch (nodeTag(node)) {
    case T_IndexScan: open(as<IndexScan>(node)->indexid); break;
    case T_IndexOnlyScan: open(as<IndexOnlyScan>(node)->indexid); break;
    case T_BitmapIndexScan: open(as<BitmapIndexScan>(node)->indexid); break;
    default: for_each_child(node, open_beneath);
  }
}

void open_fallback_indexes(FragmentState& state) {
  const PlanState& self = state.node.ss.ps;
  open_indexes(outerPlan(self.plan), state.fallback_indexes);
  if (!state.fragment.is_whole()) return;
  for (Plan* subplan : ListOf<Plan>(self.state->es_plannedstmt->subplans)) {
    open_indexes(subplan, state.fallback_indexes);
  }
}

void begin(CustomScanState* node, EState* estate, int flags) {
  FragmentState& state = state_of(node);
  state.fragment = unpack_fragment(as<CustomScan>(node->ss.ps.plan)->custom_private);
  state.executor_flags = flags;
  state.user = GetUserId();

  state.memory = called_by_postgres([] { return new FragmentMemory; });
  state.free_memory.func = [](void* memory) { delete static_cast<FragmentMemory*>(memory); };
  state.free_memory.arg = state.memory;
  MemoryContextRegisterResetCallback(estate->es_query_cxt, &state.free_memory);

  // Open from now on, as in a native plan, so that a cursor's tables cannot be altered under it.
  called_by_postgres([&] {
    state.memory->inputs = open_inputs(state.fragment, estate->es_param_list_info);
    state.memory->feeds.resize(state.memory->inputs.size());
  });
  if ((flags & EXEC_FLAG_EXPLAIN_ONLY) == 0) open_fallback_indexes(state);
  begin_feeds(state);

  state.result_slot =
      ExecInitExtraTupleSlot(estate, ExecTypeFromTL(state.fragment.result_columns), &TTSOpsVirtual);
  state.finish = ExecBuildProjectionInfo(state.fragment.finish, node->ss.ps.ps_ExprContext,
                                         node->ss.ss_ScanTupleSlot, nullptr, nullptr);
}

void begin_native_plan(FragmentState& state) {
  PlanState& self = state.node.ss.ps;
  EState* estate = self.state;
  MemoryContext caller_memory = MemoryContextSwitchTo(estate->es_query_cxt);
  // This checks privileges, as if at the start. After an error, the abort restores the role.
  Oid user = InvalidOid;
  int restrictions = 0;
  GetUserIdAndSecContext(&user, &restrictions);
  SetUserIdAndSecContext(state.user,
                         restrictions | (user != state.user ? SECURITY_LOCAL_USERID_CHANGE : 0));
  if (state.fragment.is_whole()) {
    estate->es_param_list_info = native_parameters(self.plan, estate->es_param_list_info);
    estate->es_jit_flags = state.fragment.estimate.native_jit_flags;
    start_subplans(estate, state.executor_flags);
  }
  outerPlanState(&self) = ExecInitNode(outerPlan(self.plan), estate, state.executor_flags);
  SetUserIdAndSecContext(user, restrictions);
  rewind_feeds(state);
  for (std::size_t i = 0; i < state.fragment.inputs.size(); ++i) {
    if (PlanState* source = state.memory->feeds[i]) {
      connect_feed(outerPlanState(&self), state.fragment.inputs[i].feed_node, source);
    }
  }
  MemoryContextSwitchTo(caller_memory);
}

bool fetch_from_device(FragmentState& state) {
  ExprContext* context = state.node.ss.ps.ps_ExprContext;
  ExecClearTuple(state.result_slot);
  MemoryContext caller_memory = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
  const bool is_found = called_by_postgres([&] {
    const column::Stretch next = state.memory->result.next(1);
    if (next.rows != 0) store_row({next.batch, next.first}, *state.result_slot);
    return next.rows != 0;
  });
  MemoryContextSwitchTo(caller_memory);
  if (!is_found) return false;
  context->ecxt_outertuple = ExecStoreVirtualTuple(state.result_slot);
  ExecProject(state.finish);
  return true;
}

void add_scan_tuple(const FragmentState& state, Digest& digest) {
  const ScanState& scan = state.node.ss;
  MemoryContext caller_memory =
      MemoryContextSwitchTo(scan.ps.ps_ExprContext->ecxt_per_tuple_memory);
  digest.add(scan.ss_ScanTupleSlot, as<CustomScan>(scan.ps.plan)->custom_scan_tlist);
  MemoryContextSwitchTo(caller_memory);
}

// What is computed from the result must bear being computed twice.
void digest_to_verify(FragmentState& state) {
  if (!draw_for_verifying() || contain_volatile_functions(as<Node>(state.fragment.finish))) return;
  for (; fetch_from_device(state); ResetExprContext(state.node.ss.ps.ps_ExprContext)) {
    CHECK_FOR_INTERRUPTS();
    add_scan_tuple(state, state.device_digest);
  }
  called_by_postgres([&] {
    state.memory->result.clear();
    state.memory->native_reason = {"it verifies the device's answer", true};
  });
  state.has_result = false;
  state.is_verifying = state.memory->totals.is_atypical = true;
}

// Fills the scan slot.
bool fetch(FragmentState& state) {
  PlanState& self = state.node.ss.ps;
  if (!state.has_result && outerPlanState(&self) == nullptr) {
    // EvalPlanQual checks one changed row again, by giving it to the native plan's scans.
    const bool is_recheck = state.fragment.is_whole() && self.state->es_epq_active != nullptr;
    state.has_result = !is_recheck && called_by_postgres([&] { return run_on_device(state); });
    if (state.has_result) digest_to_verify(state);
    if (state.hedge != nullptr) {
      outerPlanState(&self) = state.hedge->plan();
    } else if (!state.has_result) {
      begin_native_plan(state);
    }
  }
  if (state.has_result) return fetch_from_device(state);

  TupleTableSlot* row =
      state.hedge != nullptr ? state.hedge->next() : ExecProcNode(outerPlanState(&self));
  if (TupIsNull(row)) {
    if (std::exchange(state.is_verifying, false))
      compare_digests(state.device_digest, state.native_digest);
    return false;
  }
  store_scan_tuple(&state.node, row);
  if (state.is_verifying) add_scan_tuple(state, state.native_digest);
  return true;
}

TupleTableSlot* next_row(CustomScanState* node) {
  PlanState& self = node->ss.ps;
  ExprContext* context = self.ps_ExprContext;
  while (true) {
    CHECK_FOR_INTERRUPTS();
    ResetExprContext(context);
    if (!fetch(state_of(node))) return nullptr;
    context->ecxt_scantuple = node->ss.ss_ScanTupleSlot;
    if (ExecQual(self.qual, context)) break;
    InstrCountFiltered1(node, 1);
  }
  return self.ps_ProjInfo != nullptr ? ExecProject(self.ps_ProjInfo) : node->ss.ss_ScanTupleSlot;
}

// Without a changed parameter, the held result is replayed. Once native, the node stays so.
void rescan(CustomScanState* node) {
  FragmentState& state = state_of(node);
  Bitmapset* changed = node->ss.ps.chgParam;
  if (state.hedge != nullptr) return state.hedge->rewind();
  if (outerPlanState(node) != nullptr) {
    state.is_verifying = false;
    rescan_child(outerPlanState(node), changed);
    return;
  }
  state.memory->result.seek(0);
  if (changed == nullptr) return;
  state.has_result = false;
  for (PlanState* feed : state.memory->feeds) {
    if (feed != nullptr) UpdateChangedParamSet(feed, changed);
  }
}

void end(CustomScanState* node) {
  const FragmentState& state = state_of(node);
  state.hedge != nullptr ? state.hedge->end() : ExecEndNode(outerPlanState(node));
  for (PlanState* feed : state.memory->feeds) {
    if (feed != nullptr) state.fragment.is_whole() ? end_standalone(feed) : ExecEndNode(feed);
  }
  close_inputs(state.memory->inputs);
  for (Relation index : ListOf<RelationData>(state.fallback_indexes)) index_close(index, NoLock);
  called_by_postgres([&] { state.memory->result.clear(); });
}

const CustomExecMethods methods = [] {
  CustomExecMethods fragment_root{};
  fragment_root.CustomName = "GpuFragment";
  fragment_root.BeginCustomScan = begin;
  fragment_root.ExecCustomScan = next_row;
  fragment_root.EndCustomScan = end;
  fragment_root.ReScanCustomScan = rescan;
  fragment_root.ExplainCustomScan = explain_fragment_root;
  return fragment_root;
}();

bool add_runs(PlanState* node, void* found) {
  if (const FragmentState* fragment_root = fragment_state_of(node)) {
    FragmentRuns& runs = *static_cast<FragmentRuns*>(found);
    runs.fragment = &fragment_root->fragment;
    runs.totals = &fragment_root->memory->totals;
    runs.fallback = outerPlan(node->plan);
    runs.all_on_device = runs.all_on_device && outerPlanState(node) == nullptr;
    if (outerPlanState(node) != nullptr)
      runs.native_reason = fragment_root->memory->native_reason.text.c_str();
    runs.preparing_ms += runs.totals->preparing_ms;
    runs.device_ms += runs.totals->device_ms;
    runs.lost_ms += runs.totals->lost_ms;
    if (fragment_root->fragment.is_whole()) return true;
  }
  return planstate_tree_walker(node, tree_callback(add_runs), found);
}

}  // namespace

const FragmentState* fragment_state_of(const PlanState* node) {
  if (!IsA(node, CustomScanState)) return nullptr;
  const auto* state = reinterpret_cast<const FragmentState*>(node);
  return state->node.methods == &methods ? state : nullptr;
}

void expect_rows(PlanState* top, std::uint64_t rows) {
  if (fragment_state_of(top) != nullptr) as<FragmentState>(top)->rows_wanted = rows;
}

FragmentRuns fragment_runs(PlanState* top) {
  FragmentRuns runs;
  add_runs(top, &runs);
  return runs;
}

Node* create_fragment_state(CustomScan* /*fragment_root*/) {
  auto* state = as<FragmentState>(palloc0(sizeof(FragmentState)));
  NodeSetTag(state, T_CustomScanState);
  state->node.methods = &methods;
  return as<Node>(state);
}

void rewind_feeds(FragmentState& state) {
  for (PlanState* feed : state.memory->feeds) {
    if (feed != nullptr && state.feeds_used) rescan_child(feed, nullptr);
  }
  state.feeds_used = true;
}

}  // namespace pg_gpu::postgres
