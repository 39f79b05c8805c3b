#include <algorithm>
#include <utility>

#include "cost/work.h"
#include "plan/disjunction.h"
#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/planner/expressions/builtins.h"
#include "postgres/planner/expressions/join_keys.h"
#include "postgres/planner/expressions/size_limits.h"
#include "postgres/planner/paths/eligibility.h"
#include "postgres/planner/paths/paths.h"
#include "postgres/planner/paths/row_estimates.h"

extern "C" {
#include "optimizer/clauses.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"
}

namespace pg_gpu::postgres {
namespace {

bool compares_the_sides(const RestrictInfo& info, const RelOptInfo& outer,
                        const RelOptInfo& inner) {
  const auto between = [&](const RelOptInfo& left, const RelOptInfo& right) {
    return bms_is_subset(info.left_relids, left.relids) &&
           bms_is_subset(info.right_relids, right.relids);
  };
  return info.can_join && (between(outer, inner) || between(inner, outer)) &&
         !contain_subplans(as<Node>(info.clause));
}

bool equates_the_sides(const RestrictInfo& info, const RelOptInfo& outer, const RelOptInfo& inner) {
  return (OidIsValid(info.hashjoinoperator) || info.mergeopfamilies != NIL) &&
         compares_the_sides(info, outer, inner);
}

// An OR with an equality of the sides in each arm, for each of which a device makes a table.
bool has_alternative_keys(const RestrictInfo& info, const RelOptInfo& outer,
                          const RelOptInfo& inner) {
  if (info.orclause == nullptr) return false;
  const List* arms = as<BoolExpr>(info.orclause)->args;
  for (Node* arm : ListOf<Node>(arms)) {
    bool has_key = false;
    for (Node* test :
         ListOf<Node>(is_andclause(arm) ? as<BoolExpr>(arm)->args : lappend(NIL, arm))) {
      const auto* part = as<RestrictInfo>(test);
      has_key = has_key || (IsA(test, RestrictInfo) && compares_the_sides(*part, outer, inner) &&
                            get_mergejoin_opfamilies(as<OpExpr>(part->clause)->opno) != NIL &&
                            is_device_equality(*as<OpExpr>(part->clause)));
    }
    if (!has_key) return false;
  }
  return std::cmp_less_equal(list_length(arms), plan::most_alternative_keys);
}

// One that a device follows by sorting a side.
bool orders_the_sides(const RestrictInfo& info, const RelOptInfo& outer, const RelOptInfo& inner) {
  if (!compares_the_sides(info, outer, inner)) return false;
  const auto* test = as<OpExpr>(info.clause);
  const Oid function = get_opcode(test->opno);
  const std::optional<Builtin> builtin =
      called_by_postgres([&] { return find_function(function); });
  return builtin && is_ordering(builtin->function) && !builtin->opaque &&
         !OidIsValid(test->inputcollid);
}

// IS NOT DISTINCT FROM is no key to PostgreSQL, but is one to a device.
bool matches_nulls(const RestrictInfo& info) {
  return is_notclause(info.clause) && IsA(get_notclausearg(info.clause), DistinctExpr);
}

// With no key that a device can compare, the backend would have to look at every pair.
bool can_join(Eligibility& eligibility, const RelOptInfo& joined, const List* restrictions,
              List* keys) {
  bool has_device_key = false;
  for (RestrictInfo* info : ListOf<RestrictInfo>(restrictions)) {
    if (!eligibility.can_compute(lappend(NIL, info->clause))) return false;
    if (!list_member_ptr(keys, info) && !matches_nulls(*info)) continue;
    Expr* test = matches_nulls(*info) ? get_notclausearg(info->clause) : info->clause;
    has_device_key = has_device_key || is_device_equality(*as<OpExpr>(test));
  }
  if (keys != NIL && !has_device_key) {
    List* hashes = equal_hashes(get_actual_clauses(keys));
    if (hashes == NIL)
      return eligibility.refuse(
          "only PostgreSQL can compare its keys, and it cannot hash them; cast both to text");
    if (!eligibility.can_compute(hashes)) return false;
  }
  return eligibility.can_defer(joined.reltarget->exprs);
}

// The path's kind matters only to a fallback: the translator finds the keys for itself.
Path* join_path(RelOptInfo* joined, Path* outer, Path* inner, JoinType type,
                const JoinPathExtraData& extra, List* keys) {
  List* hashed = NIL;
  for (RestrictInfo* key : ListOf<RestrictInfo>(keys)) {
    if (OidIsValid(key->hashjoinoperator)) hashed = lappend(hashed, key);
  }
  JoinPath* join = nullptr;
  if (inner->param_info != nullptr) {
    join = &makeNode(NestPath)->jpath;
    join->path.pathtype = T_NestLoop;
  } else if (hashed != NIL) {
    HashPath* hash = makeNode(HashPath);
    hash->path_hashclauses = hashed;
    hash->num_batches = 1;
    hash->inner_rows_total = inner->rows;
    join = &hash->jpath;
    join->path.pathtype = T_HashJoin;
  } else if (type == JOIN_FULL) {
    return nullptr;  // No nested loop could be its fallback.
  } else {
    join = &makeNode(NestPath)->jpath;
    join->path.pathtype = T_NestLoop;
#if PG_VERSION_NUM >= 190000
    inner = &create_material_path(inner->parent, inner, true)->path;
#else
    inner = &create_material_path(inner->parent, inner)->path;
#endif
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

void consider_join(const DevicePlanning& planning, PlannerInfo* root, RelOptInfo* joined,
                   const RelOptInfo& outer, const RelOptInfo& inner, JoinType type,
                   const JoinPathExtraData& extra) {
  if (device_path_of(outer) == nullptr && device_path_of(inner) == nullptr) return;
  const DevicePath probing = device_input(planning, *root, outer);
  const DevicePath built = device_input(planning, *root, inner);
  const int joins = probing.joins + built.joins + 1;
  if (probing.path == nullptr || built.path == nullptr || joins > max_fragment_joins ||
      (is_feed_path(probing.path) && is_feed_path(built.path))) {
    return;
  }
  // A feed's plan would run though the filter fails, which may be all that is left of its policy.
  if ((probing.fed || built.fed) && has_one_time_filter(extra.restrictlist)) return;

  List* keys = NIL;
  bool is_keyed = !bms_is_empty(inner.lateral_relids);
  bool is_ordered = false;
  for (RestrictInfo* info : ListOf<RestrictInfo>(extra.restrictlist)) {
    if (IS_OUTER_JOIN(type) && RINFO_IS_PUSHED_DOWN(info, joined->relids)) continue;
    if (equates_the_sides(*info, outer, inner)) keys = lappend(keys, info);
    is_keyed = is_keyed || keys != NIL || matches_nulls(*info) ||
               has_alternative_keys(*info, outer, inner);
    is_ordered = is_ordered || (!is_keyed && orders_the_sides(*info, outer, inner));
  }
  const bool keeps_sides = type == JOIN_LEFT || type == JOIN_FULL;
  const double built_rows = keeps_sides ? inner.rows : std::min(inner.rows, outer.rows);
  const double probing_rows = inner.rows + outer.rows - built_rows;
  const auto work = is_keyed     ? cost::keyed_join
                    : is_ordered ? cost::sorted_join
                                 : cost::keyless_join;
  Cost total =
      probing.path->total_cost + built.path->total_cost +
      planning.price(work(built_rows, probing_rows, joined->rows, list_length(extra.restrictlist)));
  if (type == JOIN_FULL) total *= 2;
  if (!bms_is_empty(inner.lateral_relids))
    total += correlation_cost(planning, outer.rows, inner.rows);
  const DevicePath* best = device_path_of(*joined);
  if (best != nullptr && best->path->total_cost <= total) return;

  Eligibility eligibility(planning, root, "join", joined->relids);
  if (!can_join(eligibility, *joined, extra.restrictlist, keys)) return;
  Path* join = join_path(joined, probing.path, built.path, type, extra, keys);
  if (join == nullptr) {
    eligibility.refuse(
        "it is a full join with no equality of the two sides; write it as a left join, UNION ALL "
        "the unmatched right rows");
    return;
  }
  set_device_cost(join,
                  total + eligibility.further_cost(is_keyed ? std::max(joined->rows, probing_rows)
                                                            : inner.rows * outer.rows));
  keep_device_path(joined, {join, joins, probing.fed || built.fed});
}

}  // namespace

void add_join_paths(const DevicePlanning& planning, PlannerInfo* root, RelOptInfo* joined,
                    RelOptInfo* outer, RelOptInfo* inner, JoinType type, JoinPathExtraData* extra) {
#if PG_VERSION_NUM >= 190000
  if (IS_GROUPED_REL(joined)) return;
#endif
  if (joined->reloptkind != RELOPT_JOINREL || joined->fdwroutine != nullptr ||
      !bms_is_empty(joined->lateral_relids)) {
    return;
  }
  if (!correct_estimate(planning, *root, joined)) {
    raise_join_estimate(joined, *outer, *inner, type, *extra);
  }
  // The hook is called for both orders, and with each way to make a semi join's rows unique.
  const bool is_lateral = !bms_is_empty(inner->lateral_relids);
  const bool is_one_sided = type == JOIN_LEFT || type == JOIN_SEMI || type == JOIN_ANTI;
  const bool is_offered =
      bms_is_empty(outer->lateral_relids) && (!is_lateral || type != JOIN_FULL) &&
      (is_one_sided ||
       ((type == JOIN_INNER || type == JOIN_FULL) && (is_lateral || inner->rows <= outer->rows)));
  if (is_offered && type == extra->sjinfo->jointype)
    consider_join(planning, root, joined, *outer, *inner, type, *extra);
  // Each call has brought new native paths, which may have displaced the fragment root.
  if (const DevicePath* device = device_path_of(*joined)) {
    offer_fragment_root(planning, joined, *device, joined->reltarget);
  }
}

}  // namespace pg_gpu::postgres
