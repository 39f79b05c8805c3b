#pragma once

#include <cstdint>
#include <limits>

#include "plan/type.h"

namespace pg_gpu::codegen {

// The types of generated code, with the integers in order of size.
enum class Word : std::uint8_t { boolean, i32, i64, i128, f32, f64 };

constexpr bool is_narrow(Word word) { return word == Word::i32 || word == Word::i64; }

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

// Of rows in a chunk or a table, whether counted from 0 or from 1.
inline constexpr Bounds row_numbers{0, bounds_of<std::int32_t>.max};

Bounds hull(Bounds left, Bounds right);
// The part of `bounds` that lies in `limits`, or else the nearest limit.
Bounds clamp(Bounds bounds, Bounds limits);
Word word_for(Bounds bounds);
int bit_length(UInt128 value);

// What an instruction takes.
struct Operand {
  enum class Kind : std::uint8_t { literal, argument, result };

  // A literal itself (a float as the bits of a double), or else the number of an argument or of the
  // instruction whose result it is.
  Int128 value = 0;
  Kind kind = Kind::literal;
  Word word = Word::i32;
  bool negated = false;  // Only a flag is.

  bool operator==(const Operand&) const = default;
};

// A number in generated code. It keeps to its bounds in rows that count, and holds anything at all
// where it is NULL or masked out. A float's bounds are those of its ordered bits.
struct Term : Operand {
  Bounds bounds;
};

// Constants that belong to the query's shape, and may stand in a kernel's text.
Term literal(Int128 value);
Operand float_literal(double value);

// A condition in generated code.
struct Flag : Operand {
  constexpr explicit Flag(const Operand& boolean) : Operand(boolean) {}
};
inline constexpr Flag always{Operand{1, Operand::Kind::literal, Word::boolean}};
inline constexpr Flag never{Operand{0, Operand::Kind::literal, Word::boolean}};

Flag negation(Flag flag);

}  // namespace pg_gpu::codegen
