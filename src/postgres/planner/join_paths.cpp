#include <limits>

#include <algorithm>

#include "cost/work.h"
#include "postgres/common/nodes.h"
#include "postgres/planner/builtins.h"
#include "postgres/planner/eligibility.h"
#include "postgres/planner/estimates.h"
#include "postgres/planner/paths.h"
#include "postgres/planner/size_limits.h"

extern "C" {
#include "optimizer/pathnode.h"
}

namespace pg_gpu::postgres {
namespace {

// PostgreSQL would put a node of its own over the Feed for these.
bool has_one_time_filter(const RelOptInfo& rel) {
  for (const RestrictInfo* info : ListOf<RestrictInfo>(rel.baserestrictinfo)) {
    if (info->pseudoconstant) return true;
  }
  return false;
}

// The relation's rows on the device: its own device path, or a Feed. No path if there is neither.
DevicePath join_input(const Shaping& shaping, const RelOptInfo& rel) {
  const DevicePath* device = device_path_of(rel);
  if (device != nullptr && shaping.forced) return *device;
  const DevicePath own = device != nullptr ? *device : DevicePath{};
  const Cost own_cost = own.path != nullptr ? own.path->total_cost - whole_statement_bonus
                                            : std::numeric_limits<Cost>::infinity();

  Path* native = rel.cheapest_total_path;
  if (!shaping.allow_feeds || native->param_info != nullptr || has_one_time_filter(rel) ||
      own_cost <= native->total_cost) {
    return own;
  }
  Path* feed = create_feed_path(shaping, native);
  if (own_cost <= feed->total_cost) return own;
  return {.path = feed, .fed = true};
}

bool is_feed_path(const Path* path) { return IsA(path, CustomPath); }

bool equates_the_sides(const RestrictInfo& info, const RelOptInfo& outer, const RelOptInfo& inner) {
  const auto between = [&](const RelOptInfo& left, const RelOptInfo& right) {
    return bms_is_subset(info.left_relids, left.relids) &&
           bms_is_subset(info.right_relids, right.relids);
  };
  return info.can_join && (OidIsValid(info.hashjoinoperator) || info.mergeopfamilies != NIL) &&
         (between(outer, inner) || between(inner, outer));
}

bool can_join(PlannerInfo* root, const RelOptInfo& joined, const List* restrictions) {
  List* conditions = NIL;
  for (RestrictInfo* info : ListOf<RestrictInfo>(restrictions)) {
    conditions = lappend(conditions, info->clause);
  }
  return can_compute(root, conditions) && can_defer(root, joined.reltarget->exprs);
}

// The path's kind matters only to a fallback: the translator finds the keys for itself.
Path* join_path(RelOptInfo* joined, Path* outer, Path* inner, JoinType type,
                const JoinPathExtraData& extra, List* keys) {
  List* hashed = NIL;
  for (RestrictInfo* key : ListOf<RestrictInfo>(keys)) {
    if (OidIsValid(key->hashjoinoperator)) hashed = lappend(hashed, key);
  }
  JoinPath* join = nullptr;
  if (hashed != NIL) {
    HashPath* hash = makeNode(HashPath);
    hash->path_hashclauses = hashed;
    hash->num_batches = 1;
    hash->inner_rows_total = inner->rows;
    join = &hash->jpath;
    join->path.pathtype = T_HashJoin;
  } else {
    join = &makeNode(NestPath)->jpath;
    join->path.pathtype = T_NestLoop;
    inner = &create_material_path(inner->parent, inner)->path;
  }
  join->path.parent = joined;
  join->path.pathtarget = joined->reltarget;
  join->path.rows = joined->rows;
  join->jointype = type;
  join->inner_unique = extra.inner_unique;
  join->outerjoinpath = outer;
  join->innerjoinpath = inner;
  join->joinrestrictinfo = extra.restrictlist;
  return &join->path;
}

void consider_join(const Shaping& shaping, PlannerInfo* root, RelOptInfo* joined,
                   const RelOptInfo& outer, const RelOptInfo& inner, JoinType type,
                   const JoinPathExtraData& extra) {
  if (device_path_of(outer) == nullptr && device_path_of(inner) == nullptr) return;
  const DevicePath probing = join_input(shaping, outer);
  const DevicePath built = join_input(shaping, inner);
  const int joins = probing.joins + built.joins + 1;
  if (probing.path == nullptr || built.path == nullptr || joins > max_fragment_joins ||
      (is_feed_path(probing.path) && is_feed_path(built.path))) {
    return;
  }

  List* keys = NIL;
  for (RestrictInfo* info : ListOf<RestrictInfo>(extra.restrictlist)) {
    const bool filters_result = IS_OUTER_JOIN(type) && RINFO_IS_PUSHED_DOWN(info, joined->relids);
    if (!filters_result && equates_the_sides(*info, outer, inner)) keys = lappend(keys, info);
  }
  const double built_rows = type == JOIN_LEFT ? inner.rows : std::min(inner.rows, outer.rows);
  const double probing_rows = inner.rows + outer.rows - built_rows;
  const auto work = keys != NIL ? cost::keyed_join : cost::keyless_join;
  const Cost total = probing.path->total_cost + built.path->total_cost +
                     shaping.model.planner_cost(work(built_rows, probing_rows, joined->rows,
                                                     list_length(extra.restrictlist)));
  const DevicePath* best = device_path_of(*joined);
  if (best != nullptr && best->path->total_cost <= total) return;
  if (!can_join(root, *joined, extra.restrictlist)) return;

  Path* join = join_path(joined, probing.path, built.path, type, extra, keys);
  set_device_cost(join, total);
  keep_device_path(joined, {join, joins, probing.fed || built.fed});
}

}  // namespace

void shape_join(const Shaping& shaping, PlannerInfo* root, RelOptInfo* joined, RelOptInfo* outer,
                RelOptInfo* inner, JoinType type, JoinPathExtraData* extra) {
  if (joined->reloptkind != RELOPT_JOINREL || joined->fdwroutine != nullptr ||
      !bms_is_empty(joined->lateral_relids)) {
    return;
  }
  raise_join_estimate(joined, *outer, *inner, type, *extra);
  // The hook is called for both orders, and with each way to make a semi join's rows unique.
  const bool is_offered =
      type == JOIN_INNER ? inner->rows <= outer->rows : join_kind(type).has_value();
  if (is_offered && type == extra->sjinfo->jointype)
    consider_join(shaping, root, joined, *outer, *inner, type, *extra);
  // Each call has brought new native paths, which may have displaced the Exit.
  if (const DevicePath* device = device_path_of(*joined)) {
    offer_exit(shaping, joined, *device, joined->reltarget);
  }
}

}  // namespace pg_gpu::postgres
