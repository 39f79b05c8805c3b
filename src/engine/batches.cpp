#include "engine/batches.h"

#include <algorithm>

namespace pg_gpu::engine {
namespace {

constexpr std::uint32_t batch_tiles = (std::uint32_t{1} << 28) / kernel::tile_rows;

template <typename T>
void append(std::vector<std::byte>& bytes, const T& value) {
  const auto* first = reinterpret_cast<const std::byte*>(&value);
  bytes.insert(bytes.end(), first, first + sizeof(T));
}

kernel::Codes codes_of(const StoredColumn& column, bool display_scales) {
  const codegen::PartLayout& part =
      display_scales ? column.layout.display_scales : column.layout.values;
  const Int128 base = part.range.min - 1;
  return {(display_scales ? column.display_scales : column.values).address(),
          static_cast<kernel::u64>(base), static_cast<kernel::u64>(base >> 64)};
}

}  // namespace

std::vector<Batch> cut_into_batches(const Relation& relation,
                                    const std::vector<codegen::SourcePart>& parts,
                                    std::uint64_t most_rows) {
  std::vector<Batch> batches;
  std::uint64_t first_row = 0;
  for (const Chunk& chunk : relation.chunks) {
    const auto rows =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(chunk.rows, most_rows - first_row));
    if (rows == 0) break;
    if (batches.empty() || batches.back().tiles >= batch_tiles) batches.emplace_back();
    Batch& batch = batches.back();
    append(batch.chunks,
           kernel::ChunkHeader{first_row, chunk.visible.data<kernel::u8>(), rows, batch.tiles});
    for (const codegen::SourcePart& part : parts) {
      append(batch.chunks, codes_of(*chunk.columns[part.column], part.display_scales));
    }
    append(batch.chunks, kernel::Codes{});
    ++batch.chunk_count;
    batch.tiles += whole_tiles(rows) / kernel::tile_rows;
    first_row += rows;
  }
  return batches;
}

}  // namespace pg_gpu::engine
