#pragma once

// A text is the address of its length, in a column::TextPool. Address 0 reads as the empty text.
// A slice of a text is the address of its first byte, with its length plus one in the bits above.

#include "kernels/numbers.h"

namespace pg_gpu::kernel {

constexpr u32 address_bits = 48;
constexpr u32 longest_slice = 510;
constexpr u32 long_text_mark = 255;

struct Text {
  const u8* bytes;
  u32 length;

  KERNEL_CODE u8 operator[](u32 index) const { return load(bytes + index); }
};

KERNEL_CODE Text text_at(u64 address) {
  if (address == 0) return {nullptr, 0};
  if (const u32 tag = address >> address_bits; tag != 0) {
    return {at_address<const u8>(address ^ u64{tag} << address_bits), tag - 1};
  }
  const Text header{at_address<const u8>(address), 5};
  if (header[0] != long_text_mark) return {header.bytes + 1, header[0]};
  u32 length = 0;
  for (u32 i = 4; i > 0; --i) length = length << 8 | header[i];
  return {header.bytes + 5, length};
}

// Below, at or above 0, by bytes.
KERNEL_CODE i32 compare_texts(u64 left_address, u64 right_address) {
  if (left_address == right_address) return 0;
  const Text left = text_at(left_address);
  const Text right = text_at(right_address);
  const u32 common = left.length < right.length ? left.length : right.length;
  for (u32 i = 0; i < common; ++i) {
    if (left[i] != right[i]) return left[i] - right[i];
  }
  return static_cast<i32>(left.length - right.length);
}

KERNEL_CODE bool equal_texts(u64 left, u64 right) {
  return text_at(left).length == text_at(right).length && compare_texts(left, right) == 0;
}

constexpr u32 piece_bytes = 7;

// Some bytes as a number that sorts as they do. Zeros pad it, which characters never are.
KERNEL_CODE u64 text_piece(Text text, u32 first) {
  u64 piece = 0;
  for (u32 i = first; i < first + piece_bytes; ++i) {
    piece = piece << 8 | (i < text.length ? text[i] : 0);
  }
  return piece;
}

KERNEL_CODE u64 hash_text(u64 address) {
  const Text text = text_at(address);
  u64 hash = 0;
  for (u32 first = 0; first < text.length; first += piece_bytes) {
    hash = mix(hash, text_piece(text, first));
  }
  return hash;
}

// Whether one of `count` texts, whose addresses lie in the order of their bytes, equals this one.
KERNEL_CODE bool in_sorted_texts(u64 addresses, u64 count, u64 text) {
  u64 first = 0;
  while (count > 1) {
    const u64 half = count / 2;
    if (compare_texts(element<u64>(addresses, first + half), text) <= 0) first += half;
    count -= half;
  }
  return equal_texts(element<u64>(addresses, first), text);
}

KERNEL_CODE bool starts_character(u8 byte) { return (byte & 0xc0) != 0x80; }

KERNEL_CODE u32 character_count(Text text) {
  u32 count = 0;
  for (u32 i = 0; i < text.length; ++i) count += starts_character(text[i]) ? 1 : 0;
  return count;
}

// The characters from `first` up to `end`, counted from 0, as far as the text has them.
KERNEL_CODE u64 slice(Text text, i64 first, i64 end) {
  u32 byte = 0;
  i64 character = 0;
  const auto advance_to = [&](i64 wanted) {
    for (; character < wanted && byte < text.length; ++character) {
      ++byte;
      while (byte < text.length && !starts_character(text[byte])) ++byte;
    }
    return byte;
  };
  const u32 start = advance_to(first);
  const u64 length = advance_to(end) - start;
  return (reinterpret_cast<u64>(text.bytes) + start) | (length + 1) << address_bits;
}

// A text with the blanks that a char(n) is held without.
class PaddedText {
 public:
  KERNEL_CODE PaddedText(Text text, u32 padded_length) : text_(text), length_(text.length) {
    if (padded_length == 0) return;
    const u32 characters = character_count(text);
    if (characters < padded_length) length_ += padded_length - characters;
  }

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

// On a mismatch only the last % need take one more character: an earlier one can gain nothing.
KERNEL_CODE bool like(u64 address, u32 padded_length, u64 pattern_address) {
  const PaddedText text(text_at(address), padded_length);
  const Text pattern = text_at(pattern_address);
  u32 next = 0;
  u32 resume_pattern = 0;  // Just past the last %, or 0 before the first.
  u32 resume_text = 0;
  for (u32 position = 0; position < text.length();) {
    const u8 symbol = next < pattern.length ? pattern[next] : 0;
    if (symbol == '%') {
      if (++next == pattern.length) return true;
      resume_pattern = next;
      resume_text = position;
    } else if (symbol == '_') {
      ++next;
      position = text.after_character(position);
    } else if (text[position] == (symbol == '\\' ? pattern[++next] : symbol)) {
      ++next;
      ++position;
    } else if (resume_pattern != 0) {
      next = resume_pattern;
      position = resume_text = text.after_character(resume_text);
    } else {
      return false;
    }
  }
  while (next < pattern.length && pattern[next] == '%') ++next;
  return next == pattern.length;
}

}  // namespace pg_gpu::kernel
