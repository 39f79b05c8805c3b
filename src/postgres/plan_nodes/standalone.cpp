#include "postgres/plan_nodes/standalone.h"

#include "postgres/plan_nodes/custom_nodes.h"

extern "C" {
#include "miscadmin.h"
}

namespace pg_gpu::postgres {
namespace {

// A fallback would run a user's function a second time, which might show.
bool needs_statement(Node* node) {
  const auto is_users = [](Oid function, void* /*context*/) { return is_users_function(function); };
  return IsA(node, SubPlan) || IsA(node, AlternativeSubPlan) || IsA(node, CoerceToDomain) ||
         (IsA(node, Param) && as<Param>(node)->paramkind != PARAM_EXTERN) ||
         check_functions_in_node(node, is_users, nullptr);
}

bool is_constant(void* expressions) { return !any_node(expressions, needs_statement); }

struct Walk {
  bool top_stands_alone(Plan* top) {
    if (top != nullptr && IsA(top, RecursiveUnion)) recursion = as<RecursiveUnion>(top);
    return stands_alone(top);
  }

  bool stands_alone(Plan* node) {
    if (node == nullptr) return false;
    check_stack_depth();
    for (const SubPlan* first : ListOf<SubPlan>(node->initPlan)) {
      if (first->subLinkType != CTE_SUBLINK || !with_query_stands_alone(first->plan_id))
        return false;
    }
    bool alone =
        needs_only_children(node) && is_constant(node->targetlist) && is_constant(node->qual);
    for_each_child(node, [&](Plan* child) { alone = alone && stands_alone(child); });
    return alone;
  }

  bool needs_only_children(Plan* node) {
    switch (nodeTag(node)) {
      case T_ValuesScan: return is_constant(as<ValuesScan>(node)->values_lists);
      case T_FunctionScan: return is_constant(as<FunctionScan>(node)->functions);
      case T_Result: return is_constant(as<Result>(node)->resconstantqual);
      case T_CteScan: return with_query_stands_alone(as<CteScan>(node)->ctePlanId);
      case T_RecursiveUnion: return as<RecursiveUnion>(node) == recursion;
      case T_WorkTableScan:
        return recursion != nullptr && recursion->wtParam == as<WorkTableScan>(node)->wtParam;
      case T_NestLoop: return is_constant(as<Join>(node)->joinqual);
      case T_HashJoin:
        return is_constant(as<Join>(node)->joinqual) &&
               is_constant(as<HashJoin>(node)->hashclauses);
      case T_Limit:
        return is_constant(as<Limit>(node)->limitOffset) &&
               is_constant(as<Limit>(node)->limitCount);
      case T_WindowAgg:
        return is_constant(as<WindowAgg>(node)->startOffset) &&
               is_constant(as<WindowAgg>(node)->endOffset) &&
               is_constant(as<WindowAgg>(node)->runCondition);
      case T_Agg:
      case T_Append:
      case T_Hash:
      case T_Material:
      case T_ProjectSet:
      case T_Sort:
      case T_SubqueryScan:
      case T_Unique: return true;
      default: return false;
    }
  }

  // One that does not has ended the walk.
  bool with_query_stands_alone(int plan_id) {
    if (bms_is_member(plan_id, with_queries)) return true;
    with_queries = bms_add_member(with_queries, plan_id);
    return stands_alone(nth<Plan>(subplans, plan_id - 1));
  }

  const List* subplans;
  const RecursiveUnion* recursion = nullptr;
  Bitmapset* with_queries = nullptr;
};

bool needs_native_plan(Plan* tree, const List* subplans) {
  bool found = false;
  for_each_child(tree, [&](Plan* child) {
    found = found ||
            (is_feed(tree) ? !stands_alone(child, subplans) : needs_native_plan(child, subplans));
  });
  return found;
}

}  // namespace

bool stands_alone(Plan* tree, const List* subplans) {
  return Walk{subplans}.top_stands_alone(tree);
}

bool can_feed_subquery(Plan* top, const List* subplans) {
  return top != nullptr && !IsA(top, RecursiveUnion) &&
         !(IsA(top, Result) && outerPlan(top) == nullptr) && stands_alone(top, subplans);
}

Bitmapset* with_queries_of(Plan* tree, const List* subplans) {
  Walk walk{subplans};
  walk.top_stands_alone(tree);
  return walk.with_queries;
}

bool is_one_fragment(Plan* tree, const List* subplans) {
  return is_fragment_root(tree) && tree->qual == NIL && !needs_native_plan(tree, subplans);
}

}  // namespace pg_gpu::postgres
