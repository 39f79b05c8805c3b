#include "postgres/executor/bulk_output.h"

#include <new>
#include <vector>

#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/executor/fragment_root.h"
#include "postgres/output/client_rows.h"
#include "postgres/output/copy_rows.h"
#include "postgres/output/printing.h"

extern "C" {
#include "executor/executor.h"
}

namespace pg_gpu::postgres {
namespace {

// So many go the usual way, which needs nothing to be prepared.
constexpr int first_rows = 8;

// -1 if the backend computes it.
int column_of(const TargetEntry& output, const FragmentPlan& fragment) {
  if (!IsA(output.expr, Var) || as<Var>(output.expr)->varno != INDEX_VAR) return -1;
  Expr* value = nth<TargetEntry>(fragment.finish, as<Var>(output.expr)->varattno - 1)->expr;
  return IsA(value, Var) ? as<Var>(value)->varattno - 1 : -1;
}

bool shows_only_columns(const FragmentState& root) {
  const Plan& plan = *root.node.ss.ps.plan;
  for (const TargetEntry* output : ListOf<TargetEntry>(plan.targetlist)) {
    if (column_of(*output, root.fragment) < 0) return false;
  }
  return plan.qual == NIL && root.node.ss.ps.instrument == nullptr;
}

std::vector<OutputColumn> output_columns(const FragmentState& root) {
  std::vector<OutputColumn> columns;
  for (const TargetEntry* output : ListOf<TargetEntry>(root.node.ss.ps.plan->targetlist)) {
    if (output->resjunk) continue;
    const Var& shown = *as<Var>(output->expr);
    columns.push_back({static_cast<std::uint32_t>(column_of(*output, root.fragment)), shown.vartype,
                       shown.vartypmod});
  }
  return columns;
}

// Takes all that are left, so that the plan then finds none.
template <typename Rows>
void send_remaining_rows(const FragmentState& root, DestReceiver* own) {
  root.node.ss.ps.state->es_processed += called_by_postgres([&] {
    Rows destination(own);
    return print_remaining_rows(root.memory->result, output_columns(root), destination,
                                root.memory->totals.place == cost::Place::device);
  });
}

struct BulkReceiver {
  DestReceiver methods;
  DestReceiver* own;
  const FragmentState* root;
  void (*send_the_rest)(const FragmentState& root, DestReceiver* own);
  int rows = 0;

  static void start(DestReceiver* receiver, int operation, TupleDesc description) {
    DestReceiver* own = as<BulkReceiver>(receiver)->own;
    own->rStartup(own, operation, description);
  }

  static bool receive(TupleTableSlot* row, DestReceiver* receiver) {
    auto& self = *as<BulkReceiver>(receiver);
    const bool wants_more = self.own->receiveSlot(row, self.own);
    if (!self.root->has_result) return wants_more;
    if (++self.rows == first_rows) self.send_the_rest(*self.root, self.own);
    return wants_more;
  }

  static void end(DestReceiver* receiver) {
    DestReceiver* own = as<BulkReceiver>(receiver)->own;
    own->rShutdown(own);
  }
};

}  // namespace

DestReceiver* bulk_output_receiver(const QueryDesc& query) {
  const FragmentState* root = fragment_state_of(query.planstate);
  if (root == nullptr || !shows_only_columns(*root)) return query.dest;
  const auto send_the_rest = ClientRows::can_stand_in(query) ? send_remaining_rows<ClientRows>
                             : CopyRows::can_stand_in(query) ? send_remaining_rows<CopyRows>
                                                             : nullptr;
  if (send_the_rest == nullptr) return query.dest;
  using Own = BulkReceiver;
  void* memory = MemoryContextAlloc(query.estate->es_query_cxt, sizeof(Own));
  const DestReceiver methods{Own::receive, Own::start, Own::end, nullptr, query.dest->mydest};
  return &(new (memory) Own{methods, query.dest, root, send_the_rest})->methods;
}

}  // namespace pg_gpu::postgres
