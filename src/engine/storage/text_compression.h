#pragma once

// Plain texts that do not repeat enough to be shared are compressed, once the cache has lacked
// room. Until then they stay as they are, since kernels read them faster so. Each segment has a
// symbol table of its own, and is replaced by itself while queries and patches go on.

#include "engine/storage/column_cache.h"

namespace pg_gpu::engine {

// Compresses the columns that are due, or only one table's.
void compress_texts(ColumnCache& cache, device::Queue& queue,
                    const ColumnCache::Table* only = nullptr);

}  // namespace pg_gpu::engine
