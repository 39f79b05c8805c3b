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

// Two expressions that could be the arguments of `equal`, each over its own side's columns.
struct JoinKey {
  Expression left;
  Expression right;
};

enum class JoinKind : std::uint8_t {
  inner,
  left,
  semi,  // Each left row that has a match, once, with any one of its matches.
  anti,  // Each left row that has none, with NULLs.
};

constexpr bool keeps_unmatched(JoinKind kind) {
  return kind == JoinKind::left || kind == JoinKind::anti;
}

// Yields the left columns, then the right ones. Two rows match if their keys are equal and they
// meet `conditions`, which see both; with no keys, every pair is tried. The engine chooses which
// side to build a table of.
struct Join {
  OperatorId left = 0;
  OperatorId right = 0;
  std::vector<JoinKey> keys;
  std::vector<Expression> conditions;
  JoinKind kind = JoinKind::inner;
};

enum class AggregateFunction : std::uint8_t {
  count,    // Of rows, if there is no argument.
  sum,      // The result is int64, numeric, or the argument's kind of float.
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
};

// Yields the keys, then the calls. With no keys it yields exactly one row.
struct Aggregate {
  OperatorId child = 0;
  std::vector<Expression> keys;
  std::vector<AggregateCall> calls;
};

struct SortKey {
  Expression value;
  bool descending = false;
  bool nulls_first = false;
  Collation collation = bytewise;
};

// Only Project and Limit keep the order of their input.
struct Sort {
  OperatorId child = 0;
  std::vector<SortKey> keys;
};

// `offset` and `count` are numbers of int64 parameters; NULL means none, as in SQL. Directly over a
// Sort, or over Projects of one, the two run as a top-N.
struct Limit {
  OperatorId child = 0;
  std::optional<std::uint32_t> offset;
  std::optional<std::uint32_t> count;
};

struct Operator {
  std::variant<Scan, Filter, Project, Join, Aggregate, Sort, Limit> step;
  double estimated_rows = 0;  // A hint for sizes and build sides; never needed to be right.
};

// A tree of operators, children before parents; the last one yields the result.
struct Fragment {
  std::vector<Operator> operators;
};

}  // namespace pg_gpu::plan
