#include "postgres/executor/evaluator.h"

#include <new>

#include "postgres/common/nodes.h"
#include "postgres/common/trees.h"
#include "postgres/types/datum.h"
#include "postgres/types/set_functions.h"

extern "C" {
#include "catalog/pg_type_d.h"
#include "executor/executor.h"
}

namespace pg_gpu::postgres {
namespace {

TupleTableSlot* argument_slot(Expr* call, std::size_t columns) {
  TupleDesc description = CreateTemplateTupleDesc(static_cast<int>(columns));
  any_node(call, [&](Node* node) {
    if (IsA(node, Var)) {
      const auto* var = as<Var>(node);
      TupleDescInitEntry(description, var->varattno, nullptr, var->vartype, var->vartypmod, 0);
    }
    return false;
  });
  return MakeSingleTupleTableSlot(description, &TTSOpsVirtual);
}

plan::Type result_type(const Node* call) {
  return device_type(exprType(call), exprTypmod(call)).value();
}

class Members {
 public:
  Members(TupleDesc columns, bool are_records) : are_records_(are_records) {
    values_.reserve(columns->natts);
    for (int i = 0; i < columns->natts; ++i)
      values_.emplace_back(device_type(TupleDescAttr(columns, i)->atttypid, -1).value());
  }

  void add(Datum member, bool is_null, std::int64_t place, std::uint64_t origin) {
    std::size_t bytes = places_.bytes() + origins_.bytes();
    AttrNumber field = 0;
    for (column::ColumnBuilder& each : values_) {
      ++field;
      bool lacks_value = is_null;
      const Datum value = !are_records_ || is_null ? member : call_postgres([&] {
        return GetAttributeByNum(DatumGetHeapTupleHeader(member), field, &lacks_value);
      });
      append_datum(each, value, lacks_value);
      bytes += each.bytes();
    }
    places_.append_integer(place);
    origins_.append_integer(static_cast<std::int64_t>(origin));
    ++rows_;
    if (bytes > max_answer_bytes) throw std::bad_alloc();
  }

  column::Batch finish() {
    column::Batch batch{rows_, {}};
    for (column::ColumnBuilder& each : values_) batch.columns.push_back(each.finish());
    batch.columns.push_back(places_.finish());
    batch.columns.push_back(origins_.finish());
    return batch;
  }

 private:
  bool are_records_;
  std::vector<column::ColumnBuilder> values_;
  column::ColumnBuilder places_{{plan::Kind::int64}};
  column::ColumnBuilder origins_{{plan::Kind::int64}};
  std::uint64_t rows_ = 0;
};

}  // namespace

Results::Results(const Expr* call) : Results(result_type(reinterpret_cast<const Node*>(call))) {}

void Results::add(Datum value, bool is_null, bool failed) {
  append_datum(values_, value, is_null);
  failed_.append_integer(failed ? 1 : 0);
  ++rows_;
  failures_ += failed ? 1 : 0;
  if (values_.bytes() > max_answer_bytes) throw std::bad_alloc();
}

void Results::add_all(const column::Batch& others) {
  check_for_interrupts();
  const ScratchMemory memory;
  for (std::uint64_t row = 0; row < others.rows; ++row) {
    const std::optional<Datum> value = to_datum(others.columns.at(0), row);
    add(value.value_or(0), !value);
  }
}

Evaluator::Evaluator(Expr* call, const column::Batch& arguments, ExprContext* context)
    : arguments_(arguments), context_(context), compiled_(call_postgres([&] {
        context->ecxt_outertuple = argument_slot(call, arguments.columns.size());
        return ExecInitExpr(call, nullptr);
      })) {}

void Evaluator::add_result(std::uint64_t row, Results& results) {
  check_for_interrupts();
  TupleTableSlot* slot = context_->ecxt_outertuple;
  ExecClearTuple(slot);
  store_row({&arguments_, row}, *slot);
  ExecStoreVirtualTuple(slot);
  bool is_null = false;
  const Datum value = call_postgres([&] { return ExecEvalExpr(compiled_, context_, &is_null); });
  results.add(value, is_null);
  row_memory_.reset();
}

column::Batch members_of_sets(Expr* call, const column::Batch& arguments) {
  TupleDesc columns = call_postgres([&] { return columns_of_set(as<Node>(call)); });
  Members members(columns, type_of(call) == RECORDOID);
  ExprContext* context = call_postgres(CreateStandaloneExprContext);
  SetExprState* set = call_postgres([&] {
    context->ecxt_outertuple = argument_slot(call, arguments.columns.size());
    return ExecInitFunctionResultSet(call, context, nullptr);
  });
  ScratchMemory row_memory;
  for (std::uint64_t row = 0; row < arguments.rows; ++row) {
    ExecClearTuple(context->ecxt_outertuple);
    row_memory.reset();
    store_row({&arguments, row}, *context->ecxt_outertuple);
    ExecStoreVirtualTuple(context->ecxt_outertuple);
    MemoryContext argument_memory = CurrentMemoryContext;
    ExprDoneCond progress = ExprMultipleResult;
    for (std::int64_t place = 1; progress == ExprMultipleResult; ++place) {
      check_for_interrupts();
      MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
      bool is_null = false;
      const Datum member = call_postgres([&] {
        return ExecMakeFunctionResultSet(set, context, argument_memory, &is_null, &progress);
      });
      if (progress != ExprEndResult) members.add(member, is_null, place, row);
      MemoryContextSwitchTo(argument_memory);
      ResetExprContext(context);
    }
  }
  call_postgres([&] { FreeExprContext(context, true); });
  return members.finish();
}

}  // namespace pg_gpu::postgres
