#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "plan/expression.h"

namespace pg_gpu::plan {

// An operator's place in Fragment::operators.
using OperatorId = std::uint32_t;

// Yields all columns of one of the run's inputs: a table, or the rows of a native plan. Several
// scans may read one input. A column that nothing above uses costs nothing.
struct Scan {
  std::uint32_t input = 0;
};

// Keeps the rows for which all conditions are true. A row that one drops cannot fail a later one.
struct Filter {
  OperatorId child = 0;
  std::vector<Expression> conditions;
};

struct Project {
  OperatorId child = 0;
  std::vector<Expression> columns;
};

struct SortKey {
  Expression value;
  bool descending = false;
  bool nulls_first = false;
  Collation collation = bytewise;

  bool operator==(const SortKey&) const = default;
};

// Only Project, Evaluate, Window, Limit and an `any` join keep the order of their input.
struct Sort {
  OperatorId child = 0;
  std::vector<SortKey> keys;
  // A hint: among rows that are equal in the first `group_keys`, only so many will be looked at,
  // and those that tie with the last of them.
  std::uint64_t wanted_of_group = UINT64_MAX;
  std::uint32_t group_keys = 0;
};

// Two expressions that could be the arguments of `equal`, each over its own side's columns.
struct JoinKey {
  Expression left;
  Expression right;
  bool nulls_match = false;
};

enum class JoinKind : std::uint8_t {
  inner,
  left,
  semi,  // Each left row that has a match, once, with any one of its matches.
  anti,  // Each left row that has none, with NULLs.
  any,   // Each left row once and in its order, with any one of its matches or with NULLs.
};

constexpr bool keeps_unmatched(JoinKind kind) {
  return kind != JoinKind::inner && kind != JoinKind::semi;
}

// For a join whose conditions bound one value of one side. Each row of the other side wants only
// its `rows` matches with the greatest or the least of those values.
struct Nearest {
  bool sorts_left = false;
  bool greatest = false;
  std::uint64_t rows = 1;
};

// Yields the left columns, then the right ones. Two rows match if their keys are equal and they
// meet `conditions`, which see both. The engine chooses which side to build a table of. With no
// keys, it sorts that side if a condition is an inequality, makes a table for each arm of an OR of
// equalities, and else tries every pair.
struct Join {
  OperatorId left = 0;
  OperatorId right = 0;
  std::vector<JoinKey> keys;
  std::vector<Expression> conditions;
  JoinKind kind = JoinKind::inner;

  // A hint that few of all pairs match. Only then do the tables for an OR pay for writing them out.
  bool is_selective = false;

  // The rest are hints that only the first rows in some order are wanted, so that pairs which
  // enough others come before may be left out. Ties are kept.

  std::optional<Nearest> nearest = {};
  // For a side, which their `child` names as 0 or 1: the rows that are wanted of each key. Over
  // both's columns.
  std::vector<Sort> leaders = {};
};

enum class AggregateFunction : std::uint8_t {
  count,    // Of rows, if there is no argument.
  sum,      // The result is int64, numeric, an interval, or the argument's kind of float.
  average,  // Of floats, as float64. The backend divides exact sums itself.
  min,
  max,
  any_value,  // Of a column that the keys determine.
};

struct AggregateCall {
  AggregateFunction function = AggregateFunction::count;
  Type type;
  std::optional<Expression> argument;
  std::optional<Expression> filter;
  Collation collation = bytewise;
  bool distinct = false;  // Not in a Window.
  // Further values that tell arguments apart, NULLs too.
  std::vector<Expression> distinct_with = {};

  bool operator==(const AggregateCall&) const = default;
};

// Whether its results for parts of a group give that of the whole.
inline bool can_merge(const AggregateCall& call) {
  return !call.distinct && call.function != AggregateFunction::average;
}

// The call that does so. For no parts it is NULL, even if it merges counts.
inline AggregateCall merging(const AggregateCall& call, Expression parts) {
  return {call.function == AggregateFunction::count ? AggregateFunction::sum : call.function,
          call.type, std::move(parts), std::nullopt, call.collation};
}

// Yields the keys, then the calls. With no keys it yields exactly one row.
struct Aggregate {
  OperatorId child = 0;
  std::vector<Expression> keys;
  std::vector<AggregateCall> calls;
};

// `offset` and `count` are numbers of int64 parameters; NULL means none, as in SQL. Directly over a
// Sort, or over Projects of one, the two run as a top-N.
struct Limit {
  OperatorId child = 0;
  std::optional<std::uint32_t> offset;
  std::optional<std::uint32_t> count;
};

// The rows of all children, whose columns have the same types.
struct Append {
  std::vector<OperatorId> children;
};

// Between two of pgvector's vectors.
enum class Metric : std::uint8_t { euclidean, inner_product, cosine };

// For a call that is a distance between one of its arguments and a parameter: only the first rows
// in its order are wanted, and those that tie with the last of them.
struct Neighbours {
  Metric metric = Metric::euclidean;
  bool greatest_first = false;
  bool nulls_first = false;
  std::uint32_t argument = 0;
  std::uint32_t target = 0;             // The parameter's number.
  std::optional<std::uint32_t> offset;  // These two as in a Limit.
  std::optional<std::uint32_t> count;
  std::uint32_t estimated_dimensions = 0;
};

// Has the backend compute its call number `call`, once for each distinct row of arguments. Yields
// the child's columns, the value, and a boolean that is true where computing it raised an error.
struct Evaluate {
  OperatorId child = 0;
  std::uint32_t call = 0;
  std::vector<Expression> arguments;
  Type type;
  // The same value, by functions that a device has only for some ranges of their arguments. The
  // engine takes it instead where the ranges allow. Functions of texts may also be in doubt in some
  // rows, which then go to the backend after all.
  std::optional<Expression> formula;
  // The value is the only argument's rank among all rows, so the backend must see those at once.
  bool ranks = false;
  // The backend may also be shown values that none of the child's rows has, such as the rest of a
  // dictionary.
  bool is_speculative = false;
  // The other rows may then be left out, and the order is lost. Only directly beneath their Sort.
  std::optional<Neighbours> neighbours = {};
};

// Has the backend compute the set of its call number `call`, once for each distinct row of
// arguments. Yields a row for each member: the child's columns, then the member's, of which the
// last counts from 1 in each set. An error in any fails the fragment.
struct Expand {
  OperatorId child = 0;
  std::uint32_t call = 0;
  std::vector<Expression> arguments;
  std::vector<Type> types;
};

enum class WindowFunction : std::uint8_t {
  row_number,
  rank,
  dense_rank,
  percent_rank,
  cume_dist,
  ntile,
  lag,  // This and the next: a value, and optionally a distance and a default.
  lead,
  first_value,
  last_value,
  nth_value,
  aggregate,
  // Of a value and a fraction, over a whole partition that is in the value's order, NULLs last.
  percentile_disc,
  percentile_cont,
  percentile_below,  // The two values between which percentile_cont lies.
  percentile_above,
  // The backend's call number `call`. It gets all rows in their order, each with its arguments, the
  // start and end of its frame, and whether an answer is wanted for it.
  assemble,
};

struct WindowCall {
  WindowFunction function = WindowFunction::row_number;
  Type type;
  std::vector<Expression> arguments;
  AggregateCall aggregate;
  std::uint32_t call = 0;

  bool operator==(const WindowCall&) const = default;
};

enum class FrameEdge : std::uint8_t {
  partition,
  peers,
  rows,   // `offset` rows after the current one; with no offset, at that row.
  value,  // Where Frame::ordering reaches `offset`, which here is a value, not a distance.
};

struct FrameBound {
  FrameEdge edge = FrameEdge::partition;
  std::optional<Expression> offset;
};

enum class Exclusion : std::uint8_t { nothing, own_row, peers, other_peers };

struct Frame {
  FrameBound start;
  FrameBound end;
  std::optional<SortKey> ordering;           // No text.
  Exclusion exclusion = Exclusion::nothing;  // Not for a call that assembles.
};

// Yields the child's columns, then the calls. In the child's order, rows with the same `partition`
// lie together, and among them those with the same `peers`.
struct Window {
  OperatorId child = 0;
  std::vector<Expression> partition;
  std::vector<Expression> peers;
  Frame frame;
  std::vector<WindowCall> calls;
};

// Yields the rows of `anchor`, which are its first level, and then those that `step` makes of each
// level, until one is empty. Both have the same columns. After those comes an int64 that grows from
// level to level, and within a level in its child's order.
struct Recursion {
  OperatorId anchor = 0;
  OperatorId step = 0;
  bool distinct = false;              // Leaves out each row that equals an earlier one, as UNION.
  bool is_ordered = false;            // Else `distinct` may change the order within a level.
  std::uint64_t wanted = UINT64_MAX;  // It may stop after the level that gives it so many rows.
};

// The latest level of the nearest Recursion whose `step` it lies beneath: that many columns, and
// then an int64 that grows in the level's order. Only that step may read what depends on it.
struct WorkTable {
  std::uint32_t columns = 0;
  std::uint32_t recursion = 0;  // Any number that tells those of different Recursions apart.
};

struct Operator {
  std::variant<Scan, Filter, Project, Join, Aggregate, Sort, Limit, Append, Evaluate, Window,
               Expand, Recursion, WorkTable>
      step;
  double estimated_rows = 0;  // A hint for sizes and build sides; never needed to be right.
};

// A parameter that the engine computes: the only column of an operator's only row, or else NULL.
struct ComputedParameter {
  std::uint32_t parameter = 0;
  OperatorId source = 0;
};

// Children come before their parents, and may have several, which all see the same rows. The last
// operator yields the result.
struct Fragment {
  std::vector<Operator> operators;
  std::vector<ComputedParameter> computed;  // Each may use the ones before it.
  // Some filters are security conditions, so no operator of the backend's may see a whole
  // dictionary.
  bool hides_rows = false;
};

}  // namespace pg_gpu::plan
