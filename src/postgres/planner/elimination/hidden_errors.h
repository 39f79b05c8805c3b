#pragma once

#include "postgres/common/nodes.h"

extern "C" {
#include "nodes/parsenodes.h"
}

namespace pg_gpu::postgres::elimination {

// With the tables' own columns in place of those of joins and of groups.
Node* flattened(Query* query, void* expression);

// Whether a column in the flattened expressions stands for something that may raise an error, and
// that PostgreSQL would compute only for the rows that the query's join keeps.
bool columns_hide_errors(Query* query, void* expressions);

}  // namespace pg_gpu::postgres::elimination
