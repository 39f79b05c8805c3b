#pragma once

// Texts as characters, and what a table from the backend says of each: its other case, its class in
// a pattern, or its weight in a collation.

#include "kernels/text.h"

namespace pg_gpu::kernel {

// Reads UTF-8, which is known to be valid, from the start of a character.
class Characters {
 public:
  KERNEL_CODE explicit Characters(Text whole, u32 first = 0) : text_(whole), place_(first) {}

  KERNEL_CODE bool are_left() const { return place_ < text_.length; }
  KERNEL_CODE u32 place() const { return place_; }

  // The next code point, or 0 past the end.
  KERNEL_CODE u32 take() {
    u32 code = take_byte();
    if (code < 0x80) return code;
    u32 more = code < 0xe0 ? 1 : code < 0xf0 ? 2 : 3;
    for (code &= 0x3f >> more; more != 0; --more) code = code << 6 | (take_byte() & 0x3f);
    return code;
  }

 private:
  KERNEL_CODE u32 take_byte() {
    if (held_ == 0) {
      word_ = text_.word(place_);
      held_ = 8;
    }
    const u32 byte = word_ & 0xff;
    word_ >>= 8;
    --held_;
    ++place_;
    return byte;
  }

  Text text_;
  u32 place_;
  u32 held_ = 0;
  u64 word_ = 0;
};

// A number for each character, all in u16s:
//
//   number of each page | has_doubts | width | page_count | pages of 256 entries | appendix
//
// Equal pages are one, and page 0 is the first. All characters from `mapped` on share an entry. The
// appendix has an automaton's transitions, or a collation's expansions.
struct CharacterMap {
  static constexpr u32 page_size = 256;
  static constexpr u32 mapped = 0x10000;
  static constexpr u32 has_doubts_field = mapped / page_size + 1;
  static constexpr u32 width_field = has_doubts_field + 1;
  static constexpr u32 page_count_field = width_field + 1;
  static constexpr u32 first_page = page_count_field + 1;
  // The entry of a character that only PostgreSQL can deal with.
  static constexpr u32 doubtful = 0xffff;

  u64 address;

  KERNEL_CODE u32 field(u32 index) const { return element<u16>(address, index); }
  KERNEL_CODE u32 appendix() const { return first_page + field(page_count_field) * page_size; }

  KERNEL_CODE u32 operator[](u32 code) const {
    if (code >= page_size) {
      code = code < mapped ? code : mapped;
      code = field(code / page_size) * page_size + code % page_size;
    }
    return field(first_page + code);
  }
};

// For a map that has no doubt about ASCII.
KERNEL_ROUTINE bool has_doubtful(Text text, CharacterMap map) {
  u32 first = 0;
  while (first < text.length && (text.word(first) & high_bit_of_bytes) == 0) first += 8;
  for (Characters characters(text, first); characters.are_left();) {
    if (map[characters.take()] == CharacterMap::doubtful) return true;
  }
  return false;
}

// The rows of a deterministic automaton's transitions. Each has `width` columns: one for the end of
// the text, and one for each class of characters. A state is where its row begins.
enum class AutomatonRow : u8 { rejected, accepted, start };

class Automaton {
 public:
  KERNEL_CODE explicit Automaton(CharacterMap classes)
      : classes_(classes),
        transitions_(classes.appendix()),
        start_(classes.field(CharacterMap::width_field) * u32(AutomatonRow::start)),
        state_(start_) {}

  KERNEL_CODE bool is_decided() const { return state_ < start_; }
  KERNEL_CODE bool has_rejected() const { return state_ == 0; }
  // If the text were to end here.
  KERNEL_CODE bool accepts() const { return classes_.field(transitions_ + state_) != 0; }

  KERNEL_CODE void read(u32 code) {
    const u32 column = classes_[code];
    state_ = column == CharacterMap::doubtful ? 0 : classes_.field(transitions_ + state_ + column);
  }

 private:
  CharacterMap classes_;
  u32 transitions_;
  u32 start_;
  u32 state_;
};

KERNEL_CODE bool accepts_from(Text text, u32 first, Automaton automaton) {
  for (Characters characters(text, first); !automaton.is_decided() && characters.are_left();)
    automaton.read(characters.take());
  return automaton.accepts();
}

KERNEL_ROUTINE bool is_accepted(Text text, CharacterMap classes) {
  return accepts_from(text, 0, Automaton(classes));
}

// A slice, or 0 for a text that is longer than one: the time may grow as the square of its length.
KERNEL_ROUTINE u64 cut(Text text, CharacterMap of_head, CharacterMap of_tail, bool is_last,
                       bool keeps_head) {
  if (text.length > longest_slice) return 0;
  Automaton head(of_head);
  const Automaton tail(of_tail);
  u32 place = 0;
  for (Characters characters(text); !head.has_rejected(); head.read(characters.take())) {
    if (head.accepts() && accepts_from(text, characters.place(), tail)) {
      place = characters.place();
      if (!is_last) break;
    }
    if (!characters.are_left()) break;
  }
  return slice_of_bytes(text, keeps_head ? 0 : place, keeps_head ? place : text.length);
}

// Reads the primary weights of a text's characters. An expansion is a character with two, as ß has
// those of ss. Its entry is `first_expansion` plus the number of its pair in the appendix.
class Weights {
 public:
  static constexpr u32 first_expansion = 0x8000;
  // The entry of a character with none, such as a space or a slash under glibc.
  static constexpr u32 ignorable = CharacterMap::doubtful - 1;
  static constexpr u32 first_emoji = 0x1f300;
  static constexpr u32 emoji = 0x800;

  // The common emoji have the entries of the surrogates, which no text has.
  static KERNEL_CODE u32 place_of(u32 code) {
    return code - first_emoji < emoji ? code - first_emoji + 0xd800 : code;
  }

  KERNEL_CODE Weights(Text whole, u32 first, CharacterMap map)
      : characters_(whole, first), map_(map) {}

  // 0 past the end.
  KERNEL_CODE u32 take() {
    if (const u32 second = second_; second != 0) {
      second_ = 0;
      return second;
    }
    const u32 entry = take_entry();
    if (entry < first_expansion || entry == CharacterMap::doubtful) return entry;
    const u32 pair = map_.appendix() + 2 * (entry - first_expansion);
    second_ = map_.field(pair + 1);
    return map_.field(pair);
  }

  // Such a character might form a contraction with the last one. No weight may be taken after this.
  KERNEL_CODE bool is_doubt_next() { return take_entry() == CharacterMap::doubtful; }

 private:
  KERNEL_CODE u32 take_entry() {
    for (;;) {
      if (const u32 entry = map_[place_of(characters_.take())]; entry != ignorable) return entry;
    }
  }

  Characters characters_;
  CharacterMap map_;
  u32 second_ = 0;
};

constexpr i32 undecided = 2;

// -1, 0 or 1 as a collation has it, or `undecided`. The first primary weight that differs decides,
// unless a character beside it is doubtful: the two might form a contraction.
KERNEL_ROUTINE i32 compare_all_weights(Text left, Text right, CharacterMap weights) {
  u32 first = common_bytes(left, right);
  if (first == left.length && first == right.length) return 0;
  // Back to the character before the one that differs.
  while (first != 0 && first < left.length && !starts_character(left[first])) --first;
  if (first != 0) --first;
  while (first != 0 && !starts_character(left[first])) --first;

  // Often a few bytes of ASCII decide, which need no decoding.
  const u64 our_bytes = left.word(first);
  const u64 their_bytes = right.word(first);
  const u64 beyond_ascii = (our_bytes | their_bytes) & high_bit_of_bytes;
  const u32 plain_bits = beyond_ascii == 0 ? 64 : lowest_bit(beyond_ascii) - 7;
  for (u32 bit = 0; bit + 8 < plain_bits; bit += 8) {
    const u32 our = weights[our_bytes >> bit & 0x7f];
    const u32 their = weights[their_bytes >> bit & 0x7f];
    if (our == their && our != CharacterMap::doubtful) continue;
    if ((our | their) >= Weights::first_expansion) break;
    return our < their ? -1 : 1;  // No character of ASCII ends a contraction.
  }

  Weights ours(left, first, weights);
  Weights theirs(right, first, weights);
  for (;;) {
    const u32 our = ours.take();
    const u32 their = theirs.take();
    if (our == CharacterMap::doubtful || their == CharacterMap::doubtful || (our | their) == 0)
      return undecided;
    if (our == their) continue;
    return ours.is_doubt_next() || theirs.is_doubt_next() ? undecided : our < their ? -1 : 1;
  }
}

// The code point that a word begins with, which then loses its bytes. It has no branch, since the
// rows of a warp are of many scripts. One of four bytes comes out as some number beyond U+FFFF.
KERNEL_CODE u32 take_character(u64& word) {
  const auto low = static_cast<u32>(word);
  const u32 lead = low & 0xff;
  const u32 of_two = (lead & 0x1f) << 6 | (low >> 8 & 0x3f);
  const u32 of_three = of_two << 6 | (low >> 16 & 0x3f);
  word >>= lead < 0x80 ? 8 : lead < 0xe0 ? 16 : 24;
  return lead < 0x80 ? lead : lead < 0xe0 ? of_two : of_three;
}

// Like `compare_all_weights`. Most often one of the first two characters decides.
KERNEL_CODE i32 compare_weights(Text left, Text right, CharacterMap weights) {
  u64 our_bytes = left.word(0);
  u64 their_bytes = right.word(0);
  const u32 our_first = weights[take_character(our_bytes)];
  const u32 their_first = weights[take_character(their_bytes)];
  const u32 our_second = weights[take_character(our_bytes)];
  const u32 their_second = weights[take_character(their_bytes)];
  if ((our_first | their_first) < Weights::first_expansion) {
    if (our_first != their_first) {
      if (our_second != CharacterMap::doubtful && their_second != CharacterMap::doubtful)
        return our_first < their_first ? -1 : 1;
    } else if (our_second != their_second &&
               (our_second | their_second) < Weights::first_expansion &&
               ((our_bytes | their_bytes) & 0x80) == 0) {
      return our_second < their_second ? -1 : 1;
    }
  }
  return compare_all_weights(left, right, weights);
}

}  // namespace pg_gpu::kernel
