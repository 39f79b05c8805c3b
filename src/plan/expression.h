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
  formula,  // The same, and its last argument is the Evaluate's formula.

  // Both arguments are exact (integers and numerics mix freely), or of one kind.
  equal,
  not_equal,
  less,  // The four orderings of text follow `collation`; any but bytewise only in a formula.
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
  // type. `add` and `subtract` also take a date and an integer, two intervals, or a timestamp and
  // an interval, and then optionally a zone; `subtract` also two dates or two timestamps.
  add,
  subtract,
  multiply,
  divide,  // Of numerics, only in a formula.
  modulo,  // Not of floats.
  negate,
  absolute,
  square_root,  // Of a float64; or, only in a formula, of a numeric, at that numeric's scale.
  // Only in the engine. A call that `has_floating_scale`, and two parameters with its least and its
  // greatest digits, and one with its least scale. With an `index` of 1, an error is NULL instead.
  measured,
  // `index` is a Rounding. A numeric may be followed by two parameters: how many digits it is to
  // have after the point, and how many it may have before.
  round,

  // Between integers, and from boolean; between integers and numeric; between integers and floats;
  // between floats; between date and timestamp; from timestamp to int64, its time of day; from
  // char(n) to text; and, only in a formula, from numeric to float64 and from a float to numeric.
  cast,

  // `index` is a DateField. `date_part` takes a date, a timestamp, an interval or a time of day,
  // and gives a numeric or a float64; `date_truncate` takes a timestamp, and optionally a zone.
  date_part,
  date_truncate,
  date_bin,  // A timestamp, the stride and the origin.
  // A timestamp and a zone. A zone is a text of ZoneChanges, most often a parameter.
  local_time,
  universal_time,

  // Functions of texts come last, which cost/fragment_work.cpp relies on.
  length,    // In characters.
  position,  // Of the second argument in the first.
  starts_with,
  // These only in a formula.
  substring,
  left,
  right,
  trim,  // A text and a set of characters. `index` is the Ends to take them from.
  split_part,
  // A text and a parameter with an automaton, as in kernels/characters.h; or with nothing in it, if
  // the pattern has none.
  matches,
  // A text and two such automata. It is cut at the first or the last place where they accept its
  // head and its tail, and `index` is the one of the Ends to keep.
  cut_first,
  cut_last,
  // These make new texts.
  concatenate,  // Of any number of texts. With an `index` of 1, it passes over NULLs.
  change_case,  // A text and a parameter with a CharacterMap, or likewise with nothing in it.
  replace,
  pad,     // A text, a length and a filling. `index` is the Ends to fill, of which there is one.
  digits,  // Of an integer.
};

// The comparison that holds with the arguments exchanged.
constexpr Function mirrored(Function relation) {
  switch (relation) {
    case Function::less: return Function::greater;
    case Function::less_equal: return Function::greater_equal;
    case Function::greater: return Function::less;
    case Function::greater_equal: return Function::less_equal;
    default: return relation;
  }
}

constexpr bool is_ordering(Function function) { return mirrored(function) != function; }

enum class Ends : std::uint8_t { start, end, both };

enum class Rounding : std::uint8_t { nearest, towards_zero, down, up };

enum class DateField : std::uint8_t {
  year,
  quarter,
  month,
  week,
  day,
  hour,  // From here to `second`, not of dates.
  minute,
  second,
  epoch,  // From here on, only for `date_part`.
  day_of_week,
  iso_day_of_week,
  day_of_year,
  iso_year,
};

constexpr bool is_time_of_day(DateField field) {
  return field >= DateField::hour && field <= DateField::second;
}

struct Expression {
  Function function = Function::column;
  Type type;
  std::uint32_t index = 0;
  Collation collation = bytewise;
  std::vector<Expression> arguments;

  bool operator==(const Expression&) const = default;
};

// Whether the call gives a numeric whose scale depends on its operands' values.
inline bool has_floating_scale(const Expression& call) {
  return call.type.kind == Kind::numeric &&
         (call.function == Function::divide || call.function == Function::square_root ||
          (call.function == Function::cast && is_float(call.arguments[0].type.kind)));
}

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
  if (!has_representations(value.type.kind) && !is_float(value.type.kind)) return {value};
  return {value, call(Function::representation, {Kind::int64}, {value})};
}

}  // namespace pg_gpu::plan
