#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "postgres/types/datum.h"

extern "C" {
#include "access/htup_details.h"
}

namespace pg_gpu::postgres {

struct StoredAttribute {
  std::int16_t length;
  std::uint8_t alignment;  // In bytes.
  bool by_value;
  NullableDatum missing;  // For tuples written before the column was added.
};

// Takes up to a page of tuples apart, an attribute at a time. Unlike in heap_deform_tuple, each
// loop then meets one type, and no step waits for the one before it.
class Deformer {
 public:
  void start(std::span<const HeapTupleHeader> tuples);
  // The tuples' next attribute, until the next call.
  Datums next(const StoredAttribute& attribute);

 private:
  template <typename Take>
  Datums take_all(const StoredAttribute& attribute, Take take);

  std::span<const HeapTupleHeader> tuples_;
  int number_ = 0;
  int always_present_ = 0;  // No tuple lacks an attribute below this one, or has it NULL.
  std::array<std::uintptr_t, MaxHeapTuplesPerPage> places_{};
  std::array<Datum, MaxHeapTuplesPerPage> values_{};
  std::array<bool, MaxHeapTuplesPerPage> nulls_{};
};

}  // namespace pg_gpu::postgres
