#pragma once

// What a background worker does for one request.

#include <cstdint>
#include <span>

#include "postgres/cache/directory/segment_plan.h"
#include "postgres/cache/scan/table.h"
#include "protocol/role.h"

namespace pg_gpu::postgres {

struct LoadRequest {
  protocol::TableKey table;
  Loading reason = Loading::background;
  ColumnChoice columns;
  protocol::Role role = protocol::no_role;
  double budget_ms = 0;      // Of a core's time.
  bool is_thorough = false;  // For upkeep: it patches segments with few dirty pages too.
};

struct LoadReport {
  enum class Outcome : std::uint8_t { failed, unfinished, loaded };
  Outcome outcome = Outcome::failed;
  double spent_ms = 0;
  double needed_ms = 0;     // If it has passed its budget: about what it would have taken.
  std::uint64_t pages = 0;  // That it has cached.
};

// In a worker that is connected to the table's database. Upkeep passes what the engine holds of it.
// Raises errors.
LoadReport run_loader(LoadRequest request, const volatile bool& is_told_to_leave,
                      std::span<const protocol::CachedColumn> held = {});

}  // namespace pg_gpu::postgres
