#include "postgres/types/set_members.h"

#include <algorithm>
#include <new>
#include <vector>

#include "postgres/common/scratch_memory.h"
#include "postgres/common/trees.h"
#include "postgres/types/datum.h"
#include "postgres/types/set_functions.h"

extern "C" {
#include "executor/executor.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"
}

namespace pg_gpu::postgres {
namespace {

// One call, for one row of arguments after another. It raises errors.
class Set {
 public:
  Set(Node* call, ExprContext* context)
      : context_(context),
        columns_(columns_of_set(call)),
        argument_memory_(AllocSetContextCreate(CurrentMemoryContext, "pg_gpu set arguments",
                                               ALLOCSET_DEFAULT_SIZES)) {
    auto* function = as<Expr>(expression_of(call));
    if (IsA(call, TableFunc)) {
      TableFuncScan* scan = makeNode(TableFuncScan);
      scan->tablefunc = as<TableFunc>(call);
      table_ = as<ScanState>(ExecInitNode(&scan->scan.plan, CreateExecutorState(), 0));
      table_->ps.ps_ExprContext->ecxt_outertuple = context->ecxt_outertuple;
    } else if (has_listed_columns(call)) {
      state_ = ExecInitTableFunctionResult(function, context, nullptr);
      stored_row_ = MakeSingleTupleTableSlot(columns_, &TTSOpsMinimalTuple);
    } else {
      state_ = ExecInitFunctionResultSet(function, context, nullptr);
      has_records_ = exprType(as<Node>(function)) == RECORDOID;
    }
  }

  TupleDesc columns() const { return columns_; }

  // Only a function in FROM is told which columns to make, and that one stores all its rows first.
  void start() {
    has_ended_ = false;
    MemoryContextReset(argument_memory_);
    if (stored_row_ != nullptr)
      stored_ = ExecMakeTableFunctionResult(state_, context_, argument_memory_, columns_, false);
  }

  // Gives NULLs, and returns false, if it has no more.
  bool next(NullableDatum* fields) {
    const bool is_found = !has_ended_ && (table_ != nullptr        ? scan_next(fields)
                                          : stored_row_ != nullptr ? read_next(fields)
                                                                   : compute_next(fields));
    if (is_found) return true;
    has_ended_ = true;
    std::fill_n(fields, columns_->natts, NullableDatum{0, true});
    return false;
  }

 private:
  // A changed parameter is what makes the scan drop its rows, and read its arguments again.
  bool scan_next(NullableDatum* fields) {
    MemoryContext row_memory = MemoryContextSwitchTo(table_->ps.state->es_query_cxt);
    const TupleTableSlot* row = ExecProcNode(&table_->ps);
    const bool is_found = !TupIsNull(row);
    if (is_found) {
      take_fields(table_->ss_ScanTupleSlot, fields);
    } else {
      table_->ps.chgParam = bms_make_singleton(0);
      ExecReScan(&table_->ps);
    }
    MemoryContextSwitchTo(row_memory);
    return is_found;
  }

  void take_fields(TupleTableSlot* row, NullableDatum* fields) const {
    for (int i = 0; i < columns_->natts; ++i)
      fields[i].value = slot_getattr(row, i + 1, &fields[i].isnull);
  }

  bool read_next(NullableDatum* fields) {
    // A row from a file must last until the slot frees it.
    MemoryContext row_memory = MemoryContextSwitchTo(argument_memory_);
    const bool is_found = tuplestore_gettupleslot(stored_, true, false, stored_row_);
    MemoryContextSwitchTo(row_memory);
    if (!is_found) {
      tuplestore_end(stored_);
      return false;
    }
    take_fields(stored_row_, fields);
    return true;
  }

  bool compute_next(NullableDatum* fields) {
    NullableDatum member{};
    ExprDoneCond progress = ExprMultipleResult;
    member.value =
        ExecMakeFunctionResultSet(state_, context_, argument_memory_, &member.isnull, &progress);
    if (progress == ExprEndResult) return false;
    has_ended_ = progress != ExprMultipleResult;
    std::fill_n(fields, columns_->natts, member);
    for (int i = 0; has_records_ && !member.isnull && i < columns_->natts; ++i) {
      fields[i].value = GetAttributeByNum(DatumGetHeapTupleHeader(member.value),
                                          static_cast<AttrNumber>(i + 1), &fields[i].isnull);
    }
    return true;
  }

  ExprContext* context_;
  TupleDesc columns_;
  bool has_records_ = false;
  MemoryContext argument_memory_;
  ScanState* table_ = nullptr;
  SetExprState* state_ = nullptr;
  TupleTableSlot* stored_row_ = nullptr;
  Tuplestorestate* stored_ = nullptr;
  bool has_ended_ = true;
};

class Members {
 public:
  Members(const std::vector<Set>& sets, std::size_t most_bytes) : most_bytes_(most_bytes) {
    for (const Set& set : sets) {
      for (int i = 0; i < set.columns()->natts; ++i) {
        const FormData_pg_attribute& column = *TupleDescAttr(set.columns(), i);
        values_.emplace_back(device_type(column.atttypid, column.atttypmod).value());
      }
    }
  }

  std::size_t width() const { return values_.size(); }

  void add(const std::vector<NullableDatum>& fields, std::int64_t place, std::uint64_t origin) {
    std::size_t bytes = places_.bytes() + origins_.bytes();
    for (std::size_t i = 0; i < fields.size(); ++i) {
      append_datum(values_[i], fields[i].value, fields[i].isnull);
      bytes += values_[i].bytes();
    }
    places_.append_integer(place);
    origins_.append_integer(static_cast<std::int64_t>(origin));
    ++rows_;
    if (bytes > most_bytes_) throw std::bad_alloc();
  }

  column::Batch finish() {
    column::Batch batch{rows_, {}};
    for (column::ColumnBuilder& each : values_) batch.columns.push_back(each.finish());
    batch.columns.push_back(places_.finish());
    batch.columns.push_back(origins_.finish());
    return batch;
  }

 private:
  std::size_t most_bytes_;
  std::vector<column::ColumnBuilder> values_;
  column::ColumnBuilder places_{{plan::Kind::int64}};
  column::ColumnBuilder origins_{{plan::Kind::int64}};
  std::uint64_t rows_ = 0;
};

bool next_member(std::vector<Set>& sets, NullableDatum* fields) {
  bool is_found = false;
  for (Set& set : sets) {
    is_found = set.next(fields) || is_found;
    fields += set.columns()->natts;
  }
  return is_found;
}

}  // namespace

column::Batch members_of_sets(List* calls, const column::Batch& arguments,
                              TupleTableSlot* argument_row, std::size_t most_bytes) {
  ExprContext* context = call_postgres(CreateStandaloneExprContext);
  context->ecxt_outertuple = argument_row;
  std::vector<Set> sets;
  sets.reserve(list_length(calls));
  for (Node* call : ListOf<Node>(calls)) call_postgres([&] { sets.emplace_back(call, context); });
  Members members(sets, most_bytes);
  std::vector<NullableDatum> fields(members.width());
  ScratchMemory row_memory;
  for (std::uint64_t row = 0; row < arguments.rows; ++row) {
    ExecClearTuple(context->ecxt_outertuple);
    row_memory.reset();
    store_row({&arguments, row}, *context->ecxt_outertuple);
    ExecStoreVirtualTuple(context->ecxt_outertuple);
    for (Set& set : sets) call_postgres([&] { set.start(); });
    MemoryContext caller_memory = CurrentMemoryContext;
    bool is_found = true;
    for (std::int64_t place = 1; is_found; ++place) {
      check_for_interrupts();
      MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
      is_found = call_postgres([&] { return next_member(sets, fields.data()); });
      if (is_found) members.add(fields, place, row);
      MemoryContextSwitchTo(caller_memory);
      ResetExprContext(context);
    }
  }
  call_postgres([&] { FreeExprContext(context, true); });
  return members.finish();
}

}  // namespace pg_gpu::postgres
