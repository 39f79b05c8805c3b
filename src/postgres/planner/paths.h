#pragma once

// Device operators are ordinary paths at the device's prices, which add_path never sees: each
// relation keeps its cheapest one aside. Only a fragment's edges are CustomPaths: an Exit over a
// device path, which competes with the native ones, and a Feed over a native path.

#include "cost/model.h"
#include "postgres/common/postgres.h"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace pg_gpu::postgres {

// Holds for the second planning of one statement.
struct Shaping {
  cost::Model model;
  bool forced = false;             // pg_gpu.offload is `always`.
  bool allow_feeds = false;        // A fallback reads them again, so nothing may be volatile.
  bool native_merge_joins = true;  // The setting enable_mergejoin, which this planning turns off.
};

// A small step is often a little cheaper natively; but with it, the statement is no longer one
// fragment, and loses its native plan as the fallback. This is what that is worth.
inline constexpr Cost whole_statement_bonus = 200;

struct DevicePath {
  Path* path = nullptr;
  int joins = 0;
  bool fed = false;  // Some input is a Feed.
};

// Null if the relation has none.
const DevicePath* device_path_of(const RelOptInfo& rel);

// Keeps the path if it is the relation's cheapest.
void keep_device_path(RelOptInfo* rel, const DevicePath& candidate);

// Adds a way for native parents to get the device's rows. The backend then applies `conditions`,
// and computes `target`.
void offer_exit(const Shaping& shaping, RelOptInfo* rel, const DevicePath& device,
                PathTarget* target, List* conditions = NIL);

Path* create_feed_path(const Shaping& shaping, Path* native);

// A device finishes its work before the first row.
void set_device_cost(Path* path, Cost cost);

// About how many functions each row of a cost goes through.
double operations_in(const QualCost& cost);

// The three hooks.
void shape_scan(const Shaping& shaping, PlannerInfo* root, RelOptInfo* rel,
                const RangeTblEntry& entry);
void shape_join(const Shaping& shaping, PlannerInfo* root, RelOptInfo* joined, RelOptInfo* outer,
                RelOptInfo* inner, JoinType type, JoinPathExtraData* extra);
void shape_upper(const Shaping& shaping, PlannerInfo* root, UpperRelationKind stage,
                 RelOptInfo* input, RelOptInfo* output, void* extra);

}  // namespace pg_gpu::postgres
