#pragma once

#include "codegen/ir/scope.h"

namespace pg_gpu::codegen {

// Whatever it is where either is NULL.
Flag compare_values(Block& block, const Value& left, plan::Function relation, const Value& right);

Value lower_comparison(Scope& scope, const plan::Expression& comparison);
Value lower_in_list(Scope& scope, const plan::Expression& in_list);

struct ColumnBounds {
  std::uint32_t column;
  Bounds bounds;
};

// If the condition compares one of these columns with a constant, bounds outside which the column's
// stored integers do not pass it.
std::optional<ColumnBounds> passing_bounds(const Environment& environment,
                                           const plan::Expression& condition,
                                           const std::vector<ColumnLayout>& columns);

}  // namespace pg_gpu::codegen
