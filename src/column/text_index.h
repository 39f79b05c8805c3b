#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "column/column.h"

namespace pg_gpu::column {

// Numbers distinct texts in the order of their first coming.
class TextIndex {
 public:
  // The text's number. A new text is appended to `pool`, which must always be the same.
  std::uint32_t add(std::string_view text, TextPool& pool);

  // Where each text lies in the pool, by its number.
  const std::vector<std::uint64_t>& offsets() const { return offsets_; }

  std::size_t bytes() const {
    return slots_.size() * sizeof(Slot) + offsets_.size() * sizeof(std::uint64_t);
  }

 private:
  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t number = vacant;
  };
  static constexpr std::uint32_t vacant = UINT32_MAX;

  void grow();

  std::vector<Slot> slots_;  // Linear probing: a power of two of them, at most half in use.
  std::vector<std::uint64_t> offsets_;
};

}  // namespace pg_gpu::column
