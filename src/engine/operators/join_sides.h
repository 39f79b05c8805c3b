#pragma once

// A join's conditions see the columns of both sides, and its keys only those of one.

#include <cstddef>
#include <optional>

#include "plan/traversal.h"

namespace pg_gpu::engine {

inline plan::Expression shifted(plan::Expression expression, std::size_t columns) {
  plan::for_each_column(expression, [&](plan::Expression& column) { column.index += columns; });
  return expression;
}

// The expression over a side's own columns, if it uses some of them and no others.
inline std::optional<plan::Expression> over_side(plan::Expression expression, std::size_t first,
                                                 std::size_t columns) {
  bool any = false;
  bool all = true;
  plan::for_each_column(expression, [&](plan::Expression& column) {
    column.index -= first;
    any = true;
    all = all && column.index < columns;
  });
  return any && all ? std::optional(expression) : std::nullopt;
}

}  // namespace pg_gpu::engine
