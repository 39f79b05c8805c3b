#include "cost/work.h"
#include "postgres/common/nodes.h"
#include "postgres/planner/expressions/vector_search.h"
#include "postgres/planner/paths/eligibility.h"
#include "postgres/planner/paths/paths.h"
#include "postgres/planner/paths/reparenting.h"
#include "postgres/planner/paths/row_estimates.h"

extern "C" {
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
}

namespace pg_gpu::postgres {
namespace {

// The device's rows with the target that the next stage expects. No path if it cannot have that.
DevicePath upper_input(const DevicePlanning& planning, PlannerInfo* root, const RelOptInfo& rel) {
  const DevicePath* found = device_path_of(rel);
  if (found == nullptr) return {};
  DevicePath device = *found;
  if (IS_UPPER_REL(&rel)) return device;
  Eligibility eligibility(planning, root, "select list");
  if (!eligibility.can_defer(rel.reltarget->exprs)) return {};
  device.path = expression_returns_set(as<Node>(rel.reltarget->exprs))
                    ? with_sets_expanded(planning, root, device.path, rel.reltarget)
                    : projected(root, device.path, rel.reltarget);
  if (device.path == nullptr) return {};
  set_device_cost(device.path,
                  device.path->total_cost + eligibility.further_cost(device.path->rows));
  return device;
}

// The target whose sets PostgreSQL expands between an upper relation and this stage, if any.
PathTarget* sets_before(UpperRelationKind stage, PlannerInfo* root, const RelOptInfo& input) {
  if (stage == UPPERREL_FINAL && expands_sets_last(*root))
    return create_pathtarget(root, root->processed_tlist);
  const UpperRelationKind first_use =
      root->parse->distinctClause != NIL ? UPPERREL_DISTINCT : UPPERREL_ORDERED;
  return stage == first_use && expands_sets_midway(*root) ? input.cheapest_total_path->pathtarget
                                                          : nullptr;
}

// Makes `path` the stage's own, if the next stage can go on from it.
void offer_stage(const DevicePlanning& planning, RelOptInfo* rel, DevicePath device, Path* path) {
  device.path = path;
  keep_device_path(rel, device);
  offer_fragment_root(planning, rel, device, path->pathtarget);
}

List* group_clauses(const PlannerInfo& root) {
#if PG_VERSION_NUM >= 160000
  return root.processed_groupClause;
#else
  return root.parse->groupClause;
#endif
}

// The planner drops a key that a condition has fixed, such as a + b, and computes it from any row
// of the group. A device might take a from one row and b from another, so such a key becomes a
// column of the input. Returns those keys.
List* add_fixed_keys(PlannerInfo* root, List* targets, Path*& input) {
  List* fixed = NIL;
  PathTarget* columns = copy_pathtarget(input->pathtarget);
  for (SortGroupClause* clause : ListOf<SortGroupClause>(root->parse->groupClause)) {
    if (get_sortgroupref_clause_noerr(clause->tleSortGroupRef, group_clauses(*root)) != nullptr)
      continue;
    Node* key = get_sortgroupclause_expr(clause, targets);
    if (list_length(pull_var_clause(key, PVC_INCLUDE_PLACEHOLDERS)) <= 1) continue;
    fixed = lappend(fixed, key);
    add_column_to_pathtarget(columns, as<Expr>(key), clause->tleSortGroupRef);
  }
  if (fixed != NIL) input = projected(root, input, columns);
  return fixed;
}

// The keys, calls and ungrouped columns that `results` are made of.
PathTarget* bare_target(PlannerInfo* root, List* keys, List* results) {
  PathTarget* target = create_empty_pathtarget();
  add_new_columns_to_pathtarget(target, keys);
  // The columns within a key are not among the aggregate's inputs.
  results = rewrite(results, [&](Node* node) -> void* {
    if (list_member(keys, node)) return makeBoolConst(false, true);
    return IsA(node, Aggref) || IsA(node, PlaceHolderVar) ? node : nullptr;
  });
  add_new_columns_to_pathtarget(
      target, pull_var_clause(as<Node>(results), PVC_INCLUDE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS |
                                                     PVC_INCLUDE_PLACEHOLDERS));
  return set_pathtarget_cost_width(root, target);
}

void offer_reparented(const DevicePlanning& planning, PlannerInfo* root, Stage stage,
                      const RelOptInfo* input, const DevicePath& device, RelOptInfo* rel) {
  if (!planning.allows(stage)) return;
  Eligibility eligibility(planning, root, name_of(stage));
  const DevicePath copy = reparent(planning, root, *rel, input, device);
  if (copy.path == nullptr || !eligibility.can_defer(copy.path->pathtarget->exprs)) return;
  set_device_cost(copy.path, copy.path->total_cost + eligibility.further_cost(copy.path->rows));
  offer_stage(planning, rel, copy, copy.path);
}

bool is_in_all_sets(const Query& query, Index key) {
  for (const List* set : ListOf<List>(query.groupingSets)) {
    if (!list_member_int(set, static_cast<int>(key))) return false;
  }
  return true;
}

// A fragment root finds its columns by their expressions. So it would take equal keys for one, and
// a constant for itself, although a set may have made either NULL.
bool has_ambiguous_key(const Query& query, const PathTarget& input) {
  List* seen = NIL;
  for (Node* column : ListOf<Node>(input.exprs)) {
    const Index key = get_pathtarget_sortgroupref(&input, list_length(seen));
    if ((IsA(column, Const) && !is_in_all_sets(query, key)) || list_member(seen, column))
      return true;
    seen = lappend(seen, column);
  }
  return false;
}

// Its strategy matters only to a fallback.
Path* aggregate_path(const DevicePlanning& planning, PlannerInfo* root, RelOptInfo* rel,
                     Path* input, List* keys, PathTarget* target, List* having,
                     const Eligibility& eligibility) {
  const double groups = keys != NIL ? estimate_groups(root, keys, input->rows) : 1;
  const double columns = list_length(keys) + list_length(root->aggtransinfos);
  const Cost total =
      input->total_cost + eligibility.further_cost(input->rows) +
      planning.price(cost::aggregate(input->rows, groups, columns, eligibility.operations()));

  const bool must_sort = root->numOrderedAggs > 0 || !grouping_is_hashable(group_clauses(*root));
  AggStrategy strategy = root->parse->groupClause != NIL ? AGG_SORTED : AGG_PLAIN;
  if (keys != NIL && !must_sort) strategy = AGG_HASHED;
  if (must_sort && root->group_pathkeys != NIL) {
    input = &create_sort_path(root, rel, input, root->group_pathkeys, -1)->path;
  }
  const AggClauseCosts unpriced{};
  Path* path = &create_agg_path(root, rel, input, target, strategy, AGGSPLIT_SIMPLE,
                                group_clauses(*root), having, &unpriced, groups)
                    ->path;
  path->pathkeys = NIL;
  set_device_cost(path, total);
  return path;
}

void add_aggregate_paths(const DevicePlanning& planning, PlannerInfo* root, DevicePath device,
                         RelOptInfo* rel, const GroupPathExtraData& extra) {
  Eligibility eligibility(planning, root, "aggregation");
  List* having = as<List>(extra.havingQual);
  List* keys = get_sortgrouplist_exprs(group_clauses(*root), extra.targetList);
  List* fixed = add_fixed_keys(root, extra.targetList, device.path);
  PathTarget* bare = bare_target(root, list_concat_copy(keys, fixed),
                                 list_concat_copy(rel->reltarget->exprs, having));
  const List* parts = pull_var_clause(as<Node>(fixed), PVC_INCLUDE_PLACEHOLDERS);
  if (list_intersection(parts, list_difference(bare->exprs, keys)) != NIL) {
    eligibility.refuse(
        "WHERE fixes a key of several columns, as in a + b = 1, and one of those is also used by "
        "itself; add it to GROUP BY");
    return;
  }
  if (!eligibility.can_compute(fixed)) return;
  if (!eligibility.can_defer(bare->exprs) ||
      !eligibility.can_group(group_clauses(*root), bare->exprs))
    return;

  Eligibility filter(planning, root, "HAVING");
  const bool device_filters = filter.can_compute(having);
  const bool is_complete = device_filters && filter.can_defer(rel->reltarget->exprs);
  Path* path =
      aggregate_path(planning, root, rel, device.path, keys, is_complete ? rel->reltarget : bare,
                     device_filters ? having : NIL, eligibility);
  set_device_cost(path, path->total_cost + filter.further_cost(path->rows));
  if (is_complete) {
    offer_stage(planning, rel, device, path);
  } else {
    device.path = path;
    offer_fragment_root(planning, rel, device, rel->reltarget, device_filters ? NIL : having);
  }
}

List* distinct_clauses(const PlannerInfo& root) {
#if PG_VERSION_NUM >= 160000
  return root.processed_distinctClause;
#else
  return root.parse->distinctClause;
#endif
}

void add_distinct_paths(const DevicePlanning& planning, PlannerInfo* root, DevicePath device,
                        RelOptInfo* rel) {
  List* clauses = distinct_clauses(*root);
  Path* input = device.path;
  Eligibility eligibility(planning, root, "DISTINCT");
  if (!eligibility.can_group(root->parse->distinctClause, NIL)) return;
  List* keys = get_sortgrouplist_exprs(clauses, root->processed_tlist);
  const double groups = estimate_groups(root, keys, input->rows);
  Path* path = &create_agg_path(root, rel, input, input->pathtarget, AGG_HASHED, AGGSPLIT_SIMPLE,
                                clauses, NIL, nullptr, groups)
                    ->path;
  set_device_cost(path,
                  input->total_cost + eligibility.further_cost(input->rows) +
                      planning.price(cost::aggregate(input->rows, groups, list_length(keys), 0)));
  offer_stage(planning, rel, device, path);
}

void add_sort_paths(const DevicePlanning& planning, PlannerInfo* root, DevicePath device,
                    RelOptInfo* rel) {
  // A set operation has no target but its input's.
  PathTarget* target = root->upper_targets[UPPERREL_ORDERED];
  if (root->parse->setOperations != nullptr) target = device.path->pathtarget;
  const auto is_complete = [&] {
    return Eligibility(planning, root, "select list").can_defer(target->exprs);
  };
  if (root->sort_pathkeys != NIL) {
    Eligibility eligibility(planning, root, "ORDER BY");
    if (!eligibility.can_sort(root->parse->sortClause)) return;
    const Path& input = *device.path;
    const double dimensions = eligibility.searched_dimensions(root->parse->sortClause);
    const bool is_search = dimensions != 0 && is_complete();
    const double wanted = std::max(
        root->limit_tuples, least_rows_wanted(root->parse->limitOffset, root->parse->limitCount));
    const double rows = is_search ? cost::nearest_candidates(input.rows, wanted) : input.rows;
    const double kept_rows = root->limit_tuples > 0 ? root->limit_tuples : rows;
    cost::Work work = cost::sort(rows, kept_rows, list_length(root->sort_pathkeys));
    if (is_search) work += cost::nearest_vectors(input.rows, dimensions, rows);
    device.path = &create_sort_path(root, rel, device.path, root->sort_pathkeys, -1)->path;
    set_device_cost(device.path,
                    input.total_cost + planning.price(work) + eligibility.further_cost(rows));
    // That price holds only with the limit in the same fragment, so none may end here.
    if (is_search) {
      device.path = projected(root, device.path, target);
      return keep_device_path(rel, device);
    }
  }
  if (is_complete()) {
    offer_stage(planning, rel, device, projected(root, device.path, target));
  } else {
    offer_fragment_root(planning, rel, device, target);
  }
}

void add_final_paths(const DevicePlanning& planning, PlannerInfo* root, DevicePath device,
                     RelOptInfo* rel, const FinalPathExtraData& extra) {
  const Query& query = *root->parse;
  if (!extra.limit_needed) {
    offer_stage(planning, rel, device, device.path);
    return;
  }
  if (!Eligibility(planning, root, "LIMIT").can_limit()) return;
  const Cost input_cost = device.path->total_cost;
  device.path = &create_limit_path(root, rel, device.path, query.limitOffset, query.limitCount,
                                   query.limitOption, extra.offset_est, extra.count_est)
                     ->path;
  set_device_cost(device.path, input_cost);
  offer_stage(planning, rel, device, device.path);
}

}  // namespace

void add_upper_paths(const DevicePlanning& planning, PlannerInfo* root, UpperRelationKind stage,
                     RelOptInfo* input, RelOptInfo* output, void* extra) {
  if (stage == UPPERREL_SETOP) {
    offer_reparented(planning, root, root->hasRecursion ? Stage::recursion : Stage::set_operations,
                     nullptr, {}, output);
  }
  if (input != nullptr) feed_for_subqueries(planning, *root, input);
  if (input != nullptr) add_path_without_from(planning, root, input);
  if (input == nullptr || IS_OTHER_REL(input) || device_path_of(*input) == nullptr) return;
  // PostgreSQL expands the sets after the aggregation at the earliest, unless they are its input.
  if (root->parse->hasTargetSRFs && stage != UPPERREL_GROUP_AGG && !expands_sets_last(*root) &&
      !expands_sets_midway(*root) && !expands_sets_first(*root)) {
    Eligibility(planning, root, "select list").refuse(misplaced_set);
    return;
  }
  if (root->parse->commandType != CMD_SELECT)
    return add_write_path(planning, root, *device_path_of(*input), output);
  DevicePath device = upper_input(planning, root, *input);
  if (PathTarget* sets = device.path != nullptr ? sets_before(stage, root, *input) : nullptr)
    device.path = with_sets_expanded(planning, root, device.path, sets);
  if (device.path == nullptr) return;
  switch (stage) {
    case UPPERREL_GROUP_AGG:
      if (root->parse->groupingSets == NIL) {
        add_aggregate_paths(planning, root, device, output, *as<GroupPathExtraData>(extra));
      } else if (has_ambiguous_key(*root->parse, *input->reltarget)) {
        Eligibility(planning, root, name_of(Stage::grouping_sets))
            .refuse(
                "a key is a constant that some set lacks, or is twice in the select list; add that "
                "column in an outer query");
      } else {
        offer_reparented(planning, root, Stage::grouping_sets, input, device, output);
      }
      break;
    case UPPERREL_WINDOW:
      offer_reparented(planning, root, Stage::windows, input, device, output);
      break;
    case UPPERREL_DISTINCT:
      // If conditions fix all the keys, PostgreSQL takes the first row.
      if (root->parse->hasDistinctOn || distinct_clauses(*root) == NIL ||
          !grouping_is_hashable(distinct_clauses(*root))) {
        offer_reparented(planning, root, Stage::distinct_on, input, device, output);
      } else {
        add_distinct_paths(planning, root, device, output);
      }
      break;
    case UPPERREL_ORDERED: add_sort_paths(planning, root, device, output); break;
    case UPPERREL_FINAL:
      add_final_paths(planning, root, device, output, *as<FinalPathExtraData>(extra));
      break;
    default: break;
  }
}

}  // namespace pg_gpu::postgres
