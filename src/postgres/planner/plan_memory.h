#pragma once

// Where a session keeps plans. All of them go at once: when a relation changes that one depends on,
// or when they have grown too large. All of this raises errors.

#include <cstdint>

#include "postgres/plan_nodes/plans.h"

namespace pg_gpu::postgres {

// Drops all plans if that is due. The number that it returns changes whenever they have gone.
std::uint64_t tidy_plan_memory();

// A plan that was made while this changed may rest on what is no longer so.
std::uint64_t invalidations_so_far();

// Whether the plan stays right for as long as its relations do not change.
bool depends_on_relations_alone(const PlannedStmt& plan);
// Likewise, and whether it is one that other constants could use.
bool may_keep(const FragmentPlan& fragment);

void drop_plans_on_change_of(const List* relations);

void* copy_to_plan_memory(const void* node);

}  // namespace pg_gpu::postgres
