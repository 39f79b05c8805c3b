#include "postgres/types/value_output.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/types/datum.h"

extern "C" {
#include "miscadmin.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace pg_gpu::postgres {
namespace {

// Returns where they begin. The terminator is left to whoever needs one.
char* reserve(StringInfo out, std::size_t bytes) {
  if (bytes >= static_cast<std::size_t>(out->maxlen - out->len))
    enlargeStringInfo(out, static_cast<int>(std::min<std::size_t>(bytes, INT_MAX)));
  return out->data + std::exchange(out->len, out->len + static_cast<int>(bytes));
}

void append_bytes(StringInfo out, std::string_view bytes) {
  std::ranges::copy(bytes, reserve(out, bytes.size()));
}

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
    case F_BPCHAROUT:
    case F_TEXTOUT:
    case F_VARCHAROUT: way_ = Way::text; break;
    case F_DATE_OUT: way_ = DateStyle == USE_ISO_DATES ? Way::date : Way::output; break;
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
    case Way::date:
      if (append_date(out, integer)) break;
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
