#pragma once

// The native plan under a feed belongs to the fragment root, which reads it for the device. The
// feed node itself runs only as part of the fallback, and borrows that plan's state: a second one
// would run its InitPlans and CTEs twice.

#include "postgres/common/postgres.h"

extern "C" {
#include "nodes/execnodes.h"
}

namespace pg_gpu::postgres {

Node* create_feed_state(CustomScan* feed);

// Gives the state of its native plan to the feed with that plan_node_id in a fallback.
void connect_feed(PlanState* fallback, int feed_node, PlanState* source);

// For a source that stands alone, in a plan that does not run. It gets an executor's state of its
// own, since the `running` statement numbers its subplans and parameters otherwise.
PlanState* begin_standalone(Plan* source, PlannedStmt& device_plan, const EState& running,
                            int flags);
void end_standalone(PlanState* source);

// Makes a native row the node's scan tuple. Both have the same columns.
void store_scan_tuple(CustomScanState* node, TupleTableSlot* row);

// Rescans a child now, unless changed parameters will have that done at its next row.
void rescan_child(PlanState* child, Bitmapset* changed_parameters);

}  // namespace pg_gpu::postgres
