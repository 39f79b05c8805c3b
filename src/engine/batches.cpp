#include "engine/batches.h"

#include <algorithm>

#include "codegen/comparisons.h"

namespace pg_gpu::engine {
namespace {

constexpr std::uint32_t batch_tiles = (std::uint32_t{1} << 28) / kernel::tile_rows;

template <typename T>
void append(std::vector<std::byte>& bytes, const T& value) {
  const auto* first = reinterpret_cast<const std::byte*>(&value);
  bytes.insert(bytes.end(), first, first + sizeof(T));
}

kernel::Codes codes_of(const StoredColumn& column, bool spellings) {
  const codegen::PartLayout& part = spellings ? column.layout.spellings : column.layout.values;
  const Int128 base = part.range.min - 1;
  return {(spellings ? column.spellings : column.values).address(), static_cast<kernel::u64>(base),
          static_cast<kernel::u64>(base >> 64)};
}

// Only of the leading steps, since rows that a step counts must be scanned whatever becomes of
// them.
std::vector<codegen::ColumnBounds> required_bounds(const Flow& flow,
                                                   const codegen::Environment& environment) {
  std::vector<codegen::ColumnBounds> required;
  for (const codegen::Step& step : flow.pipeline.steps()) {
    const auto* condition = std::get_if<codegen::Condition>(&step);
    if (condition == nullptr) break;
    if (const auto passing =
            passing_bounds(environment, condition->expression, flow.source->layouts)) {
      required.push_back(*passing);
    }
  }
  return required;
}

bool may_pass(const Chunk& chunk, const std::vector<codegen::ColumnBounds>& required) {
  return std::all_of(required.begin(), required.end(), [&](const codegen::ColumnBounds& each) {
    const column::Range& range = chunk.columns[each.column]->layout.values.range;
    return range.max >= each.bounds.min && range.min <= each.bounds.max;
  });
}

}  // namespace

std::vector<Batch> cut_into_batches(const Flow& flow, const codegen::Environment& environment,
                                    const std::vector<codegen::SourcePart>& parts,
                                    std::uint64_t most_rows) {
  std::vector<Batch> batches;
  std::uint64_t first_row = 0;
  const std::vector<codegen::ColumnBounds> required = required_bounds(flow, environment);
  for (const Chunk& chunk : flow.source->chunks) {
    if (!may_pass(chunk, required)) continue;
    const auto rows =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(chunk.rows, most_rows - first_row));
    if (rows == 0) break;
    if (batches.empty() || batches.back().tiles >= batch_tiles) batches.emplace_back();
    Batch& batch = batches.back();
    append(batch.chunks,
           kernel::ChunkHeader{first_row, chunk.visible.data<kernel::u8>(), rows, batch.tiles});
    for (const codegen::SourcePart& part : parts) {
      append(batch.chunks, codes_of(*chunk.columns[part.column], part.spellings));
    }
    append(batch.chunks, kernel::Codes{});
    ++batch.chunk_count;
    batch.tiles += whole_tiles(rows) / kernel::tile_rows;
    first_row += rows;
  }
  return batches;
}

}  // namespace pg_gpu::engine
