#pragma once

// The search for a join order is most of the time that a large statement takes to plan. So a
// session remembers which pairs of relations each search ended up using, and builds only those when
// the same joins come again over about as many rows. PostgreSQL still checks and prices each pair,
// with the statement's own constants, so a stale order can cost time but never an answer.

#include <algorithm>
#include <chrono>
#include <cmath>

#include "postgres/plan_nodes/plans.h"

namespace pg_gpu::postgres {

// Statistics and settings may have changed in ways that no key shows.
inline constexpr std::chrono::minutes life_of_a_plan(10);

// Estimates within the same power of four count as equal.
inline std::uint64_t roughly(double amount) { return std::ilogb(std::max(amount, 1.0)) / 2; }

void install_join_orders();

// The searches from now on note themselves in `log`, or are PostgreSQL's own if that is null.
// Returns the log that was in force.
JoinSearches* log_join_searches(JoinSearches* log);

// A remembered order is used only once it is trusted, and until it is not.
void trust_join_orders(const JoinSearches& log, bool is_trusted);

// A remembered order may lead to a slightly different native plan than the search did, and so to
// another key. This gives the key that the search led to, so that the statement keeps one history.
StatementKey key_as_searched(const NativePlan& native);

}  // namespace pg_gpu::postgres
