#pragma once

// The few operations that each device spells differently. All atomics are relaxed.

#include "kernels/abi.h"

namespace pg_gpu::kernel {

#ifdef __CUDACC__

// Of memory that no kernel writes while this one runs.
template <typename T>
KERNEL_CODE T load(const T* source) {
  if constexpr (sizeof(T) > sizeof(u64)) {
    return *source;
  } else {
    return __ldg(source);
  }
}

// Of a word that other threads may be writing.
template <typename T>
KERNEL_CODE T load_shared(const T* source) {
  return *static_cast<const volatile T*>(source);
}

KERNEL_CODE u64 atomic_add(u64* word, u64 value) { return atomicAdd(word, value); }
KERNEL_CODE u32 atomic_or(u32* word, u32 bits) { return atomicOr(word, bits); }
KERNEL_CODE u32 atomic_and(u32* word, u32 bits) { return atomicAnd(word, bits); }
KERNEL_CODE u32 atomic_exchange(u32* word, u32 value) { return atomicExch(word, value); }
KERNEL_CODE u64 compare_and_swap(u64* word, u64 expected, u64 value) {
  return atomicCAS(word, expected, value);
}

KERNEL_CODE u64 aligned_word(u64 address) { return load(at_address<const u64>(address)); }
// The first `count` bytes of a word, to any address.
KERNEL_CODE void store_bytes(u8* target, u64 word, u32 count) {
  for (u32 i = 0; i < count; ++i, word >>= 8) target[i] = word;
}
KERNEL_CODE u32 lowest_bit(u64 word) { return __ffsll(static_cast<i64>(word)) - 1; }
KERNEL_CODE i32 leading_zeros(u64 word) { return __clzll(static_cast<i64>(word)); }
KERNEL_CODE u64 bytes_reversed(u64 word) {
  return u64{__byte_perm(word, 0, 0x0123)} << 32 | __byte_perm(word >> 32, 0, 0x0123);
}

KERNEL_CODE f64 round_half_even(f64 value) { return rint(value); }
KERNEL_CODE f64 round_down(f64 value) { return floor(value); }
KERNEL_CODE f64 square_root(f64 value) { return __dsqrt_rn(value); }

KERNEL_CODE i32 float_bits(f32 value) { return __float_as_int(value); }
KERNEL_CODE i64 float_bits(f64 value) { return __double_as_longlong(value); }
KERNEL_CODE f32 float_of_bits(i32 bits) { return __int_as_float(bits); }
KERNEL_CODE f64 float_of_bits(i64 bits) { return __longlong_as_double(bits); }

#else

template <typename T>
KERNEL_CODE T load(const T* source) {
  return *source;
}

template <typename T>
KERNEL_CODE T load_shared(const T* source) {
  return __atomic_load_n(source, __ATOMIC_RELAXED);
}

// NOLINTBEGIN(readability-non-const-parameter): the builtins write through these.
KERNEL_CODE u64 atomic_add(u64* word, u64 value) {
  return __atomic_fetch_add(word, value, __ATOMIC_RELAXED);
}
KERNEL_CODE u32 atomic_or(u32* word, u32 bits) {
  return __atomic_fetch_or(word, bits, __ATOMIC_RELAXED);
}
KERNEL_CODE u32 atomic_and(u32* word, u32 bits) {
  return __atomic_fetch_and(word, bits, __ATOMIC_RELAXED);
}
KERNEL_CODE u32 atomic_exchange(u32* word, u32 value) {
  return __atomic_exchange_n(word, value, __ATOMIC_RELAXED);
}
KERNEL_CODE u64 compare_and_swap(u64* word, u64 expected, u64 value) {
  __atomic_compare_exchange_n(word, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}
// NOLINTEND(readability-non-const-parameter)

KERNEL_CODE u64 aligned_word(u64 address) {
  u64 word = 0;
  __builtin_memcpy(&word, at_address<const u8>(address), sizeof(word));
  return word;
}
KERNEL_CODE void store_bytes(u8* target, u64 word, u32 count) {
  if (count == sizeof(word)) {
    __builtin_memcpy(target, &word, sizeof(word));
  } else {
    for (u32 i = 0; i < count; ++i, word >>= 8) target[i] = word;
  }
}
KERNEL_CODE u32 lowest_bit(u64 word) { return __builtin_ctzll(word); }
KERNEL_CODE i32 leading_zeros(u64 word) { return word == 0 ? 64 : __builtin_clzll(word); }
KERNEL_CODE u64 bytes_reversed(u64 word) { return __builtin_bswap64(word); }

KERNEL_CODE f64 round_half_even(f64 value) { return __builtin_rint(value); }
KERNEL_CODE f64 round_down(f64 value) { return __builtin_floor(value); }
KERNEL_CODE f64 square_root(f64 value) { return __builtin_sqrt(value); }

KERNEL_CODE i32 float_bits(f32 value) { return __builtin_bit_cast(i32, value); }
KERNEL_CODE i64 float_bits(f64 value) { return __builtin_bit_cast(i64, value); }
KERNEL_CODE f32 float_of_bits(i32 bits) { return __builtin_bit_cast(f32, bits); }
KERNEL_CODE f64 float_of_bits(i64 bits) { return __builtin_bit_cast(f64, bits); }

#endif

template <typename T>
KERNEL_CODE T element(u64 address, u64 index) {
  return load(at_address<const T>(address) + index);
}

KERNEL_CODE u32 as_unsigned(i32 value) { return value; }
KERNEL_CODE u64 as_unsigned(i64 value) { return value; }
KERNEL_CODE u128 as_unsigned(i128 value) { return value; }

template <typename T, typename Index>
KERNEL_CODE T element_if(bool wanted, u64 address, Index index) {
  return wanted ? element<T>(address, as_unsigned(index)) : 0;
}

KERNEL_CODE bool bit_at(u64 address, u64 index) {
  return (element<u32>(address, index / 32) >> index % 32 & 1) != 0;
}

// Makes a word that is still 0 hold `value`; returns what it holds afterwards. Such a word never
// changes again, so a stale read can only be 0, and may come from a cache.
KERNEL_CODE u64 claim(u64* word, u64 value) {
#ifdef __CUDACC__
  u64 held = *word;
#else
  u64 held = load_shared(word);
#endif
  if (held == 0) held = compare_and_swap(word, 0, value);
  return held == 0 ? value : held;
}

}  // namespace pg_gpu::kernel
