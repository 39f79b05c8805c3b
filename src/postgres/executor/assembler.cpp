#include "postgres/executor/assembler.h"

#include <algorithm>
#include <array>
#include <utility>

#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/common/privileges.h"
#include "postgres/types/datum.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_proc.h"
#include "parser/parse_agg.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/expandeddatum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
}

namespace pg_gpu::postgres {
namespace {

// The columns after the arguments.
enum Extra : std::uint8_t { counts, frame_start, frame_end, wanted };

MemoryContext new_memory() {
  return AllocSetContextCreateInternal(CurrentMemoryContext, "pg_gpu aggregate", 0,
                                       ALLOCSET_DEFAULT_INITSIZE, ALLOCSET_DEFAULT_MAXSIZE);
}

// `expression` tells a polymorphic function its types.
FunctionCallInfo prepare_call(Oid function, Expr* expression, int arguments, Oid collation,
                              void* host) {
  auto* info = as<FmgrInfo>(palloc(sizeof(FmgrInfo)));
  fmgr_info(function, info);
  info->fn_expr = as<Node>(expression);
  auto* call = as<FunctionCallInfoBaseData>(palloc0(SizeForFunctionCallInfo(arguments)));
  InitFunctionCallInfoData(*call, info, static_cast<short>(arguments), collation, as<Node>(host),
                           nullptr);
  for (int i = 0; i < arguments; ++i) call->args[i].isnull = true;
  return call;
}

// The native plan, which runs next, raises the error that the user sees.
void require_owners_privileges(const FormData_pg_aggregate& aggregate) {
  HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(aggregate.aggfnoid));
  const Oid owner = as<FormData_pg_proc>(GETSTRUCT(tuple))->proowner;
  for (const Oid function : {aggregate.aggtransfn, aggregate.aggfinalfn}) {
    if (OidIsValid(function) && !may_execute(function, owner))
      aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, get_func_name(function));
  }
}

bool has_null(FunctionCallInfo call, int first) {
  return std::any_of(call->args + first, call->args + call->nargs,
                     [](const NullableDatum& each) { return each.isnull; });
}

NullableDatum invoke(FunctionCallInfo call) {
  call->isnull = false;
  const Datum value = FunctionCallInvoke(call);
  return {value, call->isnull};
}

}  // namespace

Assembler::Assembler(Aggref* call, const column::Batch& rows)
    : rows_(rows), argument_count_(list_length(call->aggargtypes)) {
  call_postgres([&] { look_up(call); });
}

void Assembler::look_up(Aggref* call) {
  host_ = makeNode(WindowAggState);
  host_->curaggcontext = new_memory();
  row_memory_ = new_memory();

  HeapTuple tuple = SearchSysCacheCopy1(AGGFNOID, ObjectIdGetDatum(call->aggfnoid));
  const auto* form = as<FormData_pg_aggregate>(GETSTRUCT(tuple));
  require_owners_privileges(*form);
  std::array<Oid, FUNC_MAX_ARGS> types{};
  get_aggregate_argtypes(call, types.data());
  const Oid state_type = resolve_aggregate_transtype(call->aggfnoid, form->aggtranstype,
                                                     types.data(), argument_count_);
  get_typlenbyval(state_type, &state_length_, &state_by_value_);

  Expr* expression = nullptr;
  build_aggregate_transfn_expr(types.data(), argument_count_, 0, false, state_type,
                               call->inputcollid, form->aggtransfn, InvalidOid, &expression,
                               nullptr);
  step_ = prepare_call(form->aggtransfn, expression, argument_count_ + 1, call->inputcollid, host_);
  if (OidIsValid(form->aggfinalfn)) {
    const int arguments = form->aggfinalextra ? argument_count_ + 1 : 1;
    build_aggregate_finalfn_expr(types.data(), arguments, state_type, call->aggtype,
                                 call->inputcollid, form->aggfinalfn, &expression);
    final_ = prepare_call(form->aggfinalfn, expression, arguments, call->inputcollid, host_);
  }

  const Datum written =
      SysCacheGetAttr(AGGFNOID, tuple, Anum_pg_aggregate_agginitval, &initial_.isnull);
  if (initial_.isnull) return;
  Oid input = InvalidOid;
  Oid parameter = InvalidOid;
  getTypeInputInfo(state_type, &input, &parameter);
  initial_.value = OidInputFunctionCall(input, TextDatumGetCString(written), parameter, -1);
}

NullableDatum Assembler::result_at(std::uint64_t row) {
  const auto extra = [&](Extra column) {
    return rows_.columns.at(argument_count_ + column).integer(row).value();
  };
  if (extra(wanted) == 0) return {0, true};
  MemoryContext caller_memory = MemoryContextSwitchTo(row_memory_);
  const std::int64_t end = std::max(extra(frame_start), extra(frame_end));
  if (extra(frame_start) != start_ || end < end_) restart(extra(frame_start));
  for (; end_ < end; ++end_) take_in(end_);
  MemoryContextReset(row_memory_);
  const NullableDatum result = call_postgres([&] { return finish(); });
  MemoryContextSwitchTo(caller_memory);
  return result;
}

void Assembler::restart(std::int64_t row) {
  start_ = end_ = row;
  MemoryContextReset(host_->curaggcontext);
  state_ = initial_;
  awaits_first_value_ = state_.isnull;
  if (state_.isnull) return;
  MemoryContextSwitchTo(host_->curaggcontext);
  state_.value =
      call_postgres([&] { return datumCopy(state_.value, state_by_value_, state_length_); });
  MemoryContextSwitchTo(row_memory_);
}

void Assembler::take_in(std::int64_t row) {
  check_for_interrupts();
  if (rows_.columns[argument_count_ + counts].integer(row).value_or(0) == 0) return;
  MemoryContextReset(row_memory_);
  for (int i = 0; i < argument_count_; ++i) {
    const std::optional<Datum> value = to_datum(rows_.columns[i], row);
    step_->args[i + 1] = {value.value_or(0), !value};
  }
  call_postgres([&] { advance(); });
}

// A strict step passes over NULLs, and starts with the first value if it has no initial state. Once
// it has returned NULL, it is not called again.
void Assembler::advance() {
  if (step_->flinfo->fn_strict) {
    if (has_null(step_, 1)) return;
    if (std::exchange(awaits_first_value_, false)) return replace_state(step_->args[1]);
    if (state_.isnull) return;
  }
  step_->args[0] = state_;
  replace_state(invoke(step_));
}

// An array that the step has expanded in the state's own memory is not copied, so that appending to
// it takes constant time. Any other must be, since PL/pgSQL would free it as its own.
void Assembler::replace_state(NullableDatum next) {
  if (next.isnull) next.value = 0;
  if (!state_by_value_ && next.value != state_.value) {
    const bool is_in_place =
        DatumIsReadWriteExpandedObject(next.value, next.isnull, state_length_) &&
        MemoryContextGetParent(DatumGetEOHP(next.value)->eoh_context) == host_->curaggcontext;
    MemoryContextSwitchTo(host_->curaggcontext);
    if (!next.isnull && !is_in_place) next.value = datumCopy(next.value, false, state_length_);
    MemoryContextSwitchTo(row_memory_);
    if (DatumIsReadWriteExpandedObject(state_.value, state_.isnull, state_length_)) {
      DeleteExpandedObject(state_.value);
    } else if (!state_.isnull) {
      pfree(DatumGetPointer(state_.value));
    }
  }
  state_ = next;
}

NullableDatum Assembler::finish() {
  if (final_ == nullptr) return state_;
  final_->args[0] = {MakeExpandedObjectReadOnly(state_.value, state_.isnull, state_length_),
                     state_.isnull};
  if (final_->flinfo->fn_strict && has_null(final_, 0)) return {0, true};
  return invoke(final_);
}

}  // namespace pg_gpu::postgres
