#include "postgres/plan_nodes/pruning.h"

#include "postgres/common/subtransaction.h"
#include "postgres/common/trees.h"

extern "C" {
#include "access/xact.h"
#include "nodes/pathnodes.h"
#include "optimizer/optimizer.h"
}

namespace pg_gpu::postgres {
namespace {

enum TestPart : std::uint8_t { input_part, constraint_part, conditions_part };

bool rules_out(const List* test, PlannerInfo* values) {
  return list_length(test) > conditions_part && call_postgres([&] {
           Node* conditions = estimate_expression_value(values, nth<Node>(test, conditions_part));
           return predicate_refuted_by(nth<List>(test, constraint_part), as<List>(conditions),
                                       false);
         });
}

}  // namespace

std::vector<bool> pruned_inputs(const FragmentPlan& fragment, ParamListInfo parameters) {
  std::vector<bool> none(fragment.inputs.size());
  bool may_prune = false;
  for (const List* test : ListOf<List>(fragment.pruning))
    may_prune = may_prune || list_length(test) > conditions_part;
  if (!may_prune || IsInParallelMode()) return none;
  std::vector<bool> pruned;
  for (const PlannedInput& input : fragment.inputs) pruned.push_back(OidIsValid(input.table));
  // As the planner's estimates do, this evaluates parameters and stable functions.
  PlannerGlobal statement{};
  statement.boundParams = parameters;
  PlannerInfo values{};
  values.glob = &statement;
  const bool succeeded = attempt([&] {
    for (const List* test : ListOf<List>(fragment.pruning)) {
      if (!rules_out(test, &values)) pruned[intVal(list_nth(test, input_part))] = false;
    }
  });
  return succeeded ? pruned : none;
}

}  // namespace pg_gpu::postgres
