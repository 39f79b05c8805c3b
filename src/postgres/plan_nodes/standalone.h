#pragma once

// A plan stands alone if it makes its rows from constants, as VALUES and generate_series do. It
// needs nothing of its statement then, and can feed a fragment that is all of another.

#include "postgres/common/nodes.h"

extern "C" {
#include "nodes/plannodes.h"
}

namespace pg_gpu::postgres {

// `subplans` are its statement's. Only its top node may be a recursion, since nothing could stop an
// endless one beneath a filter or a sort.
bool stands_alone(Plan* tree, const List* subplans);
// Of a subquery's plan. One with no FROM is not worth a feed, and a recursion needs more care.
bool can_feed_subquery(Plan* top, const List* subplans);
// The numbers of the subplans that such a plan reads.
Bitmapset* with_queries_of(Plan* tree, const List* subplans);

// Whether the plan is a fragment root, and all feeds beneath it stand alone.
bool is_one_fragment(Plan* tree, const List* subplans);

}  // namespace pg_gpu::postgres
