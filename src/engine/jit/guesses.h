#pragma once

// Stand-ins for what a guessing run cannot find out; see Context.

#include "engine/storage/relation.h"
#include "plan/value.h"

namespace pg_gpu::engine {

plan::Value likely_value(const codegen::ColumnLayout& layout);
// With nothing in it. A text has a dictionary.
ColumnPointer likely_column(device::Queue& queue, plan::Type type, std::uint32_t rows);

}  // namespace pg_gpu::engine
