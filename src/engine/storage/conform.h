#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "engine/storage/relation.h"

namespace pg_gpu::engine {

using OnChange = std::function<void(const Chunk&, const ColumnPointer& old, ColumnPointer fresh)>;

// A kernel is compiled for one form of each column, so the chunks take the most general one among
// them. They move into the relation; if it throws, it can be called again. `least` is empty, or has
// for each column's values the width, and the NULLs, to allow for in any case.
std::shared_ptr<const Relation> conformed(device::Queue& queue,
                                          const std::vector<plan::Type>& types,
                                          std::vector<Chunk>& chunks,
                                          const OnChange& on_change = {},
                                          std::span<const codegen::PartLayout> least = {});

}  // namespace pg_gpu::engine
