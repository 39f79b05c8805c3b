#include "postgres/output/value_output.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/types/datum.h"

extern "C" {
#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "utils/datetime.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace pg_gpu::postgres {
namespace {

// Writes backwards from `end`, with leading zeros up to `least` digits, and returns the start.
char* put_digits(char* end, std::uint64_t number, int least) {
  for (; number != 0 || least > 0; number /= 10, --least)
    *--end = static_cast<char>('0' + number % 10);
  return end;
}

void append_integer(StringInfo out, std::int64_t value) {
  std::array<char, 20> digits;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  append_bytes(out, {digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr});
}

void append_numeric(StringInfo out, plan::Decimal value) {
  if (value.digits == plan::nan_digits) return append_bytes(out, "NaN");
  if (value.digits < 0) append_bytes(out, "-");
  if (!plan::is_finite(value.digits)) return append_bytes(out, "Infinity");
  constexpr int low_digits = 19;
  constexpr auto low_unit = static_cast<UInt128>(plan::power_of_ten(low_digits));
  UInt128 size = value.digits < 0 ? -value.digits : value.digits;
  std::array<char, 64> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  char* start = buffer.end();
  if (size >= low_unit) {
    start = put_digits(start, static_cast<std::uint64_t>(size % low_unit), low_digits);
    size /= low_unit;
  }
  start = put_digits(start, static_cast<std::uint64_t>(size),
                     value.scale + 1 - static_cast<int>(buffer.end() - start));
  char* point = buffer.end() - value.scale;
  append_bytes(out, {start, point});
  if (value.scale == 0) return;
  append_bytes(out, ".");
  append_bytes(out, {point, buffer.end()});
}

void append_text(StringInfo out, std::string_view text, std::size_t padded_length) {
  append_bytes(out, text);
  if (padded_length == 0) return;
  const std::size_t characters =
      std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
  const std::size_t blanks = padded_length - std::min(padded_length, characters);
  std::fill_n(reserve(out, blanks), blanks, ' ');
}

void append_float(StringInfo out, double value) {
  char* start = reserve(out, DOUBLE_SHORTEST_DECIMAL_LEN);
  out->len -= DOUBLE_SHORTEST_DECIMAL_LEN - double_to_shortest_decimal_bufn(value, start);
}

void append_big_endian(StringInfo out, std::int64_t value, int bytes) {
  char* next = reserve(out, bytes);
  for (int shift = 8 * (bytes - 1); shift >= 0; shift -= 8)
    *next++ = static_cast<char>(value >> shift);
}

// In ISO's style. False if its year has other than four digits, or is BC.
bool append_date(StringInfo out, std::int64_t days) {
  constexpr std::int64_t first = -730'119;
  constexpr std::int64_t last = 2'921'939;
  if (days < first || days > last) return false;
  int year = 0;
  int month = 0;
  int day = 0;
  j2date(static_cast<int>(days) + POSTGRES_EPOCH_JDATE, &year, &month, &day);
  char* text = reserve(out, 10);
  put_digits(text + 4, year, 4);
  put_digits(text + 7, month, 2);
  put_digits(text + 10, day, 2);
  text[4] = text[7] = '-';
  return true;
}

// Likewise, of one that has no zone.
bool append_timestamp(StringInfo out, std::int64_t microseconds) {
  const std::int64_t rest = microseconds % USECS_PER_DAY;
  if (!append_date(out, microseconds / USECS_PER_DAY - (rest < 0 ? 1 : 0))) return false;
  const std::int64_t time = rest < 0 ? rest + USECS_PER_DAY : rest;
  char* text = reserve(out, 16);
  put_digits(text + 3, time / USECS_PER_HOUR, 2);
  put_digits(text + 6, time / USECS_PER_MINUTE % MINS_PER_HOUR, 2);
  put_digits(text + 9, time / USECS_PER_SEC % SECS_PER_MINUTE, 2);
  put_digits(text + 16, time % USECS_PER_SEC, 6);
  text[0] = ' ';
  text[3] = text[6] = ':';
  text[9] = '.';
  while (out->data[out->len - 1] == '0') --out->len;
  if (out->data[out->len - 1] == '.') --out->len;
  return true;
}

}  // namespace

ValueOutput::ValueOutput(Oid type, plan::Type held_as, bool is_binary) {
  Oid function = InvalidOid;
  bool is_varlena = false;
  (is_binary ? getTypeBinaryOutputInfo : getTypeOutputInfo)(type, &function, &is_varlena);
  fmgr_info(function, &function_);
  if (is_binary) way_ = Way::send;
  if (held_as.is_opaque()) return;
  switch (function) {
    case F_BOOLOUT: way_ = Way::boolean; break;
    case F_INT2OUT:
    case F_INT4OUT:
    case F_INT8OUT: way_ = Way::integer; break;
    case F_NUMERIC_OUT: way_ = Way::numeric; break;
    case F_FLOAT8OUT: way_ = extra_float_digits > 0 ? Way::float64 : Way::output; break;
    case F_BPCHARSEND:
    case F_TEXTSEND:
    case F_VARCHARSEND:
    case F_BPCHAROUT:
    case F_TEXTOUT:
    case F_VARCHAROUT: way_ = Way::text; break;
    case F_DATE_OUT: way_ = DateStyle == USE_ISO_DATES ? Way::date : Way::output; break;
    case F_TIMESTAMP_OUT: way_ = DateStyle == USE_ISO_DATES ? Way::timestamp : Way::output; break;
    case F_BOOLSEND:
    case F_DATE_SEND:
    case F_INT2SEND:
    case F_INT4SEND:
    case F_INT8SEND:
    case F_TIMESTAMP_SEND:
    case F_TIMESTAMPTZ_SEND:
      way_ = Way::big_endian;
      bytes_ = get_typlen(type);
      break;
    default: break;
  }
}

bool ValueOutput::append(StringInfo out, const column::Column& column, std::size_t row) {
  const std::optional<Int128> stored = column.values[row];
  if (!stored) return false;
  const auto integer = static_cast<std::int64_t>(*stored);
  switch (way_) {
    case Way::boolean: append_bytes(out, integer != 0 ? "t" : "f"); break;
    case Way::integer: append_integer(out, integer); break;
    case Way::numeric: append_numeric(out, column.decimal(row).value_or(plan::Decimal{})); break;
    case Way::text:
      append_text(out, column.text(row).value_or(""), column.type.padded_length);
      break;
    case Way::float64: append_float(out, column.floating(row).value_or(0)); break;
    case Way::big_endian: append_big_endian(out, integer, bytes_); break;
    case Way::date:
    case Way::timestamp:
      if (way_ == Way::date ? append_date(out, integer) : append_timestamp(out, integer)) break;
      [[fallthrough]];
    default: append_by_function(out, column, row);
  }
  return true;
}

void ValueOutput::append_by_function(StringInfo out, const column::Column& column,
                                     std::size_t row) {
  const Datum value = called_by_postgres([&] { return to_datum(column, row).value(); });
  if (way_ != Way::send) return append_bytes(out, OutputFunctionCall(&function_, value));
  const bytea* sent = SendFunctionCall(&function_, value);
  append_bytes(out, {VARDATA(sent), VARSIZE(sent) - VARHDRSZ});
}

}  // namespace pg_gpu::postgres
