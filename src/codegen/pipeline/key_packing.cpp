#include "codegen/pipeline/key_packing.h"

#include <cassert>

#include "codegen/ir/integers.h"

namespace pg_gpu::codegen {
namespace {

constexpr UInt128 full_word = UInt128{1} << KeyPacking::word_bits;

// What a term is subtracted from, or what is subtracted from it.
Int128 origin(const Ordinals& ordinals) {
  const int room_for_null = ordinals.nullable && ordinals.nulls_first ? 1 : 0;
  return ordinals.descending ? ordinals.bounds.max + room_for_null
                             : ordinals.bounds.min - room_for_null;
}

Term null_ordinal(Block& block, const Ordinals& ordinals) {
  return ordinals.nulls_first ? literal(0)
                              : constant(block, static_cast<Int128>(ordinals.size() - 1));
}

}  // namespace

Term Ordinals::of(Block& block, const Term& term, const Flag& null) const {
  const Guard present(block, negation(null));
  const Term start = constant(block, origin(*this));
  const Term ordinal = descending ? subtract(block, start, term) : subtract(block, term, start);
  return nullable ? select(block, null, null_ordinal(block, *this), ordinal) : ordinal;
}

Term Ordinals::term_at(Block& block, const Term& ordinal) const {
  const Term start = constant(block, origin(*this));
  return assume(block, descending ? subtract(block, start, ordinal) : add(block, start, ordinal),
                bounds);
}

Flag Ordinals::null_at(Block& block, const Term& ordinal) const {
  return nullable ? compare(block, ordinal, plan::Function::equal, null_ordinal(block, *this))
                  : never;
}

KeyPacking::KeyPacking(const std::vector<UInt128>& sizes) {
  for (std::size_t ordinal = 0; ordinal < sizes.size(); ++ordinal) {
    assert(sizes[ordinal] != 0);
    const UInt128 last = sizes[ordinal] - 1;
    if (last == 0) continue;
    const int top_shift = (bit_length(last) - 1) / word_bits * word_bits;
    for (int shift = top_shift; shift >= 0; shift -= word_bits) {
      const bool topmost = shift == top_shift;
      const auto size = static_cast<std::uint64_t>(topmost ? (last >> shift) + 1 : full_word);
      if (UInt128{word_sizes_.back()} * size > full_word) word_sizes_.push_back(1);
      word_sizes_.back() *= size;
      digits_.push_back({ordinal, shift, topmost, size, word_sizes_.size() - 1});
    }
  }
}

std::vector<Term> KeyPacking::pack(Block& block, const std::vector<Term>& ordinals) const {
  std::vector<Term> words(word_sizes_.size(), literal(0));
  for (const Digit& digit : digits_) {
    Term part = ordinals.at(digit.ordinal);
    if (digit.shift != 0) part = high_bits(block, part, digit.shift);
    if (!digit.topmost) part = low_bits(block, part, word_bits);
    Term& word = words[digit.word];
    word = add(block, multiply(block, word, constant(block, digit.size)), part);
  }
  return words;
}

Term KeyPacking::unpack(Block& block, const std::vector<Term>& words, std::size_t ordinal) const {
  Term result = literal(0);
  std::vector<std::uint64_t> weights = word_sizes_;
  for (const Digit& digit : digits_) {
    const bool leads = weights[digit.word] == word_sizes_[digit.word];
    const std::uint64_t weight = weights[digit.word] /= digit.size;
    if (digit.ordinal != ordinal) continue;
    Term part = words.at(digit.word);
    if (weight != 1) part = divide(block, part, constant(block, weight));
    if (!leads) part = remainder(block, part, constant(block, digit.size));
    result = add(block, result, multiply(block, part, literal(Int128{1} << digit.shift)));
  }
  return result;
}

}  // namespace pg_gpu::codegen
