#pragma once

// Device operators are ordinary paths at the device's prices, which add_path never sees: each
// relation keeps its cheapest one aside. Only a fragment's boundaries are CustomPaths: a fragment
// root over a device path, which competes with the native ones, and a feed over a native path.

#include "cost/model.h"
#include "cost/work.h"
#include "postgres/common/postgres.h"
#include "postgres/costs/records.h"
#include "postgres/planner/fragment/refusal.h"
#include "postgres/planner/translate/findings.h"

extern "C" {
#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"
}

namespace pg_gpu::postgres {

// Holds for the device planning of one statement.
struct DevicePlanning {
  // The shipped weights, since a plan that followed every fit would keep needing new kernels.
  cost::Model model;
  double unit_ms = 0.0025;  // What a unit of the native plan's cost takes.
  std::optional<StatementKey> true_rows_key = std::nullopt;  // If there are any to ask for.
  unsigned corrections = 0;
  bool forced = false;             // Whatever the costs.
  bool is_pure = false;            // Nothing is volatile, so rows may be computed twice, or never.
  bool native_merge_joins = true;  // The setting enable_mergejoin, which this planning turns off.
  bool native_eager_aggregates = true;  // Likewise enable_eager_aggregate.
  unsigned excluded = 0;                // A bit for each Stage that is left to PostgreSQL.
  bool is_correlated = false;           // This query level refers to an outer row.
  bool is_iterated = false;             // It is a recursion, or may read the latest rows of one.
  // This level updates, deletes or merges. It can be offloaded only as a whole, since PostgreSQL
  // may check a row again by running it with other scans.
  bool changes_rows = false;
  Findings* findings = nullptr;

  bool allows(Stage stage) const { return (excluded & static_cast<unsigned>(stage)) == 0; }
  bool allows_feeds() const { return is_pure && !is_correlated && !changes_rows; }
  Cost price(const cost::Work& work) const { return model.milliseconds(work) / unit_ms; }
};

// Only a whole statement may have a fragment root in a correlated subquery or in a recursion: run
// by itself, it would scan its tables for each outer row or step. For such a one, this says which.
inline Stage stage_that_repeats(const CustomScan& fragment_root) {
  const List* mark = fragment_root.custom_private;
  return mark != NIL ? static_cast<Stage>(intVal(linitial(mark))) : Stage::none;
}

// A small step is often a little cheaper natively; but with it, the statement is no longer one
// fragment, and loses its native plan as the fallback. This is what that is worth.
inline constexpr Cost whole_statement_bonus = 200;

struct DevicePath {
  Path* path = nullptr;
  int joins = 0;
  bool fed = false;  // Some input is a feed that reads tables.
};

// Null if the relation has none.
const DevicePath* device_path_of(const RelOptInfo& rel);

// Keeps the path if it is the relation's cheapest.
void keep_device_path(RelOptInfo* rel, const DevicePath& candidate);

// Adds a way for native parents to get the device's rows. The backend then applies `conditions`,
// and computes `target`.
void offer_fragment_root(const DevicePlanning& planning, RelOptInfo* rel, const DevicePath& device,
                         PathTarget* target, List* conditions = NIL);

// The relation's rows on the device: its own device path, or a feed. No path if there is neither.
DevicePath device_input(const DevicePlanning& planning, const PlannerInfo& root,
                        const RelOptInfo& rel);
// If not, its plan will most likely stand alone. The query is that of `root`, or lies in it.
bool may_read_table(const PlannerInfo& root, Query* query, bool may_recurse);
// A query whose FROM reads no table gets a feed, so that the subqueries in its select list can join
// it.
void feed_for_subqueries(const DevicePlanning& planning, const PlannerInfo& root, RelOptInfo* rel);
// PostgreSQL tests it in a node of its own, above the relation's plan.
bool has_one_time_filter(const List* restrictions);
bool is_feed_path(const Path* path);
Path* create_feed_path(const DevicePlanning& planning, Path* native);

// A device finishes its work before the first row.
void set_device_cost(Path* path, Cost cost);

// Free, since the operator that needs a value pays for it.
Path* projected(PlannerInfo* root, Path* path, PathTarget* target);

// What it costs to run a correlated plan or path of this many rows for `values` outer values.
Cost correlation_cost(const DevicePlanning& planning, double values, double rows_each);

// For the final relation of a level that writes, given the device's path for its rows.
void add_write_path(const DevicePlanning& planning, PlannerInfo* root, const DevicePath& device,
                    RelOptInfo* rel);

// These are in set_paths.cpp. Of a function in FROM that takes outer values:
class Eligibility;
DevicePath function_path(const DevicePlanning& planning, PlannerInfo* root, RelOptInfo* rel,
                         const RangeTblEntry& entry, Eligibility& eligibility);
// The one row of a correlated subquery such as (SELECT unnest(tags)), or of a UNION's branch.
void add_path_without_from(const DevicePlanning& planning, PlannerInfo* root, RelOptInfo* rel);
// Whether the select list has sets, and all later stages find them expanded.
bool expands_sets_first(const PlannerInfo& root);
// Whether its sets come after its groups, windows and sort, as in generate_series(min(a), max(a)).
bool expands_sets_last(const PlannerInfo& root);
// Whether they come after its groups and windows, as keys of its DISTINCT or its sort.
bool expands_sets_midway(const PlannerInfo& root);
inline constexpr const char* misplaced_set =
    "it has generate_series under a LIMIT or an EXISTS, or a set with grouping sets or "
    "both before and after another step; call that in FROM instead";
// Null if a device cannot.
Path* with_sets_expanded(const DevicePlanning& planning, PlannerInfo* root, Path* rows,
                         PathTarget* target);

// The three hooks.
void add_scan_paths(const DevicePlanning& planning, PlannerInfo* root, RelOptInfo* rel,
                    const RangeTblEntry& entry);
void add_join_paths(const DevicePlanning& planning, PlannerInfo* root, RelOptInfo* joined,
                    RelOptInfo* outer, RelOptInfo* inner, JoinType type, JoinPathExtraData* extra);
void add_upper_paths(const DevicePlanning& planning, PlannerInfo* root, UpperRelationKind stage,
                     RelOptInfo* input, RelOptInfo* output, void* extra);

}  // namespace pg_gpu::postgres
