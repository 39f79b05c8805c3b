#pragma once

// What a statement asks of the cache. These functions throw PostgresError.

#include <span>

#include "postgres/cache/scan/run_input.h"
#include "postgres/costs/records.h"
#include "postgres/plan_nodes/fragment_plan.h"

namespace pg_gpu::postgres {

// Adds the fragment's columns to those of the server's workload.
void note_demand(const FragmentPlan& fragment, std::span<const RunInput> inputs);

// Of a table that is not is_cacheable: the cause, and what would help.
const char* why_uncacheable(Relation table);

// Of a statement that stays native for want of cached columns. It names the table that lacks most.
NativeNote why_not_cached(std::span<const RunInput> inputs);

}  // namespace pg_gpu::postgres
