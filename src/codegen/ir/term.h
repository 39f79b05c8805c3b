#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "plan/type.h"

namespace pg_gpu::codegen {

// The types of generated code, with the integers in order of size.
enum class Word : std::uint8_t { boolean, i32, i64, i128, f32, f64 };

const char* name_of(Word word);

// What is known of a value. It picks the narrowest word, and shows which checks are needless.
struct Bounds {
  Int128 min = 0;
  Int128 max = 0;

  bool is_point() const { return min == max; }
  bool contains(Bounds other) const { return min <= other.min && other.max <= max; }
  UInt128 size() const { return static_cast<UInt128>(max - min) + 1; }
  Int128 magnitude() const { return max > -min ? max : -min; }
};

template <typename Integer>
inline constexpr Bounds bounds_of{std::numeric_limits<Integer>::min(),
                                  std::numeric_limits<Integer>::max()};

// No integer may leave these, so that sums and differences of two always fit 128 bits.
inline constexpr Bounds widest{-(Int128{1} << 125), Int128{1} << 125};

// For every address, so that a kernel's text does not depend on where memory happens to lie.
inline constexpr Bounds addresses{0, (Int128{1} << 57) - 1};

Bounds hull(Bounds left, Bounds right);
// The part of `bounds` that lies in `limits`, or else the nearest limit.
Bounds clamp(Bounds bounds, Bounds limits);
Word word_for(Bounds bounds);
int bit_length(UInt128 value);

// A number in generated code: a variable's name, or an expression as cheap as one. It keeps to its
// bounds in rows that count, and holds anything at all where it is NULL or masked out. A float's
// bounds are those of its ordered bits.
struct Term {
  std::string text = "0";
  Word word = Word::i32;
  Bounds bounds;

  // The text, converted if need be.
  std::string as(Word wanted) const;
};

// A constant that belongs to the query's shape, and may stand in the text.
Term literal(Int128 value);

// A condition in generated code, likewise a name or as cheap as one.
using Flag = std::string;
inline const Flag always = "true";
inline const Flag never = "false";

Flag negation(const Flag& flag);

}  // namespace pg_gpu::codegen
