#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <new>
#include <string_view>

#include "postgres/common/guard.h"
#include "postgres/types/datum.h"
#include "postgres/types/stored_numeric.h"

extern "C" {
#include "access/tupmacs.h"
#include "catalog/pg_type_d.h"
#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "port/pg_bswap.h"
#include "storage/itemptr.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif
}

namespace pg_gpu::postgres {
namespace {

using plan::Kind;

// A varlena's contents: read in place, unless they are compressed or stored out of line.
class Contents {
 public:
  explicit Contents(Datum datum) : value_(reinterpret_cast<varlena*>(DatumGetPointer(datum))) {
    if (VARATT_IS_EXTERNAL(value_) || VARATT_IS_COMPRESSED(value_)) [[unlikely]] {
      value_ = call_postgres([stored = value_] { return pg_detoast_datum_packed(stored); });
      copied_ = true;
    }
  }
  Contents(const Contents&) = delete;
  Contents& operator=(const Contents&) = delete;
  ~Contents() {
    if (copied_) pfree(value_);
  }

  std::string_view bytes() const { return {VARDATA_ANY(value_), VARSIZE_ANY_EXHDR(value_)}; }

  std::string_view text(bool blank_padded) const {
    const std::string_view all = bytes();
    return blank_padded ? all.substr(0, all.find_last_not_of(' ') + 1) : all;
  }

 private:
  varlena* value_;
  bool copied_ = false;
};

// Allocates without raising, which spares each value a sigsetjmp.
void* allocate(std::size_t bytes) {
  void* memory = palloc_extended(bytes, MCXT_ALLOC_NO_OOM | MCXT_ALLOC_HUGE);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

Datum make_varlena(std::string_view contents, std::size_t blanks = 0) {
  const std::size_t size = VARHDRSZ + contents.size() + blanks;
  auto* value = static_cast<varlena*>(allocate(size));
  SET_VARSIZE(value, size);
  std::fill_n(std::copy(contents.begin(), contents.end(), VARDATA(value)), blanks, ' ');
  return PointerGetDatum(value);
}

Datum make_text(std::string_view text, std::size_t padded_length) {
  if (padded_length == 0) return make_varlena(text);
  const std::size_t characters =
      std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
  return make_varlena(text, padded_length - std::min(padded_length, characters));
}

// To network order, or back.
std::array<char, sizeof(ItemPointerData)> reordered_tid(const void* tid) {
  std::array<uint16, sizeof(ItemPointerData) / sizeof(uint16)> fields{};
  std::memcpy(fields.data(), tid, sizeof fields);
  for (uint16& field : fields) field = pg_hton16(field);
  return std::bit_cast<std::array<char, sizeof fields>>(fields);
}

// Calls `use` with the bytes by which a device knows a text.
template <typename Use>
auto with_bytes(Datum datum, plan::Type type, bool blank_padded, Use use) {
  switch (type.content) {
    case plan::Content::by_value: {
      std::array<char, sizeof(Datum)> stored{};
      store_att_byval(stored.data(), datum, type.fixed_length);
      return use({stored.data(), type.fixed_length});
    }
    case plan::Content::by_reference:
      return use({static_cast<const char*>(DatumGetPointer(datum)), type.fixed_length});
    case plan::Content::tid:
      return use({reordered_tid(DatumGetPointer(datum)).data(), sizeof(ItemPointerData)});
    default: return use(Contents(datum).text(blank_padded));
  }
}

// PostgreSQL's functions each make something else of a text that is not UTF-8, or has a zero byte.
bool is_damaged(std::string_view text, plan::Type type) {
  if (type.is_opaque()) return false;
  const int valid = pg_encoding_verifymbstr(PG_UTF8, text.data(), static_cast<int>(text.size()));
  return valid != std::ssize(text);
}

plan::Type text_type(Oid type, int32 modifier) {
  const bool is_padded = type == BPCHAROID;
  if (GetDatabaseEncoding() != PG_UTF8 || (is_padded && modifier <= VARHDRSZ)) {
    return {Kind::text, 0, plan::Content::varlena};
  }
  return {Kind::text, is_padded ? static_cast<std::uint32_t>(modifier - VARHDRSZ) : 0};
}

std::optional<plan::Type> uncommon_type(Oid type, int32 modifier) {
  const Oid base = call_postgres([&] { return getBaseTypeAndTypmod(type, &modifier); });
  if (base != type) return device_type(base, modifier);
  // A record names its row type by a number that holds in this session and its workers.
  const bool is_record = type == RECORDOID || type == RECORDARRAYOID;
  if (!is_record && call_postgres([&] { return get_typtype(type) == TYPTYPE_PSEUDO; }))
    return std::nullopt;
  return opaque_type(type);
}

std::optional<plan::Interval> read_interval(Datum datum) {
  const Interval* stored = DatumGetIntervalP(datum);
  constexpr auto most = plan::Interval::max_months;
  if (stored->month < -most || stored->month > most) return std::nullopt;
  return plan::Interval{stored->month, stored->day, stored->time};
}

Datum interval_datum(plan::Interval value) {
  auto* stored =
      new (allocate(sizeof(Interval))) Interval{value.microseconds, value.days, value.months};
  return IntervalPGetDatum(stored);
}

template <typename Value, typename Convert>
std::optional<Datum> unless_null(const std::optional<Value>& value, Convert convert) {
  if (!value) return std::nullopt;
  return convert(*value);
}

}  // namespace

std::optional<plan::Type> device_type(Oid type, int32 modifier) {
  switch (type) {
    case BOOLOID: return plan::Type{Kind::boolean};
    case INT2OID: return plan::Type{Kind::int16};
    case INT4OID: return plan::Type{Kind::int32};
    case INT8OID:
    case MONEYOID:
    case TIMEOID: return plan::Type{Kind::int64};
    case FLOAT4OID: return plan::Type{Kind::float32};
    case FLOAT8OID: return plan::Type{Kind::float64};
    case NUMERICOID: return plan::Type{Kind::numeric};
    case DATEOID: return plan::Type{Kind::date};
    case TIMESTAMPOID:
    case TIMESTAMPTZOID: return plan::Type{Kind::timestamp};
    case INTERVALOID: return plan::Type{Kind::interval};
    case TEXTOID:
    case VARCHAROID:
    case BPCHAROID: return text_type(type, modifier);
    default: return uncommon_type(type, modifier);
  }
}

bool has_composite(Oid type) {
  return call_postgres([&] {
    while (OidIsValid(type) && !type_is_rowtype(type)) {
      type = getBaseType(type);
      type = type_is_multirange(type) ? get_multirange_range(type)
             : type_is_range(type)    ? get_range_subtype(type)
                                      : get_element_type(type);
    }
    return OidIsValid(type);
  });
}

plan::Type opaque_type(Oid type) {
  if (type == TIDOID) return {Kind::text, 0, plan::Content::tid, sizeof(ItemPointerData)};
  int16 length = 0;
  bool by_value = false;
  call_postgres([&] { get_typlenbyval(type, &length, &by_value); });
  if (length < 0) return {Kind::text, 0, plan::Content::varlena};
  return {Kind::text, 0, by_value ? plan::Content::by_value : plan::Content::by_reference,
          static_cast<std::uint16_t>(length)};
}

Datum text_datum(std::string_view text, plan::Type type) {
  if (type.fixed_length == 0) return make_text(text, type.padded_length);
  void* copy = allocate(text.size());
  const bool is_tid = type.content == plan::Content::tid;
  std::memcpy(copy, is_tid ? reordered_tid(text.data()).data() : text.data(), text.size());
  return fetch_att(copy, type.content == plan::Content::by_value, type.fixed_length);
}

[[gnu::flatten]] void append_datums(column::ColumnBuilder& builder, Datums datums) {
  const auto each = [&](auto append) {
    for (std::size_t i = 0; i < datums.values.size(); ++i) {
      datums.is_null(i) ? builder.append_null() : append(datums.values[i]);
    }
  };
  const plan::Type type = builder.type();
  switch (type.kind) {
    case Kind::boolean:
      return each([&](Datum datum) { builder.append_integer(DatumGetBool(datum) ? 1 : 0); });
    case Kind::int16:
      return each([&](Datum datum) { builder.append_integer(DatumGetInt16(datum)); });
    case Kind::int32:
    case Kind::date:
      return each([&](Datum datum) { builder.append_integer(DatumGetInt32(datum)); });
    case Kind::int64:
    case Kind::timestamp:
      return each([&](Datum datum) { builder.append_integer(DatumGetInt64(datum)); });
    case Kind::float32:
      return each([&](Datum datum) { builder.append_floating(DatumGetFloat4(datum)); });
    case Kind::float64:
      return each([&](Datum datum) { builder.append_floating(DatumGetFloat8(datum)); });
    case Kind::numeric:
      return each([&](Datum datum) {
        const Contents stored(datum);
        if (const auto small = read_small_numeric(stored.bytes())) [[likely]] {
          return builder.append_decimal(*small);
        }
        const auto value = read_numeric(stored.bytes());
        value ? builder.append_decimal(*value) : builder.append_unrepresentable();
      });
    case Kind::interval:
      return each([&](Datum datum) {
        const auto value = read_interval(datum);
        value ? builder.append_interval(*value) : builder.append_unrepresentable();
      });
    case Kind::text:
      return each([&](Datum datum) {
        with_bytes(datum, type, false, [&](std::string_view bytes) {
          if (builder.append_text(bytes) && is_damaged(bytes, type)) builder.mark_unrepresentable();
        });
      });
  }
}

std::optional<plan::Value> to_value(Datum datum, bool is_null, plan::Type type, bool blank_padded) {
  if (is_null) return plan::Null{};
  switch (type.kind) {
    case Kind::boolean: return std::int64_t{DatumGetBool(datum) ? 1 : 0};
    case Kind::int16: return std::int64_t{DatumGetInt16(datum)};
    case Kind::int32:
    case Kind::date: return std::int64_t{DatumGetInt32(datum)};
    case Kind::int64:
    case Kind::timestamp: return std::int64_t{DatumGetInt64(datum)};
    case Kind::float32: return double{DatumGetFloat4(datum)};
    case Kind::float64: return DatumGetFloat8(datum);
    case Kind::numeric: return read_numeric(Contents(datum).bytes());
    case Kind::interval: return read_interval(datum);
    case Kind::text:
      return with_bytes(datum, type, blank_padded,
                        [&](std::string_view bytes) -> std::optional<plan::Value> {
                          if (is_damaged(bytes, type)) return std::nullopt;
                          return std::string(bytes);
                        });
  }
  pg_unreachable();
}

std::optional<Datum> to_datum(const column::Column& column, std::size_t row) {
  switch (column.type.kind) {
    case Kind::boolean:
      return unless_null(column.integer(row), [](int64 n) { return BoolGetDatum(n != 0); });
    case Kind::int16:
      return unless_null(column.integer(row),
                         [](int64 n) { return Int16GetDatum(static_cast<int16>(n)); });
    case Kind::int32:
    case Kind::date:
      return unless_null(column.integer(row),
                         [](int64 n) { return Int32GetDatum(static_cast<int32>(n)); });
    case Kind::int64:
    case Kind::timestamp:
      return unless_null(column.integer(row), [](int64 n) { return Int64GetDatum(n); });
    case Kind::float32:
      return unless_null(column.floating(row),
                         [](double x) { return Float4GetDatum(static_cast<float>(x)); });
    case Kind::float64:
      return unless_null(column.floating(row), [](double x) { return Float8GetDatum(x); });
    case Kind::numeric:
      return unless_null(column.decimal(row), [](plan::Decimal value) {
        return make_varlena(StoredNumeric(value).bytes());
      });
    case Kind::interval: return unless_null(column.interval(row), interval_datum);
    case Kind::text:
      return unless_null(column.text(row),
                         [&](std::string_view text) { return text_datum(text, column.type); });
  }
  pg_unreachable();
}

void store_row(column::Row row, TupleTableSlot& slot) {
  for (int i = 0; i < slot.tts_tupleDescriptor->natts; ++i) {
    const std::optional<Datum> value = to_datum(row.batch->columns.at(i), row.number);
    slot.tts_values[i] = value.value_or(0);
    slot.tts_isnull[i] = !value;
  }
}

}  // namespace pg_gpu::postgres
