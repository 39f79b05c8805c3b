#include "postgres/executor/bulk_output.h"

#include <algorithm>
#include <new>
#include <span>

#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/executor/fragment_root.h"
#include "postgres/output/client_rows.h"
#include "postgres/output/copy_rows.h"

extern "C" {
#include "executor/executor.h"
#include "miscadmin.h"
}

namespace pg_gpu::postgres {
namespace {

// So many go the usual way, which needs nothing to be prepared.
constexpr int first_rows = 8;
// So many are printed at a time, a column after the other. They stay in a core's cache.
constexpr int values_at_once = 512;

std::size_t rows_at_once(const FragmentState& root) {
  return values_at_once / (list_length(root.node.ss.ps.plan->targetlist) + 1) + 1;
}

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

template <typename Rows>
std::span<Field> fields_of(const FragmentState& root, const column::Batch& batch,
                           const Rows& rows) {
  const List* outputs = root.node.ss.ps.plan->targetlist;
  auto* fields = as<Field>(palloc(list_length(outputs) * sizeof(Field)));
  std::size_t count = 0;
  for (const TargetEntry* output : ListOf<TargetEntry>(outputs)) {
    if (output->resjunk) continue;
    const int column = column_of(*output, root.fragment);
    const ValueOutput printer(exprType(as<Node>(output->expr)), batch.columns[column].type,
                              rows.is_binary(count));
    new (&fields[count++])
        Field{column, printer, as<Printed>(palloc(rows_at_once(root) * sizeof(Printed)))};
  }
  return {fields, count};
}

// Takes all that are left, so that the plan then finds none.
template <typename Rows>
void send_remaining_rows(const FragmentState& root, DestReceiver* own) {
  const std::size_t most = rows_at_once(root);
  const auto next = [&] {
    return called_by_postgres([&] { return root.memory->result.next(most); });
  };
  ExprContext* context = root.node.ss.ps.ps_ExprContext;
  column::Stretch stretch = next();
  if (stretch.rows == 0) return;
  Rows rows(own);
  const std::span<Field> fields = fields_of(root, *stretch.batch, rows);
  MemoryContext caller_memory = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
  while (stretch.rows != 0) {
    CHECK_FOR_INTERRUPTS();
    std::size_t count = stretch.rows;
    for (Field& field : fields) {
      count = field.output.print(stretch.batch->columns[field.column], stretch.first,
                                 {field.values, count});
    }
    rows.add(fields, count);
    root.node.ss.ps.state->es_processed += count;
    if (!context->ecxt_per_tuple_memory->isReset) ResetExprContext(context);
    stretch = count < stretch.rows
                  ? column::Stretch{stretch.batch, stretch.first + count, stretch.rows - count}
                  : next();
  }
  rows.finish();
  MemoryContextSwitchTo(caller_memory);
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
