#pragma once

// Steps that move values and need no generated code. Each is called once for every row.

#include "kernels/text.h"

namespace pg_gpu::kernel {

// Gathers rows of several arrays, whose elements are `width` bytes each.
struct GatherRows {
  static constexpr const char* name = "gather";
  static constexpr u32 most_arrays = 16;

  struct Array {
    const void* source;
    void* target;
    u32 width;
    u32 target_stride = 1;
  };

  Array arrays[most_arrays];
  u32 array_count;
  const u32* order;  // Or null, for the rows as they lie.
  u32 first;
  const u64* places;  // Where each row goes, if below `room`; or null, for end to end.
  u32 room;

  KERNEL_CODE void operator()(u32 row) const {
    const u32 from = order == nullptr ? first + row : order[first + row];
    const u64 to = places == nullptr ? row : places[row];
    if (to >= room) return;
    for (u32 i = 0; i < array_count; ++i) {
      switch (arrays[i].width) {
        case 1: copy<u8>(arrays[i], from, to); break;
        case 2: copy<u16>(arrays[i], from, to); break;
        case 4: copy<u32>(arrays[i], from, to); break;
        case 8: copy<u64>(arrays[i], from, to); break;
        default: copy<u128>(arrays[i], from, to);
      }
    }
  }

  template <typename T>
  static KERNEL_CODE void copy(const Array& array, u32 from, u32 to) {
    static_cast<T*>(array.target)[u64{to} * array.target_stride] =
        static_cast<const T*>(array.source)[from];
  }
};

// Sets a few words of a large array.
struct StoreWords {
  static constexpr const char* name = "store words of";

  struct Entry {
    u64 index;
    u64 word;
  };

  const Entry* entries;
  u64* array;

  KERNEL_CODE void operator()(u32 row) const { array[entries[row].index] = entries[row].word; }
};

// In a TextPool, with its length.
KERNEL_CODE u32 pooled_bytes(Text text) {
  return text.length + (text.length < long_text_mark ? 1 : 5);
}

KERNEL_CODE void write_pooled(Text text, u8* next) {
  if (text.length < long_text_mark) {
    *next++ = text.length;
  } else {
    *next++ = long_text_mark;
    for (u32 shift = 0; shift < 32; shift += 8) *next++ = text.length >> shift;
  }
  if (text.length != 0) __builtin_memcpy(next, text.bytes, text.length);
}

// Both take codes that are a text's address plus one, or 0 for NULL, and are for making a TextPool.
struct MeasureTexts {
  static constexpr const char* name = "measure texts of";

  const u64* codes;
  u32* sizes;

  KERNEL_CODE void operator()(u32 row) const {
    sizes[row] = codes[row] == 0 ? 0 : pooled_bytes(text_at(codes[row] - 1));
  }
};

struct CopyTexts {
  static constexpr const char* name = "copy texts of";

  const u64* codes;
  const i64* offsets;
  u8* pool;
  u64* copies = nullptr;  // For their codes, if those are wanted.

  KERNEL_CODE void operator()(u32 row) const {
    if (codes[row] == 0) return;
    write_pooled(text_at(codes[row] - 1), pool + offsets[row]);
    if (copies != nullptr) copies[row] = reinterpret_cast<u64>(pool) + offsets[row] + 1;
  }
};

// Gives each row the offset of its room in a buffer, whose size is Status::produced.
struct ReserveRoom {
  static constexpr const char* name = "reserve room for";
  static constexpr u32 rows_of_a_call = 64;

  const u32* sizes;
  u32 rows;
  i64* offsets;
  Status* status;

  KERNEL_CODE void operator()(u32 call) const {
    const u32 first = call * rows_of_a_call;
    const u32 end = rows - first < rows_of_a_call ? rows : first + rows_of_a_call;
    u64 bytes = 0;
    for (u32 row = first; row < end; ++row) bytes += sizes[row];
    u64 next = atomic_add(&status->produced, bytes);
    for (u32 row = first; row < end; next += sizes[row++]) offsets[row] = static_cast<i64>(next);
  }
};

}  // namespace pg_gpu::kernel
