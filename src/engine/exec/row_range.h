#pragma once

#include <cstdint>

#include "engine/exec/context.h"

namespace pg_gpu::engine {

// The rows that a Limit lets through.
struct RowRange {
  std::uint64_t first;
  std::uint64_t end;
};
RowRange range_of(const Context& context, const plan::Limit& limit);

}  // namespace pg_gpu::engine
