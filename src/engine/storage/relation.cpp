#include "engine/storage/relation.h"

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
          codes_of(layout.values, column.values),
          codes_of(layout.representations, column.representations)};
}

}  // namespace

void StoredColumn::move_to(device::Buffer new_values, device::Buffer new_representations,
                           device::Buffer new_texts) {
  const Int128 shift = Int128{new_texts.address()} - texts.address();
  layout.values.range.min += shift;
  layout.values.range.max += shift;
  values = std::move(new_values);
  representations = std::move(new_representations);
  texts = std::move(new_texts);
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
