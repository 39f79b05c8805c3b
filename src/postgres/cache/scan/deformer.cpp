#include "postgres/cache/scan/deformer.h"

#include <algorithm>
#include <type_traits>

namespace pg_gpu::postgres {
namespace {

// The first attribute that the tuple lacks or may have NULL.
int first_gap(HeapTupleHeader tuple) {
  const int stored = HeapTupleHeaderGetNatts(tuple);
  return (tuple->t_infomask & HEAP_HASNULL) != 0 ? 0 : stored;
}

inline Datum take_varlena(std::uintptr_t& place, int alignment) {
  // One with a one-byte header is not aligned. Padding is zero, which that header is not.
  const bool is_padding = *static_cast<const char*>(DatumGetPointer(place)) == 0;
  const Datum value = is_padding ? TYPEALIGN(alignment, place) : place;
  place = value + VARSIZE_ANY(DatumGetPointer(value));
  return value;
}

inline Datum take_fixed(std::uintptr_t& place, int alignment, int length, bool by_value) {
  const Datum value = TYPEALIGN(alignment, place);
  place = att_addlength_pointer(value, length, DatumGetPointer(value));
  return fetch_att(DatumGetPointer(value), by_value, length);
}

}  // namespace

void Deformer::start(std::span<const HeapTupleHeader> tuples) {
  tuples_ = tuples;
  number_ = 0;
  always_present_ = MaxHeapAttributeNumber;
  for (std::size_t i = 0; i < tuples.size(); ++i) {
    places_[i] = PointerGetDatum(tuples[i]) + tuples[i]->t_hoff;
    always_present_ = std::min(always_present_, first_gap(tuples[i]));
  }
}

template <typename Take>
Datums Deformer::take_all(const StoredAttribute& attribute, Take take) {
  const std::size_t count = tuples_.size();
  const int number = number_++;
  if (number < always_present_) {
    for (std::size_t i = 0; i < count; ++i) values_[i] = take(places_[i]);
    return {{values_.data(), count}, nullptr};
  }
  for (std::size_t i = 0; i < count; ++i) {
    HeapTupleHeader tuple = tuples_[i];
    if (number >= static_cast<int>(HeapTupleHeaderGetNatts(tuple))) {
      values_[i] = attribute.missing.value;
      nulls_[i] = attribute.missing.isnull;
      continue;
    }
    nulls_[i] = (tuple->t_infomask & HEAP_HASNULL) != 0 && att_isnull(number, tuple->t_bits);
    values_[i] = nulls_[i] ? 0 : take(places_[i]);
  }
  return {{values_.data(), count}, nulls_.data()};
}

Datums Deformer::next(const StoredAttribute& attribute) {
  const int alignment = attribute.alignment;
  const auto of_length = [&](auto length) {
    return take_all(attribute, [=](std::uintptr_t& place) {
      return take_fixed(place, alignment, length, true);
    });
  };
  if (attribute.length == -1) {
    return take_all(attribute,
                    [=](std::uintptr_t& place) { return take_varlena(place, alignment); });
  }
  // The commonest lengths get loops of their own.
  if (attribute.by_value && attribute.length == 4)
    return of_length(std::integral_constant<int, 4>());
  if (attribute.by_value && attribute.length == 8)
    return of_length(std::integral_constant<int, 8>());
  return take_all(attribute, [&](std::uintptr_t& place) {
    return take_fixed(place, alignment, attribute.length, attribute.by_value);
  });
}

}  // namespace pg_gpu::postgres
