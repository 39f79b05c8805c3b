#include "postgres/executor/evaluator.h"

#include <new>

#include "postgres/common/compatibility.h"
#include "postgres/common/nodes.h"
#include "postgres/common/trees.h"
#include "postgres/types/datum.h"
#include "postgres/types/set_members.h"

extern "C" {
#include "executor/executor.h"
}

namespace pg_gpu::postgres {
namespace {

TupleTableSlot* argument_slot(void* call, std::size_t columns) {
  TupleDesc description = CreateTemplateTupleDesc(static_cast<int>(columns));
  any_node(call, [&](Node* node) {
    if (IsA(node, Var)) {
      const auto* var = as<Var>(node);
      TupleDescInitEntry(description, var->varattno, nullptr, var->vartype, var->vartypmod, 0);
    }
    return false;
  });
  return MakeSingleTupleTableSlot(finished(description), &TTSOpsVirtual);
}

plan::Type result_type(const Node* call) {
  return device_type(exprType(call), exprTypmod(call)).value();
}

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

column::Batch evaluate_sets(List* calls, const column::Batch& arguments) {
  TupleTableSlot* row =
      call_postgres([&] { return argument_slot(calls, arguments.columns.size()); });
  return members_of_sets(calls, arguments, row, max_answer_bytes);
}

}  // namespace pg_gpu::postgres
