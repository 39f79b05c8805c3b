#include "postgres/output/value_output.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>

#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/types/datum.h"

extern "C" {
#include "catalog/pg_type_d.h"
#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/datetime.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace pg_gpu::postgres {
namespace {

constexpr auto digit_pairs = [] {
  std::array<char, 200> pairs{};
  for (std::size_t i = 0; i < pairs.size(); ++i)
    pairs[i] = static_cast<char>('0' + (i % 2 == 0 ? i / 20 : i / 2 % 10));
  return pairs;
}();

// Of a number below 100. Returns the end.
char* put_pair(char* next, std::uint64_t number) {
  std::memcpy(next, &digit_pairs[2 * number], 2);
  return next + 2;
}

// Exactly so many, with leading zeros. Returns the end.
char* put_digits(char* start, std::uint64_t number, int count) {
  int left = count;
  for (; left >= 2; left -= 2, number /= 100) put_pair(start + left - 2, number % 100);
  if (left != 0) *start = static_cast<char>('0' + number % 10);
  return start + count;
}

char* put_integer(char* start, auto number) { return std::to_chars(start, start + 20, number).ptr; }

void end_at(Printed& out, const char* end) {
  out.bytes = out.own.data();
  out.length = static_cast<int>(end - out.bytes);
}

// False if it has over 18 digits, or is not finite.
bool print_numeric(Printed& out, plan::Decimal value) {
  constexpr int most_digits = 18;
  static constexpr auto units = [] {
    std::array<std::uint64_t, most_digits + 1> all{};
    for (int i = 0; i <= most_digits; ++i)
      all[i] = static_cast<std::uint64_t>(plan::power_of_ten(i));
    return all;
  }();
  const UInt128 size = value.digits < 0 ? -value.digits : value.digits;
  if (size >= units.back() || value.scale > most_digits) return false;
  const auto digits = static_cast<std::uint64_t>(size);
  char* next = out.own.data();
  if (value.digits < 0) *next++ = '-';
  next = put_integer(next, digits / units[value.scale]);
  if (value.scale != 0) {
    *next = '.';
    next = put_digits(next + 1, digits % units[value.scale], value.scale);
  }
  end_at(out, next);
  return true;
}

void print_wide_numeric(Printed& out, plan::Decimal value) {
  if (value.digits == plan::nan_digits) return out.assign("NaN");
  if (!plan::is_finite(value.digits))
    return out.assign(value.digits < 0 ? "-Infinity" : "Infinity");
  constexpr int half = 19;
  constexpr auto unit = static_cast<UInt128>(plan::power_of_ten(half));
  const UInt128 size = value.digits < 0 ? -value.digits : value.digits;
  std::array<char, 2 * std::size_t{half}> digits{};
  put_digits(put_digits(digits.data(), static_cast<std::uint64_t>(size / unit), half),
             static_cast<std::uint64_t>(size % unit), half);
  char* point = digits.end() - value.scale;
  char* next = out.own.data();
  if (value.digits < 0) *next++ = '-';
  next = std::copy(std::find_if(digits.begin(), point - 1, [](char each) { return each != '0'; }),
                   point, next);
  if (value.scale != 0) *next++ = '.';
  end_at(out, std::copy(point, digits.end(), next));
}

void print_text(Printed& out, std::string_view text, std::size_t padded_length) {
  if (padded_length == 0) return out.assign(text);
  const std::size_t characters =
      std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
  const std::size_t blanks = padded_length - std::min(padded_length, characters);
  std::fill_n(std::ranges::copy(text, out.allocate(text.size() + blanks)).out, blanks, ' ');
}

void print_uuid(Printed& out, std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  char* next = out.own.data();
  for (std::size_t i = 0; const unsigned char byte : bytes) {
    if (i >= 4 && i <= 10 && i % 2 == 0) *next++ = '-';
    *next++ = digits[byte / 16];
    *next++ = digits[byte % 16];
    ++i;
  }
  end_at(out, next);
}

// In ISO's style. False if its year has other than four digits, or is BC.
bool print_date(Printed& out, std::int64_t days) {
  constexpr std::int64_t first = -730'119;
  constexpr std::int64_t last = 2'921'939;
  if (days < first || days > last) return false;
  const std::chrono::year_month_day date(
      std::chrono::sys_days(std::chrono::days(days + POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE)));
  char* text = out.own.data();
  put_digits(text, static_cast<int>(date.year()), 4);
  put_pair(text + 5, static_cast<unsigned>(date.month()));
  text[4] = text[7] = '-';
  end_at(out, put_pair(text + 8, static_cast<unsigned>(date.day())));
  return true;
}

// Likewise, of one that has no zone.
bool print_timestamp(Printed& out, std::int64_t microseconds) {
  const std::int64_t rest = microseconds % USECS_PER_DAY;
  if (!print_date(out, microseconds / USECS_PER_DAY - (rest < 0 ? 1 : 0))) return false;
  const std::uint64_t time = rest < 0 ? rest + USECS_PER_DAY : rest;
  char* text = out.own.data() + out.length;
  put_pair(text + 1, time / USECS_PER_HOUR);
  put_pair(text + 4, time / USECS_PER_MINUTE % MINS_PER_HOUR);
  char* end = put_pair(text + 7, time / USECS_PER_SEC % SECS_PER_MINUTE);
  text[0] = ' ';
  text[3] = text[6] = ':';
  if (time % USECS_PER_SEC != 0) {
    *end = '.';
    end = put_digits(end + 1, time % USECS_PER_SEC, 6);
    while (end[-1] == '0') --end;
  }
  end_at(out, end);
  return true;
}

// The switch on the way stays outside this loop.
template <typename Print>
std::size_t print_each(const column::Column& column, std::size_t first, std::span<Printed> values,
                       const Print& print) {
  constexpr std::size_t much_memory = 1 << 20;
  std::size_t count = 0;
  for (std::size_t bytes = 0; count < values.size() && bytes < much_memory; ++count) {
    Printed& out = values[count];
    out.length = Printed::null_length;
    const std::optional<Int128> stored = column.values[first + count];
    if (!stored) continue;
    print(out, static_cast<std::int64_t>(*stored), first + count);
    bytes += out.length;
  }
  return count;
}

}  // namespace

char* Printed::allocate(std::size_t size) {
  char* start = size <= own.size() ? own.data() : static_cast<char*>(palloc(size));
  bytes = start;
  length = static_cast<int>(size);
  return start;
}

void Printed::assign(std::string_view value) {
  length = static_cast<int>(value.size());
  bytes = length > copied_at_once ? value.data() : own.data();
  if (length <= copied_at_once) std::ranges::copy(value, own.data());
}

ValueOutput::ValueOutput(Oid type, plan::Type held_as, bool is_binary) {
  Oid function = InvalidOid;
  bool is_varlena = false;
  (is_binary ? getTypeBinaryOutputInfo : getTypeOutputInfo)(type, &function, &is_varlena);
  fmgr_info(function, &function_);
  if (is_binary) way_ = Way::send;
  if (function == F_BYTEASEND || function == F_UUID_SEND) way_ = Way::text;
  if (function == F_UUID_OUT) way_ = Way::uuid;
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

bool ValueOutput::is_quick(Oid type) {
  constexpr std::array<Oid, 9> types{BOOLOID,   INT2OID, INT4OID,      INT8OID, NUMERICOID,
                                     FLOAT8OID, DATEOID, TIMESTAMPOID, UUIDOID};
  return std::ranges::count(types, type) != 0;
}

std::size_t ValueOutput::print(const column::Column& column, std::size_t first,
                               std::span<Printed> values) {
  const auto each = [&](const auto& print) { return print_each(column, first, values, print); };
  using std::int64_t;
  using std::size_t;
  switch (way_) {
    case Way::boolean:
      return each([](Printed& out, int64_t value, size_t) { out.assign(value != 0 ? "t" : "f"); });
    case Way::integer:
      return each([](Printed& out, int64_t value, size_t) {
        end_at(out, put_integer(out.own.data(), value));
      });
    case Way::numeric:
      return each([&](Printed& out, int64_t, size_t row) {
        const plan::Decimal value = column.decimal(row).value_or(plan::Decimal{});
        if (value.scale > plan::max_numeric_digits) return print_by_function(out, column, row);
        if (!print_numeric(out, value)) print_wide_numeric(out, value);
      });
    case Way::float64:
      return each([&](Printed& out, int64_t, size_t row) {
        char* start = out.own.data();
        end_at(out,
               start + double_to_shortest_decimal_bufn(column.floating(row).value_or(0), start));
      });
    case Way::date:
      return each([&](Printed& out, int64_t days, size_t row) {
        if (!print_date(out, days)) print_by_function(out, column, row);
      });
    case Way::timestamp:
      return each([&](Printed& out, int64_t microseconds, size_t row) {
        if (!print_timestamp(out, microseconds)) print_by_function(out, column, row);
      });
    case Way::uuid:
      return each([&](Printed& out, int64_t, size_t row) {
        print_uuid(out, column.text(row).value_or(""));
      });
    case Way::text:
      return each([&](Printed& out, int64_t, size_t row) {
        print_text(out, column.text(row).value_or(""), column.type.padded_length);
      });
    case Way::big_endian:
      return each([&](Printed& out, int64_t value, size_t) {
        const uint64 word = pg_hton64(static_cast<uint64>(value) << (64 - 8 * bytes_));
        std::memcpy(out.allocate(bytes_), &word, sizeof word);
      });
    default:
      return each([&](Printed& out, int64_t, size_t row) { print_by_function(out, column, row); });
  }
}

void ValueOutput::print_by_function(Printed& out, const column::Column& column, std::size_t row) {
  const Datum value = called_by_postgres([&] { return to_datum(column, row).value(); });
  // A function might use the same buffer for its next value.
  const auto copy = [&](std::string_view bytes) {
    std::ranges::copy(bytes, out.allocate(bytes.size()));
  };
  if (way_ != Way::send) return copy(OutputFunctionCall(&function_, value));
  const bytea* sent = SendFunctionCall(&function_, value);
  copy({VARDATA(sent), VARSIZE(sent) - VARHDRSZ});
}

}  // namespace pg_gpu::postgres
