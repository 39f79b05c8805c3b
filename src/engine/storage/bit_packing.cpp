#include "engine/storage/bit_packing.h"

#include <cstring>

#include "codegen/ir/term.h"
#include "engine/storage/relation.h"
#include "kernels/packed_codes.h"

namespace pg_gpu::engine {

codegen::PartLayout stored_part(const device::Queue& queue, device::Lifetime lifetime,
                                const column::Range& range, std::uint8_t width) {
  if (lifetime == device::Lifetime::work || !queue.favours_packed_bits() ||
      width > sizeof(std::uint64_t)) {
    return {range, width};
  }
  const int bits = codegen::bit_length(codegen::Bounds{range.min, range.max}.size());
  return {range, width, static_cast<std::uint8_t>(bits <= 6 * width ? bits : 0)};
}

std::uint64_t bytes_of(const codegen::PartLayout& part, std::uint64_t rows) {
  return whole_tiles(rows) / 8 * part.bits();
}

std::vector<std::uint64_t> pack_bits(const column::Packed& codes, std::uint32_t rows, int bits) {
  std::vector<std::uint64_t> words(std::uint64_t{rows} * bits / 64 + 1);
  kernel::with_code_type(codes.width, [&](auto code) {
    std::uint64_t* next = words.data();
    std::uint64_t word = 0;
    int filled = 0;
    for (std::size_t row = 0; row < rows; ++row) {
      std::memcpy(&code, &codes.codes[row * sizeof code], sizeof code);
      word |= std::uint64_t{code} << filled;
      filled += bits;
      if (filled < 64) continue;
      *next++ = word;
      filled -= 64;
      word = std::uint64_t{code} >> (bits - filled);
    }
    *next = word;
  });
  words.resize((std::uint64_t{rows} * bits + 63) / 64);
  return words;
}

column::Packed unpack_bits(std::span<const std::uint64_t> words, std::uint32_t rows,
                           const codegen::PartLayout& part) {
  column::Packed packed{part.range, part.width,
                        std::vector<std::byte>(std::size_t{rows} * part.width)};
  if (part.width == 0) return packed;
  kernel::CodeCopy{0, words.data(), packed.codes.data(), 0,
                   0, rows,         part.bits(),         static_cast<std::uint8_t>(8 * part.width)}(
      0, 1);
  return packed;
}

}  // namespace pg_gpu::engine
