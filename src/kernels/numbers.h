#pragma once

// Arithmetic that generated code calls. All of it is total: a row that a filter or a CASE has
// masked out is computed too, with whatever its values are, and only its faults are ignored.

#include "kernels/intrinsics.h"

namespace pg_gpu::kernel {

template <typename T>
KERNEL_CODE T wrapping_add(T left, T right) {
  return as_unsigned(left) + as_unsigned(right);
}

template <typename T>
KERNEL_CODE T wrapping_subtract(T left, T right) {
  return as_unsigned(left) - as_unsigned(right);
}

template <typename T>
KERNEL_CODE T quotient(T dividend, T divisor) {
  if (divisor == -1) return -dividend;
  return divisor == 0 ? 0 : dividend / divisor;
}

template <typename T>
KERNEL_CODE T remainder_of(T dividend, T divisor) {
  return divisor == 0 || divisor == -1 ? 0 : dividend % divisor;
}

// Whether a product might pass 2^125, the widest that a value may be.
KERNEL_CODE bool product_too_wide(i128 left, i128 right) {
  const f64 product = static_cast<f64>(left) * static_cast<f64>(right);
  return product > 4e37 || product < -4e37;
}

template <typename T>
KERNEL_CODE bool in_sorted(u64 address, u64 count, T value) {
  u64 first = 0;
  while (count > 1) {
    const u64 half = count / 2;
    if (element<T>(address, first + half) <= value) first += half;
    count -= half;
  }
  return element<T>(address, first) == value;
}

KERNEL_CODE u64 mix(u64 hash, u64 value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
  return hash ^ hash >> 32;
}

// Floats, as column::ordered_bits stores them.

KERNEL_CODE i32 flip_if_negative(i32 bits) { return bits < 0 ? bits ^ 0x7fffffff : bits; }
KERNEL_CODE i64 flip_if_negative(i64 bits) { return bits < 0 ? bits ^ 0x7fffffffffffffff : bits; }

template <typename Float>
KERNEL_CODE bool is_nan(Float value) {
  return value != value;  // NOLINT(misc-redundant-expression)
}

KERNEL_CODE i32 ordered_bits(f32 value) {
  return is_nan(value) ? 0x7fc00000 : flip_if_negative(float_bits(value));
}
KERNEL_CODE i64 ordered_bits(f64 value) {
  return is_nan(value) ? 0x7ff8000000000000 : flip_if_negative(float_bits(value));
}

template <typename Bits>
KERNEL_CODE auto float_of_ordered(Bits bits) {
  return float_of_bits(flip_if_negative(bits));
}

KERNEL_CODE f32 magnitude(f32 value) { return float_of_bits(float_bits(value) & 0x7fffffff); }
KERNEL_CODE f64 magnitude(f64 value) {
  return float_of_bits(float_bits(value) & 0x7fffffffffffffff);
}

KERNEL_CODE bool is_infinite(f32 value) { return float_bits(magnitude(value)) == 0x7f800000; }
KERNEL_CODE bool is_infinite(f64 value) {
  return float_bits(magnitude(value)) == 0x7ff0000000000000;
}

// Where PostgreSQL reports a float's overflow or underflow.

template <typename Float>
KERNEL_CODE bool sum_fails(Float left, Float right, Float result) {
  return is_infinite(result) && !is_infinite(left) && !is_infinite(right);
}

template <typename Float>
KERNEL_CODE bool product_fails(Float left, Float right, Float result) {
  return sum_fails(left, right, result) || (result == 0 && left != 0 && right != 0);
}

template <typename Float>
KERNEL_CODE bool quotient_fails(Float left, Float right, Float result) {
  return (is_infinite(result) && !is_infinite(left) && right != 0) ||
         (result == 0 && left != 0 && !is_infinite(right));
}

KERNEL_CODE bool narrowing_fails(f64 value, f32 result) {
  return (is_infinite(result) && !is_infinite(value)) || (result == 0 && value != 0);
}

// The greatest distance up to `most` at which `holds`, which it does at all smaller ones, or 0. The
// search gallops, so a short distance is found quickly.
template <typename Holds>
KERNEL_CODE u32 reach(u32 most, Holds holds) {
  u32 distance = 0;
  u32 leap = 1;
  for (; leap <= most - distance && holds(distance + leap); leap *= 2) distance += leap;
  for (leap /= 2; leap > 0; leap /= 2) {
    if (leap <= most - distance && holds(distance + leap)) distance += leap;
  }
  return distance;
}

}  // namespace pg_gpu::kernel
