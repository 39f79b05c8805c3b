#pragma once

// A patch brings a cached segment up to date by reading only its dirty pages.

#include <cstdint>
#include <span>

#include "postgres/cache/scan/heap_view.h"
#include "postgres/cache/scan/run_input.h"
#include "postgres/engine_client/connection.h"

namespace pg_gpu::postgres {

struct PatchedTable {
  std::uint64_t pages = 0;
  // Only `load_table` can do the rest: load a segment whole, or recode the others to match one.
  bool needs_load = false;
  bool is_unfinished = false;
};

// Patches those segments of a cacheable table that are due, or with `is_thorough` all that have a
// dirty page. They keep only the input's columns. The view is a BackgroundView, and `held` is what
// the engine has lately listed.
PatchedTable patch_table(Connection& connection, const RunInput& input, HeapView& view,
                         std::span<const protocol::CachedColumn> held, bool is_thorough);

}  // namespace pg_gpu::postgres
