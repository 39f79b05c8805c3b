#pragma once

// PostgreSQL's on-disk form of a numeric, after the varlena header. Its definition is private to
// numeric.c, but pg_upgrade keeps it from changing: a header of one or two 16-bit words (sign,
// display scale, weight), then groups of four decimal digits, of which the first counts
// 10000^weight. Zero groups at either end are left out.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "plan/value.h"

namespace pg_gpu::postgres {

// Nothing for more than plan::max_numeric_digits. `bytes` may be
// unaligned.
std::optional<plan::Decimal> read_numeric(std::string_view bytes);

// The same bytes as PostgreSQL would store.
class StoredNumeric {
 public:
  explicit StoredNumeric(plan::Decimal value);

  std::string_view bytes() const;

 private:
  void prepend(int word);

  // Filled from the back: two words of header, and the groups of 128 bits.
  std::array<std::uint16_t, 13> words_{};
  std::size_t begin_ = words_.size();
  std::size_t end_ = words_.size();
};

}  // namespace pg_gpu::postgres
