#pragma once

// Keeps a prepared statement from clinging to a choice.

#include "postgres/common/postgres.h"
#include "postgres/costs/records.h"

extern "C" {
#include "nodes/plannodes.h"
}

namespace pg_gpu::postgres {

// The plan lasts until this backend calls `discard_plans_of` with the key.
void depend_on_record(PlannedStmt* statement, StatementKey key);
bool depends_on_record(const PlannedStmt& statement, StatementKey key);
void discard_plans_of(StatementKey key);
// What `depend_on_record` has left of its key, or 0.
std::uint32_t last_dependency(const PlannedStmt& statement);

// What the planner took a statement for.
enum class Verdict : std::uint8_t {
  weighed,     // Slow enough for a device, so even its quick runs are news.
  known_short  // As in short_statements.h.
};
void depend_on_record(PlannedStmt* statement, StatementKey key, Verdict verdict);
bool is_marked(const PlannedStmt& statement, Verdict verdict);

}  // namespace pg_gpu::postgres
