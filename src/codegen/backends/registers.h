#pragma once

#include <cstdint>
#include <vector>

namespace pg_gpu::codegen {

// From the instruction that first writes a value to the last that needs it.
struct LiveRange {
  std::uint32_t first = 0;
  std::uint32_t last = 0;
  bool is_wide = false;
  bool suits_accumulator = false;  // Only vector instructions write and read it.
};

struct Allocation {
  std::vector<std::uint32_t> registers;  // For each value; a wide one has the next too.
  std::uint32_t count = 1;
};

// By linear scan, over ranges in the order of their starts. A value gets the lowest register that
// is free, since a GPU keeps only the first ones in shared memory.
Allocation allocate_registers(const std::vector<LiveRange>& ranges);

}  // namespace pg_gpu::codegen
