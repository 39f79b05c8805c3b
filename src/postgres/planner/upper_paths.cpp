#include "cost/work.h"
#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/planner/builtins.h"
#include "postgres/planner/eligibility.h"
#include "postgres/planner/paths.h"

extern "C" {
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
#include "utils/selfuncs.h"
}

namespace pg_gpu::postgres {
namespace {

// Free, since the operator that needs a value pays for it.
Path* projected(PlannerInfo* root, Path* path, PathTarget* target) {
  Path* projection = &create_projection_path(root, path->parent, path, target)->path;
  set_device_cost(projection, path->total_cost);
  return projection;
}

// The device's rows with the target that the next stage expects. No path if it cannot have that.
DevicePath upper_input(PlannerInfo* root, const RelOptInfo& rel) {
  const DevicePath* device = device_path_of(rel);
  if (device == nullptr) return {};
  if (IS_UPPER_REL(&rel)) return *device;
  if (!can_defer(root, rel.reltarget->exprs)) return {};
  return {projected(root, device->path, rel.reltarget), device->joins, device->fed};
}

// Makes `path` the stage's own, if the next stage can go on from it.
void offer_stage(const Shaping& shaping, RelOptInfo* rel, DevicePath device, Path* path) {
  device.path = path;
  keep_device_path(rel, device);
  offer_exit(shaping, rel, device, path->pathtarget);
}

List* group_clauses(const PlannerInfo& root) {
#if PG_VERSION_NUM >= 160000
  return root.processed_groupClause;
#else
  return root.parse->groupClause;
#endif
}

// The planner drops a key that a condition has fixed, such as a + b, and computes it from any row
// of the group. A device might take a from one row and b from another.
bool drops_compound_key(const PlannerInfo& root, List* targets) {
  for (SortGroupClause* clause : ListOf<SortGroupClause>(root.parse->groupClause)) {
    if (get_sortgroupref_clause_noerr(clause->tleSortGroupRef, group_clauses(root)) != nullptr)
      continue;
    Node* key = get_sortgroupclause_expr(clause, targets);
    if (list_length(pull_var_clause(key, PVC_INCLUDE_PLACEHOLDERS)) > 1) return true;
  }
  return false;
}

// The keys, calls and ungrouped columns that `results` are made of.
PathTarget* bare_target(PlannerInfo* root, List* keys, List* results) {
  PathTarget* target = create_empty_pathtarget();
  add_new_columns_to_pathtarget(target, keys);
  add_new_columns_to_pathtarget(
      target, pull_var_clause(as<Node>(results), PVC_INCLUDE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS |
                                                     PVC_INCLUDE_PLACEHOLDERS));
  return set_pathtarget_cost_width(root, target);
}

// What it costs beyond the device's own work to put these values in order.
Cost ranking_cost(const Shaping& shaping, PlannerInfo* root, Expr* value, double rows) {
  const Oid collation = exprCollation(as<Node>(value));
  if (called_by_postgres([&] { return device_collation(collation); }).value_or(plan::bytewise) ==
      plan::bytewise)
    return 0;
  const double texts = estimate_num_groups(root, lappend(NIL, value), rows, nullptr, nullptr);
  return shaping.model.planner_cost(cost::rank(rows, texts));
}

Path* aggregate_path(const Shaping& shaping, PlannerInfo* root, RelOptInfo* rel, Path* input,
                     List* keys, PathTarget* target, List* having) {
  AggStrategy strategy = AGG_HASHED;
  double groups = 1;
  if (keys != NIL) {
    groups = estimate_num_groups(root, keys, input->rows, nullptr, nullptr);
  } else {
    strategy = root->parse->groupClause != NIL ? AGG_SORTED : AGG_PLAIN;
  }
  Path* path = &create_agg_path(root, rel, input, target, strategy, AGGSPLIT_SIMPLE,
                                group_clauses(*root), having, nullptr, groups)
                    ->path;
  path->pathkeys = NIL;

  QualCost arguments{};
  Cost ranking = 0;
  for (const AggTransInfo* call : ListOf<AggTransInfo>(root->aggtransinfos)) {
    QualCost one;
    cost_qual_eval(&one, call->args, root);
    arguments.per_tuple += one.per_tuple;
    const bool is_extreme_text = call->aggtranstype == TEXTOID || call->aggtranstype == BPCHAROID;
    if (is_extreme_text)
      ranking += ranking_cost(shaping, root, nth<TargetEntry>(call->args, 0)->expr, input->rows);
  }
  const double columns = list_length(keys) + list_length(root->aggtransinfos);
  const cost::Work work = cost::aggregate(input->rows, groups, columns, operations_in(arguments));
  set_device_cost(path, input->total_cost + ranking + shaping.model.planner_cost(work));
  return path;
}

void shape_aggregate(const Shaping& shaping, PlannerInfo* root, DevicePath device, RelOptInfo* rel,
                     const GroupPathExtraData& extra) {
  if (root->parse->groupingSets != NIL || drops_compound_key(*root, extra.targetList)) return;
  List* having = as<List>(extra.havingQual);
  List* keys = get_sortgrouplist_exprs(group_clauses(*root), extra.targetList);
  PathTarget* bare = bare_target(root, keys, list_concat_copy(rel->reltarget->exprs, having));
  if (!can_defer(root, bare->exprs) ||
      !can_group(root, group_clauses(*root), list_concat_copy(bare->exprs, having))) {
    return;
  }

  const bool device_filters = can_compute(root, having);
  if (device_filters && can_defer(root, rel->reltarget->exprs)) {
    offer_stage(shaping, rel, device,
                aggregate_path(shaping, root, rel, device.path, keys, rel->reltarget, having));
    return;
  }
  device.path =
      aggregate_path(shaping, root, rel, device.path, keys, bare, device_filters ? having : NIL);
  offer_exit(shaping, rel, device, rel->reltarget, device_filters ? NIL : having);
}

void shape_distinct(const Shaping& shaping, PlannerInfo* root, DevicePath device, RelOptInfo* rel) {
#if PG_VERSION_NUM >= 160000
  List* clauses = root->processed_distinctClause;
#else
  List* clauses = root->parse->distinctClause;
#endif
  Path* input = device.path;
  if (root->parse->hasDistinctOn || clauses == NIL ||
      !can_group(root, root->parse->distinctClause, NIL))
    return;
  List* keys = get_sortgrouplist_exprs(clauses, root->processed_tlist);
  const double groups = estimate_num_groups(root, keys, input->rows, nullptr, nullptr);
  Path* path = &create_agg_path(root, rel, input, input->pathtarget, AGG_HASHED, AGGSPLIT_SIMPLE,
                                clauses, NIL, nullptr, groups)
                    ->path;
  const cost::Work work = cost::aggregate(input->rows, groups, list_length(keys), 0);
  set_device_cost(path, input->total_cost + shaping.model.planner_cost(work));
  offer_stage(shaping, rel, device, path);
}

void shape_sort(const Shaping& shaping, PlannerInfo* root, DevicePath device, RelOptInfo* rel) {
  if (root->sort_pathkeys != NIL) {
    if (!can_sort(root, root->parse->sortClause)) return;
    const Path& input = *device.path;
    const double kept_rows = root->limit_tuples > 0 ? root->limit_tuples : input.rows;
    const cost::Work work = cost::sort(input.rows, kept_rows, list_length(root->sort_pathkeys));
    Cost total = input.total_cost + shaping.model.planner_cost(work);
    for (Expr* key :
         ListOf<Expr>(get_sortgrouplist_exprs(root->parse->sortClause, root->processed_tlist))) {
      total += ranking_cost(shaping, root, key, input.rows);
    }
    device.path = &create_sort_path(root, rel, device.path, root->sort_pathkeys, -1)->path;
    set_device_cost(device.path, total);
  }
  PathTarget* target = root->upper_targets[UPPERREL_ORDERED];
  if (can_defer(root, target->exprs)) {
    offer_stage(shaping, rel, device, projected(root, device.path, target));
  } else {
    offer_exit(shaping, rel, device, target);
  }
}

void shape_final(const Shaping& shaping, PlannerInfo* root, DevicePath device, RelOptInfo* rel,
                 const FinalPathExtraData& extra) {
  const Query& query = *root->parse;
  if (query.commandType != CMD_SELECT) return;
  if (!extra.limit_needed) {
    keep_device_path(rel, device);  // For the query above, if there is one.
    return;
  }
  if (!can_limit(query)) return;
  const Cost input_cost = device.path->total_cost;
  device.path = &create_limit_path(root, rel, device.path, query.limitOffset, query.limitCount,
                                   query.limitOption, extra.offset_est, extra.count_est)
                     ->path;
  set_device_cost(device.path, input_cost);
  offer_stage(shaping, rel, device, device.path);
}

}  // namespace

void shape_upper(const Shaping& shaping, PlannerInfo* root, UpperRelationKind stage,
                 RelOptInfo* input, RelOptInfo* output, void* extra) {
  if (input == nullptr || IS_OTHER_REL(input) || root->parse->hasTargetSRFs) return;
  const DevicePath device = upper_input(root, *input);
  if (device.path == nullptr) return;
  switch (stage) {
    case UPPERREL_GROUP_AGG:
      shape_aggregate(shaping, root, device, output, *as<GroupPathExtraData>(extra));
      break;
    case UPPERREL_DISTINCT: shape_distinct(shaping, root, device, output); break;
    case UPPERREL_ORDERED: shape_sort(shaping, root, device, output); break;
    case UPPERREL_FINAL:
      shape_final(shaping, root, device, output, *as<FinalPathExtraData>(extra));
      break;
    default: break;
  }
}

}  // namespace pg_gpu::postgres
