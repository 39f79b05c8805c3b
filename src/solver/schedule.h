#pragma once

// The steps that solve a problem, and where each table lies. It follows from the scopes alone, so
// the backend can refuse a problem before it has filled any table.

#include <cstdint>
#include <optional>
#include <vector>

#include "solver/problem.h"

namespace pg_gpu::solver {

using TableId = std::uint32_t;

enum class Home : std::uint8_t {
  engine,  // Only the engine's own thread reads it.
  device,
  host,  // It goes to the device and back in chunks.
};

struct PlannedTable {
  Scope scope;
  double entries = 1;
  Home home = Home::engine;
};

// Its output is the table after the functions and the earlier steps' outputs.
struct Step {
  std::vector<TableId> inputs;         // At most kernel::Combination::most_inputs.
  std::optional<Variable> eliminated;  // The first of each input.
  bool is_small = false;               // The engine's own thread does it.
  std::uint32_t level = 0;             // Its inputs come from lower ones.
};

struct MemoryLimits {
  std::uint64_t device = 0;
  std::uint64_t host = 0;
};

struct Schedule {
  // The functions' costs are not read.
  Schedule(const Problem& problem, MemoryLimits limits);

  TableId output_of(std::size_t step) const { return tables.size() - steps.size() + step; }

  std::vector<PlannedTable> tables;
  std::vector<Step> steps;  // The last yields Solution::least.

  double largest_entries = 0;
  double bytes = 0;  // Of all tables.
  bool fits = false;
  std::uint64_t chunk_bytes = 0;  // On the device, for each of two chunks; 0 if none is needed.
};

}  // namespace pg_gpu::solver
