// The fragment roots and feeds among the paths.

#include <cstring>
#include <limits>

#include "cost/work.h"
#include "postgres/common/nodes.h"
#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/plan_nodes/standalone.h"
#include "postgres/planner/paths/paths.h"

extern "C" {
#include "optimizer/pathnode.h"
}

namespace pg_gpu::postgres {
namespace {

// Of handing rows back, the part that comes before the first: the whole result reaches the backend.
constexpr double transfer_share = 0.3;

// With a copy of its child's target list, setrefs can resolve the node's own against it.
CustomScan* boundary_plan(List* targets, List* children, const CustomScanMethods* methods) {
  CustomScan* boundary = makeNode(CustomScan);
  boundary->scan.plan.targetlist = targets;
  boundary->custom_plans = children;
  boundary->custom_scan_tlist = copy_node(nth<Plan>(children, 0)->targetlist);
  boundary->methods = methods;
  return boundary;
}

Plan* plan_fragment_root(PlannerInfo* /*root*/, RelOptInfo* /*rel*/, CustomPath* path,
                         List* targets, List* /*clauses*/, List* children) {
  CustomScan* fragment_root =
      boundary_plan(targets, children, fragment_root_methods(nth<Plan>(children, 0)));
  fragment_root->flags = path->flags;
  fragment_root->scan.plan.qual = nth<List>(path->custom_private, 0);
  fragment_root->custom_private = list_copy_tail(path->custom_private, 1);
  return &fragment_root->scan.plan;
}

Plan* plan_feed(PlannerInfo* /*root*/, RelOptInfo* /*rel*/, CustomPath* /*path*/, List* targets,
                List* /*clauses*/, List* children) {
  return &boundary_plan(targets, children, feed_methods())->scan.plan;
}

const CustomPathMethods fragment_root_path_methods{"GpuFragment", plan_fragment_root, nullptr};
const CustomPathMethods feed_path_methods{"GpuFeed", plan_feed, nullptr};

CustomPath* boundary_path(RelOptInfo* rel, Path* child, const CustomPathMethods& methods) {
  CustomPath* boundary = makeNode(CustomPath);
  boundary->path.pathtype = T_CustomScan;
  boundary->path.parent = rel;
  boundary->path.pathtarget = child->pathtarget;
  boundary->path.rows = child->rows;
  boundary->custom_paths = lappend(NIL, child);
  boundary->methods = &methods;
  return boundary;
}

// One that the query itself defines is looked at where it stands.
bool is_standalone_with_query(const PlannerInfo& root, const char* name) {
  for (const PlannerInfo* level = &root; level != nullptr; level = level->parent_root) {
    for (int i = 0; i < list_length(level->cte_plan_ids); ++i) {
      const int plan_id = list_nth_int(level->cte_plan_ids, i);
      if (plan_id <= 0 ||
          strcmp(nth<CommonTableExpr>(level->parse->cteList, i)->ctename, name) != 0)
        continue;
      Plan* top = nth<Plan>(root.glob->subplans, plan_id - 1);
      return !IsA(top, RecursiveUnion) && stands_alone(top, root.glob->subplans);
    }
  }
  return true;
}

bool may_be_table(const PlannerInfo& root, const RangeTblEntry& entry, bool may_recurse) {
  if (entry.rtekind == RTE_CTE)
    return entry.self_reference ? !may_recurse : !is_standalone_with_query(root, entry.ctename);
  return entry.rtekind == RTE_RELATION || entry.rtekind == RTE_NAMEDTUPLESTORE ||
         entry.rtekind == RTE_TABLEFUNC;
}

bool is_made_of_expressions(const PlannerInfo& root, const RelOptInfo& rel) {
  for (int index = -1; (index = bms_next_member(rel.relids, index)) >= 0;) {
    const RangeTblEntry& entry = *root.simple_rte_array[index];
    if (may_be_table(root, entry, false) ||
        (entry.subquery != nullptr && may_read_table(root, entry.subquery, false))) {
      return false;
    }
  }
  return true;
}

// Drops the unparameterized paths that cannot yield a row for less than `cost`. They are not freed,
// since upper relations share paths with their inputs.
void evict_paths(RelOptInfo* rel, Cost cost) {
  List* kept = NIL;
  for (Path* path : ListOf<Path>(rel->pathlist)) {
    if (path->param_info != nullptr || path->startup_cost < cost) kept = lappend(kept, path);
  }
  rel->pathlist = kept;
}

}  // namespace

bool may_read_table(const PlannerInfo& root, Query* query, bool may_recurse) {
  return any_node_of_query(query, [&](Node* node) {
    return (IsA(node, Query) && as<Query>(node)->hasSubLinks) ||
           (IsA(node, RangeTblEntry) && may_be_table(root, *as<RangeTblEntry>(node), may_recurse));
  });
}

bool has_one_time_filter(const List* restrictions) {
  for (const RestrictInfo* info : ListOf<RestrictInfo>(restrictions)) {
    if (info->pseudoconstant) return true;
  }
  return false;
}

void offer_fragment_root(const DevicePlanning& planning, RelOptInfo* rel, const DevicePath& device,
                         PathTarget* target, List* conditions) {
  if (planning.changes_rows) return;
  const Path& child = *device.path;
  CustomPath* fragment_root = boundary_path(rel, device.path, fragment_root_path_methods);
  fragment_root->flags = CUSTOMPATH_SUPPORT_PROJECTION;
  fragment_root->custom_private = lappend(NIL, conditions);
  if (planning.is_correlated || planning.is_iterated) {
    const Stage stage = planning.is_correlated ? Stage::correlation : Stage::recursion;
    fragment_root->custom_private =
        lappend(fragment_root->custom_private, makeInteger(static_cast<int>(stage)));
  }
  fragment_root->path.pathtarget = target;
  fragment_root->path.pathkeys = child.pathkeys;

  const double columns = list_length(child.pathtarget->exprs);
  const Cost before = child.total_cost + target->cost.startup;
  const Cost request = planning.price(cost::hand_back(0, columns));
  const Cost rows = planning.price(cost::hand_back(child.rows, columns)) - request;
  fragment_root->path.startup_cost = before + request + rows * transfer_share;
  fragment_root->path.total_cost = before + request + rows + target->cost.per_tuple * child.rows;

  if (!device.fed && planning.forced) {
    evict_paths(rel, -std::numeric_limits<Cost>::infinity());
  } else if (!device.fed && IS_UPPER_REL(rel)) {
    evict_paths(rel, fragment_root->path.total_cost - whole_statement_bonus);
  }
  add_path(rel, &fragment_root->path);
}

DevicePath device_input(const DevicePlanning& planning, const PlannerInfo& root,
                        const RelOptInfo& rel) {
  const DevicePath* device = device_path_of(rel);
  if (device != nullptr && planning.forced) return *device;
  const DevicePath own = device != nullptr ? *device : DevicePath{};
  const Cost own_cost = own.path != nullptr ? own.path->total_cost - whole_statement_bonus
                                            : std::numeric_limits<Cost>::infinity();
  Path* native = rel.cheapest_total_path;
  const bool is_small = is_made_of_expressions(root, rel);
  if (!(is_small ? planning.is_pure : planning.allows_feeds()) || native->param_info != nullptr ||
      has_one_time_filter(rel.baserestrictinfo) || own_cost <= native->total_cost) {
    return own;
  }
  Path* feed = create_feed_path(planning, native);
  if (own_cost <= feed->total_cost) return own;
  return {.path = feed, .fed = !is_small};
}

void feed_for_subqueries(const DevicePlanning& planning, const PlannerInfo& root, RelOptInfo* rel) {
  if (!root.parse->hasSubLinks || !planning.allows_feeds() || !IS_SIMPLE_REL(rel) ||
      rel->subroot != nullptr || !is_made_of_expressions(root, *rel) || IS_DUMMY_REL(rel) ||
      has_one_time_filter(rel->baserestrictinfo)) {
    return;
  }
  Path* native = rel->cheapest_total_path;
  // The device computes the select list, and must not find its sets expanded already.
  while (IsA(native, ProjectionPath) || IsA(native, ProjectSetPath)) {
    native = IsA(native, ProjectionPath) ? as<ProjectionPath>(native)->subpath
                                         : as<ProjectSetPath>(native)->subpath;
  }
  keep_device_path(rel, {create_feed_path(planning, native)});
}

bool is_feed_path(const Path* path) { return IsA(path, CustomPath); }

Path* create_feed_path(const DevicePlanning& planning, Path* native) {
  Path* feed = &boundary_path(native->parent, native, feed_path_methods)->path;
  const double columns = list_length(native->pathtarget->exprs);
  set_device_cost(feed, native->total_cost + planning.price(cost::feed(feed->rows, columns)));
  return feed;
}

}  // namespace pg_gpu::postgres
