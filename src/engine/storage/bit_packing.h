#pragma once

// A GPU's cache holds a column's codes in as many bits as its chunk needs, as in
// kernels/packed_codes.h.

#include <vector>

#include "codegen/ir/layout.h"
#include "device/device.h"

namespace pg_gpu::engine {

// The layout for codes of that range and width. It is packed if that saves at least a quarter.
codegen::PartLayout stored_part(const device::Queue& queue, device::Lifetime lifetime,
                                const column::Range& range, std::uint8_t width);

// With room for whole tiles.
std::uint64_t bytes_of(const codegen::PartLayout& part, std::uint64_t rows);

std::vector<std::uint64_t> pack_bits(const column::Packed& codes, std::uint32_t rows, int bits);
column::Packed unpack_bits(std::span<const std::uint64_t> words, std::uint32_t rows,
                           const codegen::PartLayout& part);

}  // namespace pg_gpu::engine
