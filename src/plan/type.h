#pragma once

#include <compare>
#include <cstdint>

namespace pg_gpu {

using Int128 = __int128_t;
using UInt128 = __uint128_t;

}  // namespace pg_gpu

namespace pg_gpu::plan {

enum class Kind : std::uint8_t {
  boolean,
  int16,
  int32,
  int64,
  float32,
  float64,
  numeric,    // Exact. Its scale belongs to the data, not to the type.
  date,       // Days since 2000-01-01; the extremes of int32 are the infinities.
  timestamp,  // Microseconds since then, with or without zone; int64's extremes likewise.
  interval,
  text,  // Bytes; see Content.
};

// What a text's bytes are. All but characters are a value of some other type as PostgreSQL holds
// it, which a device can only carry along, and compare by its bytes.
// A tid has its highest bytes first, so that those give its order too.
enum class Content : std::uint8_t { characters, varlena, by_reference, by_value, tid };

struct Type {
  Kind kind = Kind::boolean;
  // char(n) is held without its trailing blanks, which only LIKE and output see. This is its n.
  std::uint32_t padded_length = 0;
  Content content = Content::characters;  // UTF-8.
  std::uint16_t fixed_length = 0;         // In bytes, of the last three kinds of content.

  constexpr bool is_opaque() const { return content != Content::characters; }

  bool operator==(const Type&) const = default;
};

constexpr bool is_whole_number(Kind kind) {
  return kind == Kind::int16 || kind == Kind::int32 || kind == Kind::int64 || kind == Kind::date;
}

constexpr bool is_float(Kind kind) { return kind == Kind::float32 || kind == Kind::float64; }

// Whether equal values may print differently, as 1.0 and 1.00 do, or 1 day and 24 hours. Such a
// value has a second integer, its representation: a numeric's display scale, an interval's months
// and days.
constexpr bool has_representations(Kind kind) {
  return kind == Kind::numeric || kind == Kind::interval;
}

// How texts are ordered: by their bytes, or in a way that only the backend can apply, and that the
// engine knows by PostgreSQL's OIDs. Equality is always of bytes.
struct Collation {
  std::uint32_t id = 0;
  std::uint32_t less_than = 0;  // For an opaque value: its type's operator.
  // If its order follows from weights of characters: a hash of its locale, whatever the database.
  std::uint64_t locale = 0;

  auto operator<=>(const Collation&) const = default;
};
inline constexpr Collation bytewise{};

}  // namespace pg_gpu::plan
