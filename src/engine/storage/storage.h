#pragma once

// Puts columns on the device, and changes their form there. A cached column keeps its new
// form, so the changes are rare, and all but widening go through the host.

#include "column/column.h"
#include "engine/storage/relation.h"
#include "engine/storage/symbol_table.h"

namespace pg_gpu::engine {

class Storage {
 public:
  // For the columns of one chunk. What is to be cached is complete when a call returns.
  Storage(device::Queue& queue, device::Lifetime lifetime, std::uint32_t rows)
      : queue_(queue), lifetime_(lifetime), rows_(rows) {}

  // A coded text is translated to `dictionary`, if that has room.
  ColumnPointer store(const column::Column& column,
                      const std::shared_ptr<GrowingDictionary>& dictionary);
  ColumnPointer store(const CompressedTexts& texts);

  // Of a column with one pool. `copied_pool` is a copy of that, if there is one already.
  ColumnPointer copied(const StoredColumn& column, const device::Buffer& copied_pool = {});
  ColumnPointer recoded(const StoredColumn& column,
                        const std::shared_ptr<GrowingDictionary>& dictionary);
  ColumnPointer uncoded(const StoredColumn& column);
  // Without the plain texts that no row has any more.
  ColumnPointer compacted(const StoredColumn& column);
  // Null if that would not save a quarter.
  ColumnPointer compressed(const StoredColumn& column);
  ColumnPointer rescaled(const StoredColumn& column, int scale);
  ColumnPointer widened(const StoredColumn& column, const codegen::ColumnLayout& wanted);

 private:
  void store_texts(StoredColumn& stored, const column::Column& column,
                   const std::shared_ptr<GrowingDictionary>& dictionary);
  column::Column plain_texts(const StoredColumn& column);
  void put(const column::Packed& packed, codegen::PartLayout& part, device::Buffer& buffer);
  column::Packed get(const codegen::PartLayout& part, const device::Buffer& buffer);
  ColumnPointer finish(StoredColumn column);

  device::Queue& queue_;
  device::Lifetime lifetime_;
  std::uint32_t rows_;
};

// At most what a column takes once it is stored, but for a dictionary.
std::uint64_t stored_bytes(const column::Column& column, std::uint64_t rows);

// Multiplies numerics' digits by a power of ten. Throws RunFailure if they become too many.
column::Packed shift_digits(const column::Packed& digits, std::uint32_t rows, int shift);

// Of codes that are not bit-packed. Complete once the queue has waited.
void download_part(device::Queue& queue, const codegen::PartLayout& part,
                   const device::Buffer& buffer, std::uint32_t rows, column::Packed& packed);

// Gives a column of downloaded codes a dictionary of its own, with the texts that it uses.
void attach_dictionary(column::Column& column, std::uint32_t rows,
                       const codegen::Dictionary& dictionary);

// Packs `change(value)` for each value that is not NULL.
template <typename Integer = std::int64_t, typename Change>
column::Packed repack(const column::Packed& packed, std::size_t rows, const Change& change) {
  std::vector<Integer> values(rows);
  std::vector<std::uint8_t> nulls(packed.range.has_nulls ? rows : 0);
  for (std::size_t row = 0; row < rows; ++row) {
    if (const auto value = packed[row]) {
      values[row] = static_cast<Integer>(change(*value));
    } else {
      nulls.at(row) = 1;
    }
  }
  return column::pack(std::span<const Integer>(values), nulls);
}

}  // namespace pg_gpu::engine
