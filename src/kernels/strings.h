#pragma once

// The string functions: those that search a text or take a part of it, and those that make one.

#include "kernels/characters.h"

namespace pg_gpu::kernel {

KERNEL_CODE bool has_at(Text text, u32 place, Text sought) {
  return place + sought.length <= text.length &&
         common_bytes({text.bytes + place, sought.length}, sought) == sought.length;
}

// Where a text that is not empty next begins, from byte `first` on; or else the other's length.
KERNEL_ROUTINE u32 find(Text text, Text sought, u32 first) {
  const u64 lead = sought[0] * low_bit_of_bytes;
  const u64 last = sought[sought.length - 1] * low_bit_of_bytes;
  for (; first + sought.length <= text.length; first += 8) {
    const u64 differences =
        (text.word(first) ^ lead) | (text.word(first + sought.length - 1) ^ last);
    // A bit in each byte that is zero, and perhaps in a later one.
    u64 zeros = (differences - low_bit_of_bytes) & ~differences & high_bit_of_bytes;
    for (; zeros != 0; zeros &= zeros - 1) {
      const u32 place = first + lowest_bit(zeros) / 8;
      if (has_at(text, place, sought)) return place;
    }
  }
  return text.length;
}

// In characters, counted from 1; or 0.
KERNEL_CODE i32 position(Text text, Text sought) {
  if (sought.length == 0) return 1;
  const u32 place = find(text, sought, 0);
  return place == text.length ? 0 : static_cast<i32>(character_count({text.bytes, place})) + 1;
}

KERNEL_ROUTINE u64 trimmed(Text text, Text set, bool at_start, bool at_end) {
  u32 start = 0;
  u32 end = text.length;
  const auto is_in_set = [&](u32 first, u32 after) {
    return find(set, {text.bytes + first, after - first}, 0) != set.length;
  };
  while (at_start && start < end) {
    u32 after = start + 1;
    while (after < end && !starts_character(text[after])) ++after;
    if (!is_in_set(start, after)) break;
    start = after;
  }
  while (at_end && start < end) {
    u32 first = end - 1;
    while (!starts_character(text[first])) --first;
    if (!is_in_set(first, end)) break;
    end = first;
  }
  return slice_of_bytes(text, start, end);
}

// A negative number counts from the end.
KERNEL_ROUTINE u64 field_of(Text text, Text separator, i64 number) {
  const auto end_of_field = [&](u32 start) {
    return separator.length == 0 ? text.length : find(text, separator, start);
  };
  if (number < 0) {
    ++number;
    for (u32 end = end_of_field(0); ++number, end != text.length;)
      end = end_of_field(end + separator.length);
  }
  u32 start = 0;
  u32 end = end_of_field(start);
  for (; number > 1 && end != text.length; --number) {
    start = end + separator.length;
    end = end_of_field(start);
  }
  return slice_of_bytes(text, start, number == 1 ? end : start);
}

// A text is made in two passes over the same code: one measures it, and one writes it. Each `put`
// appends a piece at the address `end` if it `writes`, and returns the new end either way.

KERNEL_CODE u64 put_bytes(bool writes, u64 end, u64 bytes, u32 count) {
  if (writes) store_bytes(at_address<u8>(end), bytes, count);
  return end + count;
}

KERNEL_CODE u64 put_length(bool writes, u64 end, u64 length) {
  if (length < long_text_mark) return put_bytes(writes, end, length, 1);
  return put_bytes(writes, end, length << 8 | long_text_mark, 5);
}

KERNEL_ROUTINE u64 put_text(bool writes, u64 end, Text text) {
  for (u32 first = 0; writes && first < text.length; first += 8) {
    const u32 left = text.length - first;
    put_bytes(true, end + first, text.word(first), left < 8 ? left : 8);
  }
  return end + text.length;
}

// The map has the bits that change in each code point, which keeps its number of bytes.
KERNEL_ROUTINE u64 put_mapped(bool writes, u64 end, Text text, CharacterMap changes) {
  for (Characters characters(text); writes && characters.are_left();) {
    u8* const first = at_address<u8>(end + characters.place());
    u32 code = characters.take();
    if (const u32 change = changes[code]; change != CharacterMap::doubtful) code ^= change;
    u32 lead = 0;
    for (u8* byte = at_address<u8>(end + characters.place()); --byte != first; code >>= 6) {
      *byte = 0x80 | (code & 0x3f);
      lead = lead >> 1 | 0xc0;
    }
    *first = lead | code;
  }
  return end + text.length;
}

KERNEL_ROUTINE u64 put_replaced(bool writes, u64 end, Text text, Text from, Text to) {
  for (u32 start = 0;;) {
    const u32 place = from.length == 0 ? text.length : find(text, from, start);
    end = put_text(writes, end, {text.bytes + start, place - start});
    if (place == text.length) return end;
    end = put_text(writes, end, to);
    start = place + from.length;
  }
}

// That many characters of the text, which starts again whenever it ends.
KERNEL_ROUTINE u64 put_cycled(bool writes, u64 end, Text text, i64 count) {
  while (count > 0 && text.length != 0) {
    Characters characters(text);
    for (; count > 0 && characters.are_left(); --count) characters.take();
    end = put_text(writes, end, {text.bytes, characters.place()});
  }
  return end;
}

KERNEL_ROUTINE u64 put_digits(bool writes, u64 end, i64 number) {
  if (number < 0) end = put_bytes(writes, end, '-', 1);
  const u64 size = number < 0 ? 0 - as_unsigned(number) : number;
  for (u64 rest = size; ++end, rest >= 10;) rest /= 10;
  u64 place = end;
  for (u64 rest = size; writes; rest /= 10) {
    put_bytes(true, --place, '0' + rest % 10, 1);
    if (rest < 10) break;
  }
  return end;
}

// The room for made texts is dealt out in stripes, so that few threads meet at one counter.
struct alignas(64) Stripe {
  static constexpr u32 count = 1024;

  u64 bytes;
  u32 length_bits;  // Of all its texts together, which bounds the longest.
};

// Returns the stripe's number, plus its count times the offset in it.
KERNEL_CODE u64 reserve_text(u64 stripes, u64 row, u32 length) {
  const u32 number = row / tile_rows % Stripe::count;
  Stripe& stripe = at_address<Stripe>(stripes)[number];
  if ((length & ~load_shared(&stripe.length_bits)) != 0) atomic_or(&stripe.length_bits, length);
  return atomic_add(&stripe.bytes, put_length(false, length, length)) * Stripe::count + number;
}

// `starts` has each stripe's address.
KERNEL_CODE u64 reserved_address(u64 starts, u64 reservation) {
  return element<u64>(starts, reservation % Stripe::count) + reservation / Stripe::count;
}

}  // namespace pg_gpu::kernel
