#pragma once

// The plans of one statement, between which the policy chooses.

#include <array>

#include "postgres/common/nodes.h"
#include "postgres/plan_nodes/fragment_plan.h"

extern "C" {
#include "nodes/params.h"
#include "nodes/parsenodes.h"

struct ExplainState;
}

namespace pg_gpu::postgres {

// The arguments of the planner's hook. Planning spoils the query.
struct Planning {
  Query* query;
  const char* text;
  int options;
  ParamListInfo parameters;
  ExplainState* explain = nullptr;  // From PostgreSQL 19 on, under EXPLAIN.
};

// `planner` is PostgreSQL's, or a hook.
template <typename Planner>
PlannedStmt* plan_with(Planner planner, const Planning& planning) {
#if PG_VERSION_NUM >= 190000
  return planner(planning.query, planning.text, planning.options, planning.parameters,
                 planning.explain);
#else
  return planner(planning.query, planning.text, planning.options, planning.parameters);
#endif
}

// Which searches for a join order one planning has made.
struct JoinSearches {
  std::uint64_t kind = 0;  // Plannings of different kinds share no orders.
  std::array<std::uint64_t, 32> keys = {};
  std::size_t count = 0;
  bool has_replayed = false;  // It took a remembered order, where PostgreSQL might find another.
};

// Of a plan's tables.
enum class RowsRead : std::uint8_t { all, by_index, until_limit };

// A query with parameters in place of the constants that it compares columns with.
struct Shape {
  Query* query = nullptr;  // Null if a plan of it may not last. It shares nodes with the original.
  List* constants = NIL;   // For $1 and on.
};

// Of a statement that the session has offloaded before; else it has no shape.
struct FallbackKey {
  Shape shape;
  std::uint64_t hash = 0;  // Equal for statements that may share a native plan.
};

// A native plan, and its query as it was before.
struct NativePlan {
  Planning untouched;
  PlannedStmt* statement;
  Estimate estimate;  // As far as the native plan tells.
  RowsRead rows_read;
  JoinSearches searches;
  double planned_since;  // In seconds.
  bool eliminates_joins = false;
  FallbackKey fallback_key = {};
  bool is_kept = false;  // It is a plan of the shape, and only good for a fallback.
};

// How much of a statement the device is to get.
enum class Extent : std::uint8_t {
  forced,  // All that a device can do, by PostgreSQL's estimates.
  utmost,  // The same, with the rows that earlier runs have found.
  mixed,   // What is cheaper stays native.
};

struct OffloadedStatement {
  PlannedStmt* statement = nullptr;  // Null if nothing can be offloaded.
  List* fragment_roots = NIL;
  const char* refusal = nullptr;  // Why it is not whole, if the planner knows.

  int fragment_count() const { return list_length(fragment_roots); }
  FragmentPlan fragment(int number) const {
    return unpack_fragment(nth<CustomScan>(fragment_roots, number)->custom_private);
  }
  bool is_whole() const { return fragment_roots != NIL && fragment(0).is_whole(); }
};

}  // namespace pg_gpu::postgres
