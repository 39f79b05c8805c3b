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
}

namespace pg_gpu::postgres {
namespace {

// One call, for one row of arguments after another. It raises errors.
class Set {
 public:
  Set(Node* call, ExprContext* context)
      : context_(context),
        columns_(columns_of_set(call)),
        has_records_(exprType(expression_of(call)) == RECORDOID),
        argument_memory_(AllocSetContextCreate(CurrentMemoryContext, "pg_gpu set arguments",
                                               ALLOCSET_DEFAULT_SIZES)) {
    auto* function = as<Expr>(expression_of(call));
    if (has_listed_columns(call)) {
      state_ = ExecInitTableFunctionResult(function, context, nullptr);
      stored_row_ = MakeSingleTupleTableSlot(columns_, &TTSOpsMinimalTuple);
    } else {
      state_ = ExecInitFunctionResultSet(function, context, nullptr);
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
    const bool is_found =
        !has_ended_ && (stored_row_ != nullptr ? read_next(fields) : compute_next(fields));
    if (is_found) return true;
    has_ended_ = true;
    std::fill_n(fields, columns_->natts, NullableDatum{0, true});
    return false;
  }

 private:
  bool read_next(NullableDatum* fields) {
    // A row from a file must last until the slot frees it.
    MemoryContext row_memory = MemoryContextSwitchTo(argument_memory_);
    const bool is_found = tuplestore_gettupleslot(stored_, true, false, stored_row_);
    MemoryContextSwitchTo(row_memory);
    if (!is_found) {
      tuplestore_end(stored_);
      return false;
    }
    for (int i = 0; i < columns_->natts; ++i)
      fields[i].value = slot_getattr(stored_row_, i + 1, &fields[i].isnull);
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
  bool has_records_;
  MemoryContext argument_memory_;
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
