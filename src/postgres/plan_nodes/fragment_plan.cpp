#include "postgres/plan_nodes/fragment_plan.h"

#include <initializer_list>

#include "postgres/common/nodes.h"

namespace pg_gpu::postgres {

List* pack(const FragmentPlan& fragment) {
  List* packed = NIL;
  for (void* field : std::initializer_list<void*>{
           pack_array(fragment.encoded), pack_array(fragment.inputs), pack_array(fragment.columns),
           pack_array(fragment.parameters), fragment.parameter_values,
           pack_array(fragment.functions), pack_array(fragment.backend_calls),
           fragment.call_expressions, fragment.result_columns, fragment.finish,
           fragment.derivations, pack_array(fragment.awaited), fragment.pruning,
           pack_array(fragment.shown), pack_array(std::span(&fragment.estimate, 1)),
           fragment.device_plan}) {
    packed = lappend(packed, field);
  }
  return packed;
}

FragmentPlan unpack_fragment(const List* packed) {
  int field = 0;
  return {
      .encoded = unpack_array<const char>(nth<Const>(packed, field++)),
      .inputs = unpack_array<const PlannedInput>(nth<Const>(packed, field++)),
      .columns = unpack_array<const PlannedColumn>(nth<Const>(packed, field++)),
      .parameters = unpack_array<const PlannedParameter>(nth<Const>(packed, field++)),
      .parameter_values = nth<List>(packed, field++),
      .functions = unpack_array<const Oid>(nth<Const>(packed, field++)),
      .backend_calls = unpack_array<const BackendCall>(nth<Const>(packed, field++)),
      .call_expressions = nth<List>(packed, field++),
      .result_columns = nth<List>(packed, field++),
      .finish = nth<List>(packed, field++),
      .derivations = nth<List>(packed, field++),
      .awaited = unpack_array<const PlannedColumn>(nth<Const>(packed, field++)),
      .pruning = nth<List>(packed, field++),
      .shown = unpack_array<const ShownNode>(nth<Const>(packed, field++)),
      .estimate = unpack_array<const Estimate>(nth<Const>(packed, field++)).front(),
      .device_plan = nth<PlannedStmt>(packed, field++),
  };
}

}  // namespace pg_gpu::postgres
