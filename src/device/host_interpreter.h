#pragma once

#include <functional>

#include "kernels/bytecode.h"

namespace pg_gpu::device {

// The tiles that a launch's threads share out.
struct TileShares {
  kernel::u64* next_tile;
  kernel::u32 size;
};

// Interprets shares on this thread until none is left, or until `goes_on` says no before one. With
// `reverses`, each vector has its rows backwards, for tests.
void interpret_on_host(const kernel::Launch& launch, const kernel::Bytecode& bytecode,
                       TileShares shares, bool reverses, const std::function<bool()>& goes_on);

}  // namespace pg_gpu::device
