#pragma once

// A text is the address of its length, in a column::TextPool. Address 0 reads as the empty text.
// A slice of a text is the address of its first byte, with its length plus one in the bits above.
// Texts are read in aligned words, so the memory around them must be whole words.

#include "kernels/numbers.h"

namespace pg_gpu::kernel {

constexpr u32 address_bits = 48;
constexpr u32 longest_slice = 510;
constexpr u32 long_text_mark = 255;
constexpr u64 low_bit_of_bytes = 0x0101010101010101;
constexpr u64 high_bit_of_bytes = low_bit_of_bytes << 7;

struct Text {
  const u8* bytes;
  u32 length;

  KERNEL_CODE u8 operator[](u32 index) const { return load(bytes + index); }

  // Eight bytes, the first one lowest. Zeros follow the text's end.
  KERNEL_CODE u64 word(u32 first) const {
    if (first >= length) return 0;
    const u64 address = reinterpret_cast<u64>(bytes) + first;
    const u32 skipped = address % 8;
    const u32 left = length - first;
    u64 found = aligned_word(address - skipped) >> skipped * 8;
    if (skipped != 0 && skipped + left > 8) {
      found |= aligned_word(address - skipped + 8) << (64 - skipped * 8);
    }
    return left < 8 ? found & ((u64{1} << left * 8) - 1) : found;
  }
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
KERNEL_ROUTINE i32 compare_texts(u64 left_address, u64 right_address) {
  if (left_address == right_address) return 0;
  const Text left = text_at(left_address);
  const Text right = text_at(right_address);
  const u32 common = left.length < right.length ? left.length : right.length;
  for (u32 first = 0; first < common; first += 8) {
    const u64 ours = left.word(first);
    const u64 theirs = right.word(first);
    if (ours != theirs) return bytes_reversed(ours) < bytes_reversed(theirs) ? -1 : 1;
  }
  return static_cast<i32>(left.length - right.length);
}

KERNEL_CODE bool equal_texts(u64 left, u64 right) {
  return text_at(left).length == text_at(right).length && compare_texts(left, right) == 0;
}

// How many bytes both begin with.
KERNEL_CODE u32 common_bytes(Text left, Text right) {
  const u32 most = left.length < right.length ? left.length : right.length;
  for (u32 first = 0; first < most; first += 8) {
    if (const u64 differences = left.word(first) ^ right.word(first); differences != 0) {
      const u32 place = first + lowest_bit(differences) / 8;
      return place < most ? place : most;
    }
  }
  return most;
}

constexpr u32 sort_word_bytes = 7;

// Some bytes as a number that sorts as they do. Zeros pad it, which characters never are.
KERNEL_CODE u64 text_sort_word(Text text, u32 first) {
  return bytes_reversed(text.word(first)) >> 8;
}

KERNEL_CODE u64 hash_text(u64 address) {
  const Text text = text_at(address);
  u64 hash = 0;
  for (u32 first = 0; first < text.length; first += 8) hash = mix(hash, text.word(first));
  return hash;
}

// Whether one of `count` texts, whose addresses lie in the order of their bytes, equals this one.
KERNEL_ROUTINE bool in_sorted_texts(u64 addresses, u64 count, u64 text) {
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
  u32 count = text.length;
  for (u32 first = 0; first < text.length; first += 8) {
    const u64 word = text.word(first);
    const u64 continuing = (word & ~(word << 1) & high_bit_of_bytes) >> 7;
    count -= continuing * low_bit_of_bytes >> 56;
  }
  return count;
}

// 0 if it is too long.
KERNEL_CODE u64 slice_of_bytes(Text text, u32 start, u32 end) {
  const u64 length = end - start;
  if (length > longest_slice) return 0;
  return (reinterpret_cast<u64>(text.bytes) + start) | (length + 1) << address_bits;
}

// The characters from `first` up to `end`, counted from 0, as far as the text has them.
KERNEL_ROUTINE u64 slice(Text text, i64 first, i64 end) {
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
  return slice_of_bytes(text, start, advance_to(end));
}

}  // namespace pg_gpu::kernel
