#pragma once

#include <cstdint>
#include <vector>

#include "plan/type.h"

namespace pg_gpu::plan {

// Each function has PostgreSQL's meaning, NULLs included. Where PostgreSQL would raise an error,
// the fragment fails and the native plan runs.
enum class Function : std::uint8_t {
  column,     // The operator's input column number `index`.
  parameter,  // The run's parameter number `index`. Every constant is one.
  null,

  checked,  // The second argument; but where the first is true, the fragment fails.
  // An int64 that tells equal values apart where they print differently, as 1.0 and 1.00 do.
  representation,
  // The backend's call number `index`. Only the planner sees these: it turns each into an Evaluate.
  backend,

  // Both arguments are exact (integers and numerics mix freely), or of one kind.
  equal,
  not_equal,
  less,  // The four orderings of text follow `collation`.
  less_equal,
  greater,
  greater_equal,
  in_list,  // The first argument, then any number of parameters that it could be `equal` to.
  like,     // A text and a parameter, whose escape is the backslash and which does not end in one.

  logical_and,  // Any number of arguments; later ones cannot fail once the result is decided.
  logical_or,
  logical_not,
  is_null,
  choose,    // condition, result, condition, result, ..., otherwise. Results have this node's type.
  coalesce,  // Any number of arguments of this node's type.

  // Exact arguments mix freely, and the result must fit this node's type. Floats have this node's
  // type. `add` and `subtract` also take a date and an integer, and `subtract` two dates.
  add,
  subtract,
  multiply,
  divide,  // Not of numerics.
  modulo,  // Of integers.
  negate,
  absolute,

  // Between integers, and from boolean; between integers and numeric; between integers and floats;
  // between floats; between date and timestamp; from char(n) to text.
  cast,

  // `index` is a DateField. `date_part` takes a date or a timestamp, and gives int32;
  // `date_truncate` takes a timestamp. Neither knows of time zones.
  date_part,
  date_truncate,
};

enum class DateField : std::uint8_t {
  year,
  quarter,
  month,
  week,  // Only for `date_truncate`.
  day,
  day_of_week,  // Only for `date_part`. Sunday is 0.
  hour,         // This and the next only of timestamps.
  minute,
};

struct Expression {
  Function function = Function::column;
  Type type;
  std::uint32_t index = 0;
  Collation collation = bytewise;
  std::vector<Expression> arguments;

  bool operator==(const Expression&) const = default;
};

inline Expression column(std::uint32_t index, Type type) {
  return {Function::column, type, index, bytewise, {}};
}

inline Expression parameter(std::uint32_t index, Type type) {
  return {Function::parameter, type, index, bytewise, {}};
}

inline Expression call(Function function, Type type, std::vector<Expression> arguments) {
  return {function, type, 0, bytewise, std::move(arguments)};
}

inline Expression null(Type type) { return call(Function::null, type, {}); }

inline Expression predicate(Function function, std::vector<Expression> arguments) {
  return call(function, {Kind::boolean}, std::move(arguments));
}

inline Expression is_null(Expression value) {
  return predicate(Function::is_null, {std::move(value)});
}

inline Expression negation(Expression condition) {
  return predicate(Function::logical_not, {std::move(condition)});
}

// NULL, and not computed, unless the condition is true.
inline Expression only_if(Expression condition, const Expression& value) {
  return call(Function::choose, value.type, {std::move(condition), value, null(value.type)});
}

// IS NOT DISTINCT FROM.
inline Expression same(const Expression& left, const Expression& right) {
  return predicate(Function::coalesce,
                   {predicate(Function::equal, {left, right}),
                    predicate(Function::logical_and, {is_null(left), is_null(right)})});
}

// Expressions that are all the `same` just where no function could tell two values apart.
inline std::vector<Expression> identity_of(const Expression& value) {
  if (value.type.kind != Kind::numeric && !is_float(value.type.kind)) return {value};
  return {value, call(Function::representation, {Kind::int64}, {value})};
}

}  // namespace pg_gpu::plan
