#pragma once

// What a shape's constants mean to the planner, found without planning.

#include <cstdint>
#include <optional>

#include "postgres/planner/shape.h"

namespace pg_gpu::postgres {

// A hash of about how large the query's tables are, and of about how many of their rows each test
// with a constant lets through. Where that is not known, it has the constant itself.
// Nothing if the query hides rows, or an estimate fails.
std::optional<std::uint64_t> rough_selectivities(const Shape& shape);

}  // namespace pg_gpu::postgres
