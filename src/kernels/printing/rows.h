#pragma once

// Prints the rows of a column::Batch in the very bytes that PostgreSQL would send. A device does so
// for a large result, and the backend for any other.

#include "kernels/printing/fields.h"
#include "kernels/printing/floats.h"
#include "kernels/printing/numerics.h"
#include "kernels/printing/times.h"

namespace pg_gpu::kernel {

// As a column::Packed.
struct PackedValues {
  i128 base;  // The value of code 1, less one.
  u64 codes;
  u32 width;

  // 0 is NULL.
  KERNEL_CODE u128 code(u32 row) const {
    switch (width) {
      case 0: return 1;
      case 1: return element<u8>(codes, row);
      case 2: return element<u16>(codes, row);
      case 4: return element<u32>(codes, row);
      case 8: return element<u64>(codes, row);
      default: return element<u128>(codes, row);
    }
  }
  KERNEL_CODE i128 value(u128 code) const { return static_cast<i128>(base + code); }
};

struct PrintedColumn {
  Output output;
  bool forces_quotes;
  u8 bytes;  // Of a number's binary form.
  bool is_float;
  u32 scale;
  u32 padded_length;
  PackedValues values;
  PackedValues shown_scales;
  u64 texts;          // A TextPool.
  u64 dictionary;     // Or 0.
  const Text* given;  // For each row. A NULL has no bytes.

  KERNEL_CODE Text text(u32 row, u128 code) const {
    if (output == Output::given) return given[row];
    const auto place = static_cast<u64>(values.value(code));
    return text_at(texts + (dictionary != 0 ? element<u64>(dictionary, place) : place));
  }

  KERNEL_CODE u128 code(u32 row) const {
    if (output == Output::given) return given[row].bytes != nullptr ? 1 : 0;
    return values.code(row);
  }
};

struct RowPrinter {
  static constexpr u32 longest_short_value = 48;

  FieldFormat format;
  bool short_values_are_plain;  // None has a special byte or looks like a NULL.
  const PrintedColumn* columns;
  u32 column_count;
  ListedZone zone;
  const PowersOfTen* powers;

  // Quick to find, and about twice too many.
  KERNEL_CODE u64 most_bytes(u32 row) const {
    u64 bytes = 2 + column_count * (u64{2 * longest_short_value} + 8 + format.null.length);
    for (u32 i = 0; i < column_count; ++i) {
      const PrintedColumn& column = columns[i];
      if (column.output < Output::bytes || column.code(row) == 0) continue;
      const u64 length = column.text(row, column.code(row)).length;
      bytes += 2 * (column.output == Output::hex ? 2 * length : length + column.padded_length);
    }
    return bytes;
  }

  template <typename Sink>
  KERNEL_CODE void print(Sink& sink, u32 row) const {
    const bool is_counted = format.layout == RowLayout::counted;
    if (is_counted) put_big_endian(sink, column_count, 2);
    for (u32 i = 0; i < column_count; ++i) {
      if (i != 0 && !is_counted) sink.put(format.delimiter);
      const PrintedColumn& column = columns[i];
      const u128 code = column.code(row);
      if (code == 0) {
        format.put_null(sink);
      } else if (column.output < Output::bytes) {
        put_short_field(sink, column, row, code);
      } else {
        put_text_field(sink, column, column.text(row, code));
      }
    }
    if (!is_counted) sink.put('\n');
  }

 private:
  template <typename Sink>
  KERNEL_CODE void put_text_field(Sink& sink, const PrintedColumn& column, Text text) const {
    if (column.output == Output::hex)
      return format.put(sink, HexText{text}, false, column.forces_quotes);
    u32 blanks = column.padded_length;
    for (u32 i = 0; i < text.length && blanks != 0; ++i) blanks -= (text[i] & 0xC0) != 0x80 ? 1 : 0;
    const bool is_plain =
        format.layout == RowLayout::counted ||
        !(format.may_have_special(text) || (blanks != 0 && format.is_special(' ')));
    format.put(sink, FieldText{text, blanks}, is_plain, column.forces_quotes);
  }

  template <typename Sink>
  KERNEL_CODE void put_short_field(Sink& sink, const PrintedColumn& column, u32 row,
                                   u128 code) const {
    if (format.layout == RowLayout::counted) {
      Sink length = sink;
      sink.fill(4, [](u8* /*start*/) {});
      const Sink start = sink;
      sink = with_short_value(sink, column, row, code);
      put_big_endian(length, sink.since(start), 4);
    } else if (short_values_are_plain && !column.forces_quotes) {
      sink = with_short_value(sink, column, row, code);
    } else {
      u8 bytes[longest_short_value];
      const ByteWriter start{bytes};
      const u32 length = with_short_value(start, column, row, code).since(start);
      format.put(sink, FieldText{{bytes, length}}, false, column.forces_quotes);
    }
  }

  // The sink is passed by value, so that it stays in a register while bytes are written.
  template <typename Sink>
  KERNEL_CODE Sink with_short_value(Sink sink, const PrintedColumn& column, u32 row,
                                    u128 code) const {
    const i128 wide = column.values.value(code);
    const auto value = static_cast<i64>(wide);
    const auto bits = [&]() -> u64 {
      if (!column.is_float) return value;
      if (column.bytes == sizeof(f64)) return flip_if_negative(value);
      return as_unsigned(flip_if_negative(static_cast<i32>(value)));
    };
    const auto numeric = [&] {
      const u128 shown = column.shown_scales.code(row);
      return ShownNumeric{
          wide, column.scale,
          shown == 0 ? column.scale : static_cast<u32>(column.shown_scales.value(shown))};
    };
    switch (column.output) {
      case Output::boolean: sink.put(value != 0 ? 't' : 'f'); break;
      case Output::integer:
        if (value < 0) sink.put('-');
        put_decimal(sink, value < 0 ? -as_unsigned(value) : as_unsigned(value), 0);
        break;
      case Output::numeric: put_numeric(sink, numeric()); break;
      case Output::floating:
        put_float(sink, *powers, bits(),
                  column.bytes == sizeof(f64) ? FloatShape{52, 11, 15} : FloatShape{23, 8, 6});
        break;
      case Output::date: put_date(sink, static_cast<i32>(value)); break;
      case Output::time: put_time(sink, value); break;
      case Output::timestamp:
      case Output::timestamptz:
        put_timestamp(sink, value, column.output == Output::timestamptz ? &zone : nullptr);
        break;
      case Output::uuid: put_uuid(sink, column.text(row, code)); break;
      case Output::binary_numeric: put_binary_numeric(sink, numeric()); break;
      default: put_big_endian(sink, bits(), column.bytes);
    }
    return sink;
  }

  template <typename Sink>
  static KERNEL_CODE void put_uuid(Sink& sink, Text bytes) {
    sink.fill(36, [&](u8* next) {
      for (u32 i = 0; i < 16; ++i) {
        if (i >= 4 && i <= 10 && i % 2 == 0) *next++ = '-';
        *next++ = hex_digit(bytes[i] / 16);
        *next++ = hex_digit(bytes[i] % 16);
      }
    });
  }
};

}  // namespace pg_gpu::kernel
