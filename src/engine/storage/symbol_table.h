#pragma once

// FSST (Boncz, Neumann and Leis, 2020). A table has up to 255 frequent strings, and a compressed
// text is a byte for each of those that it is made of. Any other byte follows an escape code. So
// each text can be decompressed by itself, as kernels/row_steps/decompression.h does.

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "column/column.h"

namespace pg_gpu::engine {

class SymbolTable {
 public:
  using Symbols = std::array<std::uint64_t, 256>;

  // Learns from a sample of the column's texts.
  SymbolTable(const column::Column& column, std::uint32_t rows);

  // By their codes.
  const Symbols& symbols() const { return symbols_; }
  // The column with each row's text compressed.
  column::Column compressed(const column::Column& column, std::uint32_t rows) const;

 private:
  struct Match {
    std::uint8_t code;
    std::uint32_t length;
  };

  void improve(std::span<const std::string_view> sample);
  // The longest symbol that the text begins with, or else the escape code.
  Match match(std::string_view text) const;

  Symbols symbols_{};  // By their first bytes, and then the longer ones first.
  std::array<std::uint8_t, 257> first_code_{};  // By the first byte.
};

struct CompressedTexts {
  column::Column column;
  std::shared_ptr<const SymbolTable> symbols;
  std::uint32_t longest_text;  // Of the originals.
};

inline constexpr std::uint64_t least_bytes_to_compress = 256 << 10;

// Nothing unless the column has plain texts, and that saves a quarter of their pool.
std::optional<CompressedTexts> compress(const column::Column& column, std::uint32_t rows);

}  // namespace pg_gpu::engine
