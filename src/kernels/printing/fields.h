#pragma once

// A value as a field of a row: after its length, with COPY's escapes, or in quotes.

#include "kernels/printing/digits.h"
#include "kernels/printing/output.h"

namespace pg_gpu::kernel {

struct FieldText {
  Text text;
  u32 blanks = 0;

  KERNEL_CODE u32 size() const { return text.length + blanks; }
  KERNEL_CODE u8 operator[](u32 index) const {
    return index < text.length ? text.bytes[index] : ' ';
  }
  KERNEL_CODE void write(u8* start) const {
    if (text.length != 0) __builtin_memcpy(start, text.bytes, text.length);
    for (u32 i = text.length; i < size(); ++i) start[i] = ' ';
  }
};

KERNEL_CODE u8 hex_digit(u32 number) { return number + (number < 10 ? '0' : 'a' - 10); }

struct HexText {
  Text bytes;

  KERNEL_CODE u32 size() const { return 2 + 2 * bytes.length; }
  KERNEL_CODE u8 operator[](u32 index) const {
    if (index < 2) return index == 0 ? '\\' : 'x';
    return hex_digit(bytes[index / 2 - 1] >> (index % 2 == 0 ? 4 : 0) & 15);
  }
  KERNEL_CODE void write(u8* start) const {
    for (u32 i = 0; i < size(); ++i) start[i] = (*this)[i];
  }
};

struct FieldFormat {
  RowLayout layout;
  u8 delimiter;
  u8 quote;  // In text, this and the next are the backslash.
  u8 escape;
  Text null;
  bool is_only_field;

  KERNEL_CODE bool is_special(u8 byte) const {
    if (byte == delimiter || byte == quote) return true;
    return layout == RowLayout::csv ? byte == '\n' || byte == '\r' : byte >= '\b' && byte <= '\r';
  }

  // A quick test, eight bytes at a time, that most texts fail.
  KERNEL_CODE bool may_have_special(Text text) const {
    if (text.length < sizeof(u64)) return has_special(FieldText{text});
    const auto below = [](u64 word, u8 byte) { return (word - byte * low_bit_of_bytes) & ~word; };
    const auto marks_at = [&](u32 first) {
      u64 word = 0;
      __builtin_memcpy(&word, text.bytes + first, sizeof word);
      return below(word, '\r' + 1) | below(word ^ delimiter * low_bit_of_bytes, 1) |
             below(word ^ quote * low_bit_of_bytes, 1);
    };
    const u32 last = text.length - sizeof(u64);
    u64 marks = marks_at(last);
    for (u32 first = 0; first < last; first += sizeof(u64)) marks |= marks_at(first);
    return (marks & high_bit_of_bytes) != 0;
  }

  template <typename Sink>
  KERNEL_CODE void put_null(Sink& sink) const {
    layout == RowLayout::counted ? put_big_endian(sink, ~u64{0}, 4)
                                 : put_as_is(sink, FieldText{null});
  }

  // If `is_plain`, it is known to have no special byte.
  template <typename Sink, typename Value>
  KERNEL_CODE void put(Sink& sink, const Value& value, bool is_plain, bool forces_quotes) const {
    if (layout == RowLayout::counted) {
      put_big_endian(sink, value.size(), 4);
    } else if (layout == RowLayout::text) {
      if (!is_plain) return put_escaped(sink, value);
    } else if (forces_quotes || is_ambiguous(value) || (!is_plain && has_special(value))) {
      return put_quoted(sink, value);
    }
    put_as_is(sink, value);
  }

 private:
  template <typename Value>
  KERNEL_CODE bool has_special(const Value& value) const {
    for (u32 i = 0; i < value.size(); ++i) {
      if (is_special(value[i])) return true;
    }
    return false;
  }

  // With a NULL, or with the end of the data.
  template <typename Value>
  KERNEL_CODE bool is_ambiguous(const Value& value) const {
    if (is_only_field && value.size() == 2 && value[0] == '\\' && value[1] == '.') return true;
    if (value.size() != null.length) return false;
    for (u32 i = 0; i < null.length; ++i) {
      if (value[i] != null[i]) return false;
    }
    return true;
  }

  template <typename Sink, typename Value>
  static KERNEL_CODE void put_as_is(Sink& sink, const Value& value) {
    sink.fill(value.size(), [&](u8* start) { value.write(start); });
  }

  template <typename Sink, typename Value>
  KERNEL_CODE void put_escaped(Sink& sink, const Value& value) const {
    for (u32 i = 0; i < value.size(); ++i) {
      const u8 byte = value[i];
      if (is_special(byte)) sink.put(escape);
      sink.put(byte >= '\b' && byte <= '\r' ? "btnvfr"[byte - '\b'] : byte);
    }
  }

  template <typename Sink, typename Value>
  KERNEL_CODE void put_quoted(Sink& sink, const Value& value) const {
    sink.put(quote);
    for (u32 i = 0; i < value.size(); ++i) {
      const u8 byte = value[i];
      if (byte == quote || byte == escape) sink.put(escape);
      sink.put(byte);
    }
    sink.put(quote);
  }
};

}  // namespace pg_gpu::kernel
