#include "codegen/backends/registers.h"

#include <algorithm>

#include "kernels/bytecode.h"

namespace pg_gpu::codegen {

Allocation allocate_registers(const std::vector<LiveRange>& ranges) {
  Allocation allocation;
  // An instruction reads a lane's operands before it writes the result, so they may share.
  std::vector<std::uint32_t> busy_until;
  for (const LiveRange& range : ranges) {
    if (range.suits_accumulator && range.last <= range.first + 1) {
      allocation.registers.push_back(kernel::accumulator);
      continue;
    }
    const std::uint32_t size = range.is_wide ? 2 : 1;
    busy_until.resize(allocation.count + size);
    std::uint32_t chosen = kernel::accumulator + 1;
    while (std::max(busy_until[chosen], busy_until[chosen + size - 1]) > range.first) ++chosen;
    std::fill_n(busy_until.begin() + chosen, size, range.last);
    allocation.registers.push_back(chosen);
    allocation.count = std::max(allocation.count, chosen + size);
  }
  return allocation;
}

}  // namespace pg_gpu::codegen
