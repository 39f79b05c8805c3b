#pragma once

// Keys of any number of columns become as few words as their bounds allow. The words are equal when
// the keys are, and sort as they do; so tables and sorts only ever see integers.

#include <vector>

#include "codegen/ir/block.h"

namespace pg_gpu::codegen {

// Numbers the values of an integer from 0, with NULL at one end if there can be one.
struct Ordinals {
  Bounds bounds;
  bool nullable = false;
  bool descending = false;
  bool nulls_first = true;

  UInt128 size() const { return bounds.size() + (nullable ? 1 : 0); }

  Term of(Block& block, const Term& term, const Flag& null) const;
  Term term_at(Block& block, const Term& ordinal) const;
  Flag null_at(Block& block, const Term& ordinal) const;
};

// Writes ordinals as the digits of numbers with a mixed radix.
class KeyPacking {
 public:
  static constexpr int word_bits = 62;

  KeyPacking() = default;
  // Of ordinals with these many values each.
  explicit KeyPacking(const std::vector<UInt128>& sizes);

  // How many values each word can take. There is always at least one word.
  const std::vector<std::uint64_t>& word_sizes() const { return word_sizes_; }

  std::vector<Term> pack(Block& block, const std::vector<Term>& ordinals) const;
  Term unpack(Block& block, const std::vector<Term>& words, std::size_t ordinal) const;

 private:
  // An ordinal, or as many of its bits as fit a word.
  struct Digit {
    std::size_t ordinal;
    int shift;
    bool topmost;
    std::uint64_t size;
    std::size_t word;
  };

  std::vector<Digit> digits_;  // Most significant first.
  std::vector<std::uint64_t> word_sizes_{1};
};

}  // namespace pg_gpu::codegen
