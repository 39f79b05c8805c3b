#pragma once

// What the planner leaves in a fragment's top node for the executor.

#include <cstdint>
#include <span>

#include "plan/fragment.h"
#include "postgres/common/postgres.h"
#include "postgres/plan_nodes/estimate.h"
#include "postgres/types/automaton.h"

extern "C" {
#include "nodes/params.h"
#include "nodes/plannodes.h"
}

namespace pg_gpu::postgres {

struct PlannedInput {
  Oid table = InvalidOid;  // Invalid for the rows of a feed.
  int feed_node = 0;       // The feed's plan_node_id.
  double pages = 0;        // Estimated, of the table.
  double rows = 0;
  std::uint64_t wanted = UINT64_MAX;  // A feed may stop after so many rows.
};

// From here on, each of FragmentPlan::derivations has two numbers: its value's and its marks'.
inline constexpr AttrNumber first_derived_attribute = 2048;

struct PlannedColumn {
  std::uint32_t input = 0;
  AttrNumber attribute = 0;  // Of the table, or of the feed's rows.
  plan::Type type;
};

enum class ParameterUse : std::uint8_t {
  value,
  blank_padded_text,
  like_pattern,
  row_count,
  frame_offset,
  named_zone,
  session_zone,
  computed,  // By the engine.
  // These become a kernel::CharacterMap.
  lower_case,
  upper_case,
  regex,
  regex_ignoring_case,
  like_ignoring_case,
};

inline PatternSyntax syntax_of(ParameterUse pattern) {
  if (pattern == ParameterUse::like_ignoring_case) return PatternSyntax::like_ignoring_case;
  return pattern == ParameterUse::regex ? PatternSyntax::regex : PatternSyntax::regex_ignoring_case;
}

struct PlannedParameter {
  plan::Type type;
  ParameterUse use = ParameterUse::value;
  Oid collation = InvalidOid;  // Of a kernel::CharacterMap.

  bool is_used_like(const PlannedParameter& other) const {
    return use == other.use && collation == other.collation;
  }
};

// A node of the device plan that EXPLAIN shows as an operator.
struct ShownNode {
  int plan_node = 0;
  plan::OperatorId yields = 0;  // The last of the operators that it became.
  std::uint32_t input = 0;      // Of a scan or a feed.
  Index relation = 0;           // Of a scan, in the range table of the statement that runs.
  bool is_fed = false;
};

// What the engine may ask the backend for, by its number.
struct BackendCall {
  enum class Kind : std::uint8_t {
    expression,
    aggregate,
    set,
    rank,       // Of each value among the others.
    time_zone,  // Of each name.
  };
  Kind kind = Kind::expression;
  bool is_speculative = false;  // As in plan::Evaluate.
  Oid less_than = InvalidOid;   // These two are a rank's.
  Oid collation = InvalidOid;

  bool operator==(const BackendCall&) const = default;
};

// A view: all of it lies in the plan's memory.
struct FragmentPlan {
  std::span<const char> encoded;  // The plan::Fragment.
  std::span<const PlannedInput> inputs;
  std::span<const PlannedColumn> columns;  // In each input's order.
  std::span<const PlannedParameter> parameters;
  List* parameter_values = NIL;    // An expression for each.
  std::span<const Oid> functions;  // That the device stands in for, and the user must be allowed.

  std::span<const BackendCall> backend_calls;
  List* call_expressions = NIL;  // For each, an expression, Aggref or sets of OUTER_VARs, or null.

  List* result_columns = NIL;  // A target list that describes the device's result.
  List* finish = NIL;          // The node's scan tuple, from OUTER_VARs of that result.

  List* derivations = NIL;  // Strings, as in cache/scan/derivation.h.
  // Derived columns that it would use if they were cached. It computes their values itself.
  std::span<const PlannedColumn> awaited;
  List* pruning = NIL;               // The tests of plan_nodes/pruning.h.
  std::span<const ShownNode> shown;  // The top one last.
  Estimate estimate;
  // If the fragment is the whole statement: the plan that it was made from. Otherwise that is the
  // node's own subtree.
  PlannedStmt* device_plan = nullptr;

  bool is_whole() const { return device_plan != nullptr; }
};

// To and from CustomScan::custom_private.
List* pack(const FragmentPlan& fragment);
FragmentPlan unpack_fragment(const List* packed);

}  // namespace pg_gpu::postgres
