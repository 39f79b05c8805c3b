#pragma once

// Every operation of the intermediate representation, each with its one meaning. The printer writes
// that expression into a kernel's text, and the interpreters are compiled from it.

#include "kernels/calendar.h"
#include "kernels/join_table.h"
#include "kernels/like.h"
#include "kernels/numerics.h"
#include "kernels/strings.h"
#include "kernels/window.h"
#include "kernels/zone.h"

namespace pg_gpu::kernel {

// How freely an interpreter may run an operation.
enum class Cost : u8 {
  cheap,   // Takes any operands, so it may run on rows that were dropped, as a vector.
  loads,   // Reads memory, and does little else.
  costly,  // Runs row by row.
  acts,    // Writes memory, or reads what others write. It is never merged, moved or left out.
};

// What `T` may be, in an interpreter. Integers of up to 64 bits are all `narrow` there.
enum class Class : u8 { narrow, wide, float32, float64 };

// Sets of classes, with a bit for each. An operation with no `T` is `fixed`.
enum Classes : u8 { fixed = 1, integers = 3, floats = 12, numbers = 15 };

// X(name, cost, classes of T, result, parameters, meaning). An integer that overflows its type may
// become any other, unless the operation says that it wraps.
// clang-format off
#define KERNEL_OPERATIONS(X) \
  /* Conversions. */ \
  X(from_flag, cheap, fixed, i32, (bool x), i32(x)) \
  X(to_i64, cheap, numbers, i64, (T x), i64(x)) \
  X(to_i128, cheap, fixed, i128, (T x), i128(x)) \
  X(to_f32, cheap, numbers, f32, (T x), f32(x)) \
  X(to_f64, cheap, numbers, f64, (T x), f64(x)) \
  X(unsigned_to_i128, cheap, fixed, i128, (u64 x), i128(x)) \
  /* Logic. */ \
  X(both, cheap, fixed, bool, (bool x, bool y), x & y) \
  X(either, cheap, fixed, bool, (bool x, bool y), x | y) \
  X(select, cheap, numbers, T, (bool condition, T x, T y), condition ? x : y) \
  X(less, cheap, numbers, bool, (T x, T y), x < y) \
  X(less_equal, cheap, numbers, bool, (T x, T y), x <= y) \
  X(equal, cheap, numbers, bool, (T x, T y), x == y) \
  X(not_equal, cheap, numbers, bool, (T x, T y), x != y) \
  /* Arithmetic. */ \
  X(add, cheap, numbers, T, (T x, T y), x + y) \
  X(subtract, cheap, numbers, T, (T x, T y), x - y) \
  X(multiply, cheap, numbers, T, (T x, T y), x * y) \
  X(wrapping_add, cheap, integers, T, (T x, T y), wrapping_add(x, y)) \
  X(wrapping_subtract, cheap, integers, T, (T x, T y), wrapping_subtract(x, y)) \
  X(quotient, costly, integers, T, (T x, T y), quotient(x, y)) \
  X(remainder, costly, integers, T, (T x, T y), remainder_of(x, y)) \
  X(shift_right, cheap, integers, T, (T x, i32 bits), x >> bits) \
  X(bit_and, cheap, integers, T, (T x, T y), x & y) \
  X(product_too_wide, costly, fixed, bool, (i128 x, i128 y), product_too_wide(x, y)) \
  /* Floats. */ \
  X(divide, costly, floats, T, (T x, T y), x / y) \
  X(negate, costly, floats, T, (T x), -x) \
  X(magnitude, costly, floats, T, (T x), magnitude(x)) \
  X(square_root, costly, fixed, f64, (f64 x), square_root(x)) \
  X(round_half_even, costly, fixed, f64, (f64 x), round_half_even(x)) \
  X(round_down, costly, fixed, f64, (f64 x), round_down(x)) \
  X(round_up, costly, fixed, f64, (f64 x), -round_down(-x)) \
  X(round_to_zero, costly, fixed, f64, (f64 x), x < 0 ? -round_down(-x) : round_down(x)) \
  X(is_infinite, costly, floats, bool, (T x), is_infinite(x)) \
  X(sum_fails, costly, floats, bool, (T x, T y, T result), sum_fails(x, y, result)) \
  X(product_fails, costly, floats, bool, (T x, T y, T result), product_fails(x, y, result)) \
  X(quotient_fails, costly, floats, bool, (T x, T y, T result), quotient_fails(x, y, result)) \
  X(narrowing_fails, costly, fixed, bool, (f64 x, f32 result), narrowing_fails(x, result)) \
  X(float_bits, cheap, fixed, i64, (f64 x), float_bits(x)) \
  X(float_of_bits, cheap, fixed, f64, (i64 bits), float_of_bits(bits)) \
  X(ordered_bits, cheap, floats, i64, (T x), ordered_bits(x)) \
  X(f32_of_ordered, cheap, fixed, f32, (i32 bits), float_of_ordered(bits)) \
  X(f64_of_ordered, cheap, fixed, f64, (i64 bits), float_of_ordered(bits)) \
  /* Numerics. */ \
  X(stand_in, costly, fixed, f64, (i128 digits), stand_in(digits)) \
  X(special_digits, costly, fixed, i128, (f64 x), special_digits(x)) \
  X(leading_group, costly, integers, i32, (T size, i32 scale), leading_group(size, scale)) \
  X(quotient_scale, costly, fixed, i32, (i32 x, i32 y), quotient_scale(x, y)) \
  X(power_of_ten, costly, fixed, i128, (i32 exponent), power_of_ten(exponent)) \
  X(shifted_quotient, costly, fixed, i128, (i128 x, i128 y, i32 shift), \
    shifted_quotient(x, y, shift)) \
  X(shifted_root, costly, fixed, i128, (i128 x, i32 shift), shifted_root(x, shift)) \
  X(printed_float, costly, fixed, i128, (f64 x, i32 precision), printed_float(x, precision)) \
  /* Dates and zones. */ \
  X(year_of, costly, fixed, i32, (i32 days), civil_date(days).year) \
  X(month_of, costly, fixed, i32, (i32 days), civil_date(days).month) \
  X(day_of_month, costly, fixed, i32, (i32 days), civil_date(days).day) \
  X(first_of_month, costly, fixed, i32, (i32 year, i32 month), first_of_month(year, month)) \
  X(offset_at, costly, fixed, i64, (u64 changes, u64 count, i64 time), \
    Clocks<Zone>{{changes, count}}.offset_at(time)) \
  X(offset_when_showing, costly, fixed, i64, (u64 changes, u64 count, i64 time), \
    Clocks<Zone>{{changes, count}}.offset_when_showing(time)) \
  X(own_offset_at, costly, fixed, i64, (u64 changes, i64 time), \
    Clocks<ZoneInText>{{text_at(changes)}}.offset_at(time)) \
  X(own_offset_when_showing, costly, fixed, i64, (u64 changes, i64 time), \
    Clocks<ZoneInText>{{text_at(changes)}}.offset_when_showing(time)) \
  /* Texts. */ \
  X(equal_texts, costly, fixed, bool, (u64 x, u64 y), equal_texts(x, y)) \
  X(compare_texts, costly, fixed, i32, (u64 x, u64 y), compare_texts(x, y)) \
  X(in_sorted_texts, costly, fixed, bool, (u64 texts, u64 count, u64 text), \
    in_sorted_texts(texts, count, text)) \
  X(like, costly, fixed, bool, (u64 text, u32 padded, u64 pattern), like(text, padded, pattern)) \
  X(byte_count, costly, fixed, i32, (u64 text), text_at(text).length) \
  X(character_count, costly, fixed, i32, (u64 text), character_count(text_at(text))) \
  X(slice, costly, fixed, i64, (u64 text, i64 first, i64 end), slice(text_at(text), first, end)) \
  X(text_sort_word, costly, fixed, i64, (u64 text, u32 first), \
    text_sort_word(text_at(text), first)) \
  X(position, costly, fixed, i32, (u64 text, u64 sought), \
    position(text_at(text), text_at(sought))) \
  X(starts_with, costly, fixed, bool, (u64 text, u64 sought), \
    has_at(text_at(text), 0, text_at(sought))) \
  X(trimmed, costly, fixed, i64, (u64 text, u64 set, bool at_start, bool at_end), \
    trimmed(text_at(text), text_at(set), at_start, at_end)) \
  X(field_of, costly, fixed, i64, (u64 text, u64 separator, i64 number), \
    field_of(text_at(text), text_at(separator), number)) \
  /* Texts and a CharacterMap. */ \
  X(has_doubtful, costly, fixed, bool, (u64 text, u64 map), has_doubtful(text_at(text), {map})) \
  X(is_accepted, costly, fixed, bool, (u64 text, u64 map), is_accepted(text_at(text), {map})) \
  X(cut, costly, fixed, i64, (u64 text, u64 head, u64 tail, u32 how), \
    cut(text_at(text), {head}, {tail}, (how & 1) != 0, (how & 2) != 0)) \
  X(compare_weights, costly, fixed, i32, (u64 x, u64 y, u64 map), \
    compare_weights(text_at(x), text_at(y), {map})) \
  /* Making texts. */ \
  X(reserve_text, acts, fixed, i64, (bool wanted, u64 stripes, u64 row, u32 length), \
    wanted ? reserve_text(stripes, row, length) : 0) \
  X(reserved_address, costly, fixed, i64, (u64 starts, u64 reservation), \
    reserved_address(starts, reservation)) \
  X(put_length, acts, fixed, i64, (bool writes, u64 end, u64 length), \
    put_length(writes, end, length)) \
  X(put_text, acts, fixed, i64, (bool writes, u64 end, u64 text), \
    put_text(writes, end, text_at(text))) \
  X(put_mapped, acts, fixed, i64, (bool writes, u64 end, u64 text, u64 map), \
    put_mapped(writes, end, text_at(text), {map})) \
  X(put_replaced, acts, fixed, i64, (bool writes, u64 end, u64 text, u64 from, u64 to), \
    put_replaced(writes, end, text_at(text), text_at(from), text_at(to))) \
  X(put_cycled, acts, fixed, i64, (bool writes, u64 end, u64 text, i64 count), \
    put_cycled(writes, end, text_at(text), count)) \
  X(put_digits, acts, fixed, i64, (bool writes, u64 end, i64 number), \
    put_digits(writes, end, number)) \
  /* Hashes. */ \
  X(hash_text, costly, fixed, i64, (u64 text), hash_text(text)) \
  X(mix, cheap, fixed, i64, (u64 hash, u64 x), mix(hash, x)) \
  X(high_word, cheap, integers, i64, (T x), i64(i128(x) >> 64)) \
  X(shift_right_unsigned, cheap, fixed, i64, (u64 x, i32 bits), x >> bits) \
  /* Arrays. Each gives 0, and reads nothing, where it is not wanted. */ \
  X(load_u8, loads, fixed, i32, (bool wanted, u64 array, T i), element_if<u8>(wanted, array, i)) \
  X(load_u16, loads, fixed, i32, (bool wanted, u64 array, T i), element_if<u16>(wanted, array, i)) \
  X(load_u32, loads, fixed, i64, (bool wanted, u64 array, T i), element_if<u32>(wanted, array, i)) \
  X(load_u64, loads, fixed, i64, (bool wanted, u64 array, T i), element_if<u64>(wanted, array, i)) \
  X(load_u128, loads, fixed, i128, (bool wanted, u64 array, T i), \
    element_if<u128>(wanted, array, i)) \
  X(in_sorted, costly, fixed, bool, (bool wanted, u64 array, u64 count, i128 x), \
    wanted && in_sorted(array, count, x)) \
  /* Joins. */ \
  X(bit_at, loads, fixed, bool, (u64 bitmap, T key), bit_at(bitmap, as_unsigned(key))) \
  X(in_filter, loads, fixed, bool, (u64 bitmap, u64 shift, T key), \
    in_filter(bitmap, shift, as_unsigned(key))) \
  X(find_hashed, costly, fixed, i32, (bool wanted, u64 slots, u64 shift, u64 mask, u64 key), \
    wanted ? find_hashed(slots, shift, mask, key) : 0) \
  X(is_marked, acts, fixed, bool, (u64 marks, u32 place), is_marked(marks, place)) \
  X(mark, acts, fixed, bool, (u64 marks, u32 place), mark(marks, place)) \
  /* Groups and windows. */ \
  X(intern, acts, fixed, i64, (bool wanted, u64 set, u64 capacity, u64 text), \
    wanted ? intern(set, capacity, text) : 0) \
  X(is_new_bit, acts, fixed, bool, (bool wanted, u64 bitmap, u64 key), \
    wanted && is_new_bit(bitmap, key)) \
  X(start_of_key, loads, fixed, i32, (u64 edges, u32 place), start_of_key(edges, place)) \
  X(end_of_key, loads, fixed, i32, (u64 edges, u32 place), end_of_key(edges, place)) \
  X(merged, costly, fixed, i64, (i32 merge, u64 x, u64 y), merged(Merge(merge), x, y)) \
  X(tree_total, costly, fixed, i64, \
    (i32 merge, u64 leaves, u64 branches, u64 rows, u64 first, u64 end), \
    TotalTree{Merge(merge), leaves, branches, rows}.total(first, end))
// clang-format on

#define KERNEL_NAME(name, ...) name,
enum class Op : u8 { KERNEL_OPERATIONS(KERNEL_NAME) count };
#undef KERNEL_NAME

}  // namespace pg_gpu::kernel
