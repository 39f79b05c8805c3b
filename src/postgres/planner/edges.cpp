// The Exits and Feeds among the paths.

#include <limits>

#include "cost/work.h"
#include "postgres/common/nodes.h"
#include "postgres/executor/plan_nodes.h"
#include "postgres/planner/paths.h"

extern "C" {
#include "optimizer/pathnode.h"
}

namespace pg_gpu::postgres {
namespace {

// Of handing rows back, the part that comes before the first: the whole result reaches the backend.
constexpr double transfer_share = 0.3;

// With a copy of its child's target list, setrefs can resolve the node's own against it.
CustomScan* edge_plan(List* targets, List* children, const CustomScanMethods* methods) {
  CustomScan* edge = makeNode(CustomScan);
  edge->scan.plan.targetlist = targets;
  edge->custom_plans = children;
  edge->custom_scan_tlist = copy_node(nth<Plan>(children, 0)->targetlist);
  edge->methods = methods;
  return edge;
}

Plan* plan_exit(PlannerInfo* /*root*/, RelOptInfo* /*rel*/, CustomPath* path, List* targets,
                List* /*clauses*/, List* children) {
  CustomScan* exit = edge_plan(targets, children, exit_methods(nth<Plan>(children, 0)));
  exit->flags = path->flags;
  exit->scan.plan.qual = nth<List>(path->custom_private, 0);
  exit->custom_private = list_copy_tail(path->custom_private, 1);
  return &exit->scan.plan;
}

Plan* plan_feed(PlannerInfo* /*root*/, RelOptInfo* /*rel*/, CustomPath* /*path*/, List* targets,
                List* /*clauses*/, List* children) {
  return &edge_plan(targets, children, feed_methods())->scan.plan;
}

const CustomPathMethods exit_path_methods{"GpuExit", plan_exit, nullptr};
const CustomPathMethods feed_path_methods{"GpuFeed", plan_feed, nullptr};

CustomPath* edge_path(RelOptInfo* rel, Path* child, const CustomPathMethods& methods) {
  CustomPath* edge = makeNode(CustomPath);
  edge->path.pathtype = T_CustomScan;
  edge->path.parent = rel;
  edge->path.pathtarget = child->pathtarget;
  edge->path.rows = child->rows;
  edge->custom_paths = lappend(NIL, child);
  edge->methods = &methods;
  return edge;
}

bool is_made_of_expressions(const RelOptInfo& rel) {
  const auto reads_no_table = [](RTEKind kind) {
    return kind == RTE_VALUES || kind == RTE_FUNCTION || kind == RTE_RESULT;
  };
  if (rel.subroot == nullptr) return reads_no_table(rel.rtekind);
  for (const RangeTblEntry* entry : ListOf<RangeTblEntry>(rel.subroot->parse->rtable)) {
    if (!reads_no_table(entry->rtekind)) return false;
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

bool has_one_time_filter(const List* restrictions) {
  for (const RestrictInfo* info : ListOf<RestrictInfo>(restrictions)) {
    if (info->pseudoconstant) return true;
  }
  return false;
}

void offer_exit(const Shaping& shaping, RelOptInfo* rel, const DevicePath& device,
                PathTarget* target, List* conditions) {
  const Path& child = *device.path;
  CustomPath* exit = edge_path(rel, device.path, exit_path_methods);
  exit->flags = CUSTOMPATH_SUPPORT_PROJECTION;
  exit->custom_private = lappend(NIL, conditions);
  if (shaping.is_correlated)
    exit->custom_private = lappend(exit->custom_private, makeBoolean(true));
  exit->path.pathtarget = target;
  exit->path.pathkeys = child.pathkeys;

  const double columns = list_length(child.pathtarget->exprs);
  const Cost before = child.total_cost + target->cost.startup;
  const Cost request = shaping.price(cost::hand_back(0, columns));
  const Cost rows = shaping.price(cost::hand_back(child.rows, columns)) - request;
  exit->path.startup_cost = before + request + rows * transfer_share;
  exit->path.total_cost = before + request + rows + target->cost.per_tuple * child.rows;

  if (!device.fed && shaping.forced) {
    evict_paths(rel, -std::numeric_limits<Cost>::infinity());
  } else if (!device.fed && IS_UPPER_REL(rel)) {
    evict_paths(rel, exit->path.total_cost - whole_statement_bonus);
  }
  add_path(rel, &exit->path);
}

DevicePath device_input(const Shaping& shaping, const RelOptInfo& rel) {
  const DevicePath* device = device_path_of(rel);
  if (device != nullptr && shaping.forced) return *device;
  const DevicePath own = device != nullptr ? *device : DevicePath{};
  const Cost own_cost = own.path != nullptr ? own.path->total_cost - whole_statement_bonus
                                            : std::numeric_limits<Cost>::infinity();
  Path* native = rel.cheapest_total_path;
  const bool is_small = is_made_of_expressions(rel);
  if (!(is_small ? shaping.is_pure : shaping.allows_feeds()) || native->param_info != nullptr ||
      has_one_time_filter(rel.baserestrictinfo) || own_cost <= native->total_cost) {
    return own;
  }
  Path* feed = create_feed_path(shaping, native);
  if (own_cost <= feed->total_cost) return own;
  return {.path = feed, .fed = !is_small};
}

void feed_for_subqueries(const Shaping& shaping, const PlannerInfo& root, RelOptInfo* rel) {
  if (!root.parse->hasSubLinks || !shaping.allows_feeds() || !IS_SIMPLE_REL(rel) ||
      rel->subroot != nullptr || !is_made_of_expressions(*rel) || IS_DUMMY_REL(rel) ||
      has_one_time_filter(rel->baserestrictinfo)) {
    return;
  }
  Path* native = rel->cheapest_total_path;
  if (IsA(native, ProjectionPath)) native = as<ProjectionPath>(native)->subpath;
  keep_device_path(rel, {create_feed_path(shaping, native)});
}

bool is_feed_path(const Path* path) { return IsA(path, CustomPath); }

Path* create_feed_path(const Shaping& shaping, Path* native) {
  Path* feed = &edge_path(native->parent, native, feed_path_methods)->path;
  const double columns = list_length(native->pathtarget->exprs);
  set_device_cost(feed, native->total_cost + shaping.price(cost::feed(feed->rows, columns)));
  return feed;
}

}  // namespace pg_gpu::postgres
