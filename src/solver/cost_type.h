#pragma once

#include "kernels/combination.h"
#include "solver/problem.h"

namespace pg_gpu::solver {

// Calls `use` with a zero of the type.
template <typename Use>
auto with_cost_type(CostType type, const Use& use) {
  switch (type) {
    case CostType::u32: return use(kernel::u32{});
    case CostType::u64: return use(kernel::u64{});
    case CostType::u128: return use(kernel::u128{});
    default: return use(kernel::f64{});
  }
}

inline std::size_t bytes_of(CostType type) {
  return with_cost_type(type, [](auto zero) { return sizeof zero; });
}

}  // namespace pg_gpu::solver
