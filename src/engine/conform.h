#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "engine/relation.h"

namespace pg_gpu::engine {

using OnChange = std::function<void(const Chunk&, const ColumnPointer& old, ColumnPointer fresh)>;

// A kernel is compiled for one form of each column, so the chunks take the most general one among
// them. They move into the relation; if it throws, it can be called again.
std::shared_ptr<const Relation> conformed(device::Queue& queue,
                                          const std::vector<plan::Type>& types,
                                          std::vector<Chunk>& chunks,
                                          const OnChange& on_change = {});

}  // namespace pg_gpu::engine
