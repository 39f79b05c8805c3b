#include "engine/storage/relation.h"

#include <algorithm>
#include <cassert>

#include "engine/storage/symbol_table.h"

namespace pg_gpu::engine {
namespace {

kernel::Codes codes_of(const codegen::PartLayout& part, const device::Buffer& array) {
  const Int128 base = part.range.min - 1;
  return {array.address(), static_cast<kernel::u64>(base), static_cast<kernel::u64>(base >> 64),
          part.bits()};
}

Relation::Zone zone_of(const StoredColumn& column) {
  const codegen::ColumnLayout& layout = column.layout;
  return {{layout.values.range.min, layout.values.range.max},
          column.codes(),
          codes_of(layout.representations, column.representations),
          column.symbols != nullptr};
}

}  // namespace

bool StoredColumn::may_be_compressed() const {
  return texts.size() >= least_bytes_to_compress && !symbols && !shares_texts() &&
         !layout.type.is_opaque();
}

std::uint64_t StoredColumn::own_text_bytes() const {
  std::uint64_t bytes = texts.size();
  for (const device::Buffer& block : earlier_texts) bytes += block.size();
  return bytes;
}

void StoredColumn::move_to(device::Buffer new_values, device::Buffer new_representations,
                           device::Buffer new_pool) {
  assert(has_one_pool());
  const Int128 shift = Int128{new_pool.address()} - pool().address();
  layout.values.range.min += shift;
  layout.values.range.max += shift;
  values = std::move(new_values);
  representations = std::move(new_representations);
  (shares_texts() ? shared_texts : texts) = std::move(new_pool);
}

kernel::Codes StoredColumn::codes() const { return codes_of(layout.values, values); }

void TextBytes::add(const StoredColumn& column) {
  own_ += column.own_text_bytes();
  if (column.shares_texts()) pools_[column.shared_texts.address()] = column.shared_texts.size();
}

std::uint64_t TextBytes::in_shared_pools() const {
  std::uint64_t bytes = 0;
  for (const auto& [address, size] : pools_) bytes += size;
  return bytes;
}

std::uint64_t TextBytes::loose() const {
  std::uint64_t largest = 0;
  for (const auto& [address, size] : pools_) largest = std::max(largest, size);
  return all() - largest;
}

std::uint64_t Relation::visible_rows() const {
  std::uint64_t rows = 0;
  for (const Chunk& chunk : chunks) rows += chunk.rows - chunk.masked_rows;
  return rows;
}

std::uint64_t Relation::all_rows() const {
  std::uint64_t rows = 0;
  for (const Chunk& chunk : chunks) rows += chunk.rows;
  return rows;
}

std::span<const Relation::Zone> Relation::zone_map(std::size_t column) const {
  std::call_once(indexed_, [&] {
    zone_map_.reserve(layouts.size() * chunks.size());
    for (std::size_t i = 0; i < layouts.size(); ++i) {
      for (const Chunk& chunk : chunks) {
        zone_map_.push_back(chunk.columns[i] ? zone_of(*chunk.columns[i]) : Zone{});
      }
    }
  });
  return std::span(zone_map_).subspan(column * chunks.size(), chunks.size());
}

}  // namespace pg_gpu::engine
