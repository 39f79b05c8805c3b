#include "postgres/executor/bulk_insert.h"

#include <array>
#include <new>

#include "postgres/common/nodes.h"
#include "postgres/executor/fragment_root.h"

extern "C" {
#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "utils/memutils.h"
#include "utils/rel.h"
}

namespace pg_gpu::postgres {
namespace {

// Lies in the statement's memory.
class RowBatch {
 public:
  static RowBatch* make(Relation table, CommandId command, int options) {
    auto* batch = new (palloc(sizeof(RowBatch))) RowBatch;
    batch->table_ = table;
    batch->command_ = command;
    batch->options_ = options;
    batch->description_ = CreateTupleDescCopy(RelationGetDescr(table));
    batch->bulk_ = GetBulkInsertState();
    batch->memory_ = CurrentMemoryContext;
    batch->scratch_ =
        AllocSetContextCreateInternal(CurrentMemoryContext, "pg_gpu batch", 0,
                                      ALLOCSET_DEFAULT_INITSIZE, ALLOCSET_DEFAULT_MAXSIZE);
    return batch;
  }

  void add(TupleTableSlot* row) {
    TupleTableSlot*& slot = rows_[count_++];
    if (slot == nullptr) {
      MemoryContext caller_memory = MemoryContextSwitchTo(memory_);
      slot = MakeSingleTupleTableSlot(description_, &TTSOpsHeapTuple);
      MemoryContextSwitchTo(caller_memory);
    }
    bytes_ += ExecFetchSlotHeapTuple(ExecCopySlot(slot, row), false, nullptr)->t_len;
    if (count_ == std::ssize(rows_) || bytes_ >= most_bytes) flush();
  }

  void finish() {
    flush();
    FreeBulkInsertState(bulk_);
  }

 private:
  static constexpr std::size_t most_bytes = 256 << 10;

  void flush() {
    if (count_ == 0) return;
    MemoryContext caller_memory = MemoryContextSwitchTo(scratch_);
    table_multi_insert(table_, rows_.data(), count_, command_, options_, bulk_);
    MemoryContextSwitchTo(caller_memory);
    MemoryContextReset(scratch_);
    for (; count_ > 0; --count_) ExecClearTuple(rows_[count_ - 1]);
    bytes_ = 0;
  }

  Relation table_ = nullptr;
  CommandId command_ = 0;
  int options_ = 0;
  TupleDesc description_ = nullptr;
  BulkInsertState bulk_ = nullptr;
  MemoryContext memory_ = nullptr;
  MemoryContext scratch_ = nullptr;
  std::array<TupleTableSlot*, 2048> rows_{};
  int count_ = 0;
  std::size_t bytes_ = 0;
};

// A volatile function or a domain's check could look for the rows before it.
bool may_batch_from(const PlanState* source) {
  const FragmentState* root = fragment_state_of(source);
  return root != nullptr && root->fragment.is_whole() && !root->fragment.estimate.is_volatile &&
         !any_node(root->fragment.finish, [](Node* node) { return IsA(node, CoerceToDomain); });
}

bool is_heap(Relation table) { return table->rd_tableam == GetHeapamTableAmRoutine(); }

// With indexes there is little to gain, and another row's error might come first.
bool only_stores(const ModifyTableState& insert) {
  const auto& plan = *as<ModifyTable>(insert.ps.plan);
  Relation table = insert.resultRelInfo->ri_RelationDesc;
  const TupleConstr* constraints = RelationGetDescr(table)->constr;
  return insert.operation == CMD_INSERT && plan.returningLists == NIL &&
         plan.withCheckOptionLists == NIL && plan.onConflictAction == ONCONFLICT_NONE &&
         is_heap(table) && table->rd_rel->relkind == RELKIND_RELATION &&
         !table->rd_rel->relhasindex && !table->rd_rel->relispartition &&
         table->trigdesc == nullptr &&
         (constraints == nullptr ||
          (constraints->num_check == 0 && !constraints->has_generated_stored)) &&
         list_length(outerPlan(&plan)->targetlist) == RelationGetNumberOfAttributes(table);
}

TupleTableSlot* insert_all(PlanState* node) {
  auto& insert = *as<ModifyTableState>(node);
  if (insert.mt_done) return nullptr;
  EState* estate = node->state;
  Relation table = insert.resultRelInfo->ri_RelationDesc;
  RowBatch* batch = RowBatch::make(table, estate->es_output_cid, 0);
  for (TupleTableSlot* row = ExecProcNode(outerPlanState(node)); !TupIsNull(row);
       row = ExecProcNode(outerPlanState(node))) {
    if (RelationGetDescr(table)->constr != nullptr) {
      ResetPerTupleExprContext(estate);
      ExecConstraints(insert.resultRelInfo, row, estate);
    }
    batch->add(row);
    if (insert.canSetTag) ++estate->es_processed;
  }
  batch->finish();
  insert.mt_done = true;
  return nullptr;
}

// PostgreSQL's receiver makes the table and stores the first row, whose slot then names the table.
struct BatchingReceiver {
  DestReceiver methods;
  DestReceiver* own;
  CommandId command = 0;
  Relation table = nullptr;
  RowBatch* batch = nullptr;

  static void start(DestReceiver* receiver, int operation, TupleDesc description) {
    auto& self = *as<BatchingReceiver>(receiver);
    self.own->rStartup(self.own, operation, description);
    self.command = GetCurrentCommandId(true);
  }

  static bool receive(TupleTableSlot* row, DestReceiver* receiver) {
    auto& self = *as<BatchingReceiver>(receiver);
    if (self.batch != nullptr) {
      self.batch->add(row);
      return true;
    }
    row->tts_tableOid = InvalidOid;
    const bool wants_more = self.own->receiveSlot(row, self.own);
    if (self.table != nullptr || !OidIsValid(row->tts_tableOid)) return wants_more;
    self.table = table_open(row->tts_tableOid, NoLock);
    const int frozen = self.own->mydest == DestTransientRel ? TABLE_INSERT_FROZEN : 0;
    if (is_heap(self.table))
      self.batch = RowBatch::make(self.table, self.command, TABLE_INSERT_SKIP_FSM | frozen);
    return wants_more;
  }

  static void end(DestReceiver* receiver) {
    const auto& self = *as<BatchingReceiver>(receiver);
    if (self.batch != nullptr) self.batch->finish();
    if (self.table != nullptr) table_close(self.table, NoLock);
    self.own->rShutdown(self.own);
  }
};

}  // namespace

void batch_inserts(const QueryDesc& query) {
  PlanState* top = query.planstate;
  if (IsA(top, ModifyTableState) && may_batch_from(outerPlanState(top)) &&
      only_stores(*as<ModifyTableState>(top))) {
    ExecSetExecProcNode(top, insert_all);
  }
}

DestReceiver* batching_receiver(const QueryDesc& query) {
  if (!stores_in_new_table(*query.dest) || !may_batch_from(query.planstate)) return query.dest;
  using Own = BatchingReceiver;
  void* memory = MemoryContextAlloc(query.estate->es_query_cxt, sizeof(Own));
  return &(new (memory) Own{{Own::receive, Own::start, Own::end, nullptr, DestNone}, query.dest})
              ->methods;
}

}  // namespace pg_gpu::postgres
