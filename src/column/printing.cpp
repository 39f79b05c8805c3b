#include "column/printing.h"

#include <algorithm>
#include <bit>
#include <string_view>
#include <vector>

namespace pg_gpu::column {
namespace {

using kernel::Output;
using kernel::PowersOfTen;
using plan::Kind;

// The lowest word first.
using LongNumber = std::vector<std::uint32_t>;

UInt128 leading_bits_rounded_up(const LongNumber& number) {
  UInt128 bits = 0;
  bool has_more = false;
  for (std::size_t place = 32 * number.size(); place-- > 0;) {
    const std::uint32_t bit = number[place / 32] >> place % 32 & 1;
    if (bits >> 127 == 0) {
      bits = bits << 1 | bit;
    } else {
      has_more = has_more || bit != 0;
    }
  }
  return bits + (has_more ? 1 : 0);
}

PowersOfTen compute_powers_of_ten() {
  // Each begins as a power of two that leaves room for all that follows.
  LongNumber growing(40);
  LongNumber shrinking(40);
  growing[4] = shrinking.back() = 1;
  PowersOfTen powers{};
  for (int exponent = 0; exponent <= PowersOfTen::most; ++exponent) {
    powers.leading_bits[exponent - PowersOfTen::least] = leading_bits_rounded_up(growing);
    for (std::uint64_t carry = 0; std::uint32_t& word : growing) {
      word = carry += std::uint64_t{word} * 10;
      carry >>= 32;
    }
  }
  for (int exponent = -1; exponent >= PowersOfTen::least; --exponent) {
    std::uint64_t rest = 0;
    for (auto word = shrinking.rbegin(); word != shrinking.rend(); ++word, rest %= 10)
      *word = (rest = rest << 32 | *word) / 10;
    powers.leading_bits[exponent - PowersOfTen::least] = leading_bits_rounded_up(shrinking);
  }
  return powers;
}

// Of the values that Output::uuid and those before it print.
bool may_be_in_short_value(char byte) {
  constexpr std::string_view bytes = "0123456789+-.: abcdefintyBCIN";
  return bytes.find(byte) != std::string_view::npos;
}

std::uint8_t binary_size(Kind kind) {
  switch (kind) {
    case Kind::boolean: return 1;
    case Kind::int16: return 2;
    case Kind::int32:
    case Kind::float32:
    case Kind::date: return 4;
    default: return 8;
  }
}

template <typename Elements>
std::uint64_t place(const Elements& elements, Placer& placer) {
  return elements.empty() ? 0 : placer.place(std::as_bytes(std::span(elements)));
}

kernel::PackedValues packed_values(const Packed& packed, std::uint64_t first, Placer& placer) {
  return {static_cast<Int128>(static_cast<UInt128>(packed.range.min) - 1),
          place(packed.codes, placer) + first * packed.width, packed.width};
}

}  // namespace

kernel::RowPrinter printer_for(const RowFormat& format, Placer& placer) {
  const kernel::Text null{kernel::at_address<const kernel::u8>(place(format.null, placer)),
                          static_cast<kernel::u32>(format.null.size())};
  kernel::RowPrinter printer{};
  printer.format = {format.layout,
                    static_cast<kernel::u8>(format.delimiter),
                    static_cast<kernel::u8>(format.quote),
                    static_cast<kernel::u8>(format.escape),
                    null,
                    format.fields.size() == 1};
  printer.short_values_are_plain =
      !may_be_in_short_value(format.delimiter) && !may_be_in_short_value(format.quote) &&
      (format.null.empty() || !std::ranges::all_of(format.null, may_be_in_short_value));
  printer.column_count = format.fields.size();
  printer.zone = {{place(format.zone, placer), format.zone.size() / sizeof(plan::ZoneChange)},
                  static_cast<kernel::i64>(plan::first_listed_instant),
                  static_cast<kernel::i64>(plan::end_of_listed_instants)};
  if (std::ranges::count(format.fields, Output::floating, &RowFormat::Field::output) != 0) {
    static const PowersOfTen powers = compute_powers_of_ten();
    printer.powers = kernel::at_address<const PowersOfTen>(place(std::span(&powers, 1), placer));
  }
  return printer;
}

bool can_print(const Column& column, Output output) {
  const Kind kind = column.type.kind;
  if (!column.representable) return false;
  switch (output) {
    case Output::numeric:
    case Output::binary_numeric:
      return kind == Kind::numeric && column.scale <= plan::max_numeric_digits;
    case Output::floating: return plan::is_float(kind);
    case Output::uuid: return kind == Kind::text && column.type.fixed_length == 16;
    case Output::bytes:
    case Output::hex: return kind == Kind::text;
    case Output::given: return false;
    default: return kind != Kind::text && !plan::has_representations(kind);
  }
}

kernel::PrintedColumn printed_column(const Column& column, const RowFormat::Field& field,
                                     std::uint64_t first, Placer& placer) {
  return {.output = field.output,
          .forces_quotes = field.forces_quotes,
          .bytes = binary_size(column.type.kind),
          .is_float = plan::is_float(column.type.kind),
          .scale = static_cast<kernel::u32>(column.scale),
          .padded_length = column.type.padded_length,
          .values = packed_values(column.values, first, placer),
          .shown_scales = packed_values(column.representations, first, placer),
          .texts = place(column.texts.bytes, placer),
          .dictionary = column.coded ? place(column.dictionary, placer) : 0,
          .given = nullptr};
}

}  // namespace pg_gpu::column
