#include "postgres/executor/bulk_output.h"

#include <new>
#include <span>

#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/executor/fragment_root.h"
#include "postgres/types/value_output.h"

extern "C" {
#include "access/printtup.h"
#include "executor/executor.h"
#include "libpq/libpq.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "tcop/pquery.h"
}

namespace pg_gpu::postgres {
namespace {

// So many go the usual way, which needs nothing to be prepared.
constexpr int first_rows = 8;

struct Field {
  int column;  // Of the device's result.
  ValueOutput output;
};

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

bool goes_to_client(const QueryDesc& query) {
  const CommandDest kind = query.dest->mydest;
  if (kind != DestRemote && kind != DestRemoteExecute) return false;
  const int encoding = pg_get_client_encoding();
  // Another extension may have put a receiver of its own in between.
  return query.dest->receiveSlot == printtup_create_DR(kind)->receiveSlot &&
         ActivePortal != nullptr && ActivePortal->queryDesc == &query &&
         (encoding == GetDatabaseEncoding() || encoding == PG_SQL_ASCII);
}

std::span<Field> fields_of(const FragmentState& root, const column::Batch& rows) {
  const List* outputs = root.node.ss.ps.plan->targetlist;
  auto* fields = as<Field>(palloc(list_length(outputs) * sizeof(Field)));
  std::size_t count = 0;
  for (const TargetEntry* output : ListOf<TargetEntry>(outputs)) {
    if (output->resjunk) continue;
    const int column = column_of(*output, root.fragment);
    const bool is_binary = ActivePortal->formats != nullptr && ActivePortal->formats[count] != 0;
    new (&fields[count++])
        Field{column, {exprType(as<Node>(output->expr)), rows.columns[column].type, is_binary}};
  }
  return {fields, count};
}

// PostgreSQL would write to the socket for every 8 kB, which takes as long as printing them.
class Sender {
 public:
  void send(char kind, const StringInfoData& message) {
    const bool is_full = unsent_ + message.len > most_unsent;
    if (is_full) {
      pq_flush();
      unsent_ = 0;
    }
    if (message.len > most_unsent) {
      pq_putmessage(kind, message.data, message.len);
    } else {
      pq_putmessage_noblock(kind, message.data, message.len);  // It enlarges the buffer.
    }
    unsent_ += message.len + header_bytes;
  }

 private:
  static constexpr std::int64_t most_unsent = 48 << 10;
  static constexpr int header_bytes = 5;

  std::int64_t unsent_ = 0;
};

// As printtup does.
void format_row(StringInfo message, std::span<Field> fields, column::Row row) {
  resetStringInfo(message);
  pq_writeint16(message, fields.size());
  for (Field& field : fields) {
    const int start = message->len + static_cast<int>(sizeof(int32));
    if (start >= message->maxlen) enlargeStringInfo(message, sizeof(int32));
    message->len = start;
    const bool has_value =
        field.output.append(message, row.batch->columns[field.column], row.number);
    const uint32 length = pg_hton32(has_value ? message->len - start : -1);
    std::memcpy(message->data + start - sizeof length, &length, sizeof length);
  }
}

// Takes all that are left, so that the plan then finds none.
void send_remaining_rows(const FragmentState& root) {
  const auto next = [&] { return called_by_postgres([&] { return root.memory->result.next(); }); };
  ExprContext* context = root.node.ss.ps.ps_ExprContext;
  std::optional<column::Row> row = next();
  if (!row) return;
  const std::span<Field> fields = fields_of(root, *row->batch);
  StringInfo message = makeStringInfo();
  Sender sender;
  MemoryContext caller_memory = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
  for (; row; row = next()) {
    CHECK_FOR_INTERRUPTS();
    format_row(message, fields, *row);
    sender.send('D', *message);
    ++root.node.ss.ps.state->es_processed;
    ResetExprContext(context);
  }
  MemoryContextSwitchTo(caller_memory);
}

struct BulkReceiver {
  DestReceiver methods;
  DestReceiver* own;
  const FragmentState* root;
  int rows = 0;

  static void start(DestReceiver* receiver, int operation, TupleDesc description) {
    DestReceiver* own = as<BulkReceiver>(receiver)->own;
    own->rStartup(own, operation, description);
  }

  static bool receive(TupleTableSlot* row, DestReceiver* receiver) {
    auto& self = *as<BulkReceiver>(receiver);
    const bool wants_more = self.own->receiveSlot(row, self.own);
    if (self.root->has_result && ++self.rows == first_rows) send_remaining_rows(*self.root);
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
  if (root == nullptr || !shows_only_columns(*root) || !goes_to_client(query)) return query.dest;
  using Own = BulkReceiver;
  void* memory = MemoryContextAlloc(query.estate->es_query_cxt, sizeof(Own));
  const DestReceiver methods{Own::receive, Own::start, Own::end, nullptr, query.dest->mydest};
  return &(new (memory) Own{methods, query.dest, root})->methods;
}

}  // namespace pg_gpu::postgres
