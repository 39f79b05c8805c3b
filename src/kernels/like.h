#pragma once

// LIKE. A pattern is stretches between its %. The first place where a stretch matches is the best,
// since it leaves the most for the others.

#include "kernels/text.h"

namespace pg_gpu::kernel {

// A text with the blanks that a char(n) is held without.
class PaddedText {
 public:
  KERNEL_CODE PaddedText(Text text, u32 padded_length) : text_(text), length_(text.length) {
    if (padded_length == 0) return;
    const u32 characters = character_count(text);
    if (characters < padded_length) length_ += padded_length - characters;
  }

  KERNEL_CODE Text unpadded() const { return text_; }
  KERNEL_CODE u32 length() const { return length_; }
  KERNEL_CODE u8 operator[](u32 index) const { return index < text_.length ? text_[index] : ' '; }

  KERNEL_CODE u32 after_character(u32 index) const {
    ++index;
    while (index < text_.length && !starts_character(text_[index])) ++index;
    return index;
  }

 private:
  Text text_;
  u32 length_;
};

// Matches the stretch that starts at `next`, at `position`, and moves both past it.
KERNEL_CODE bool match_stretch(const PaddedText& text, u32& position, Text pattern, u32& next) {
  for (; next < pattern.length && pattern[next] != '%'; ++next) {
    if (position == text.length()) return false;
    if (pattern[next] == '_') {
      position = text.after_character(position);
      continue;
    }
    if (pattern[next] == '\\') ++next;
    if (text[position++] != pattern[next]) return false;
  }
  return true;
}

// The first plain bytes of a stretch, which are looked for at eight places at once.
class Lead {
 public:
  KERNEL_CODE Lead(Text pattern, u32 next) {
    u64 symbols = pattern.word(next);
    bool plain = true;
    for (u32 i = 0; i < most_bytes; ++i, symbols >>= 8) {
      const u8 symbol = symbols;
      // A blank may be one that the text is held without.
      plain = plain && symbol > ' ' && symbol != '%' && symbol != '_' && symbol != '\\';
      repeated_[i] = symbol * low_bit_of_bytes;
      counts_[i] = plain ? ~u64{0} : 0;
    }
  }

  // No match starts from `first` to before the result, which may be `nowhere`.
  KERNEL_CODE u32 skip(Text text, u32 first) const {
    if (counts_[0] == 0) return first;
    if (first >= text.length) return nowhere;
    const u64 start = reinterpret_cast<u64>(text.bytes);
    const u64 end = start + text.length;
    u64 address = (start + first) / 8 * 8;
    u64 passed = (u64{1} << (start + first) % 8 * 8) - 1;
    for (u64 word = aligned_word(address); address < end; address += 8, passed = 0) {
      const u64 after = address + 8 < end ? aligned_word(address + 8) : 0;
      u64 differences = passed | (word ^ repeated_[0]);
      for (u32 i = 1; i < most_bytes; ++i) {
        differences |= ((word >> i * 8 | after << (64 - i * 8)) ^ repeated_[i]) & counts_[i];
      }
      // The lowest bit here is in the first byte that is zero.
      if (const u64 zeros = (differences - low_bit_of_bytes) & ~differences & high_bit_of_bytes;
          zeros != 0) {
        const u64 found = address + lowest_bit(zeros) / 8;
        return found < end ? static_cast<u32>(found - start) : nowhere;
      }
      word = after;
    }
    return nowhere;
  }

  static constexpr u32 nowhere = ~0U;

 private:
  static constexpr u32 most_bytes = 3;

  u64 repeated_[most_bytes];
  u64 counts_[most_bytes];
};

KERNEL_ROUTINE bool like(u64 address, u32 padded_length, u64 pattern_address) {
  const PaddedText text(text_at(address), padded_length);
  const Text pattern = text_at(pattern_address);
  u32 position = 0;
  u32 next = 0;
  if (!match_stretch(text, position, pattern, next)) return false;
  while (next < pattern.length) {
    const u32 stretch = ++next;
    if (stretch == pattern.length) return true;
    if (pattern[stretch] == '%') continue;
    const Lead lead(pattern, stretch);
    for (u32 start = position;; start = text.after_character(start)) {
      start = lead.skip(text.unpadded(), start);
      if (start >= text.length()) return false;
      position = start;
      next = stretch;
      const bool matches = match_stretch(text, position, pattern, next);
      if (matches && (next < pattern.length || position == text.length())) break;
    }
  }
  return position == text.length();
}

}  // namespace pg_gpu::kernel
