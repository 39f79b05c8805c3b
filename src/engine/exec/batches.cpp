#include "engine/exec/batches.h"

#include <algorithm>
#include <cstring>

#include "codegen/expressions/comparisons.h"

namespace pg_gpu::engine {
namespace {

constexpr std::uint32_t batch_tiles = (std::uint32_t{1} << 28) / kernel::tile_rows;

template <typename T>
std::byte* write(std::byte* place, const T& value) {
  std::memcpy(place, &value, sizeof(T));
  return place + sizeof(T);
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

std::vector<bool> chunks_that_may_pass(const Flow& flow, const codegen::Environment& environment) {
  std::vector<bool> passing(flow.source->chunks.size(), true);
  for (const auto& [column, wanted] : required_bounds(flow, environment)) {
    const std::span<const Relation::Zone> zone_map = flow.source->zone_map(column);
    for (std::size_t i = 0; i < zone_map.size(); ++i) {
      if (zone_map[i].bounds.max < wanted.min || zone_map[i].bounds.min > wanted.max)
        passing[i] = false;
    }
  }
  return passing;
}

}  // namespace

std::vector<Batch> cut_into_batches(const Flow& flow, const codegen::Environment& environment,
                                    const codegen::Program& program, std::uint64_t most_rows) {
  const std::vector<codegen::SourcePart>& parts = program.parts;
  std::vector<Batch> batches;
  std::uint64_t first_row = 0;
  std::vector<std::span<const Relation::Zone>> zone_map;
  zone_map.reserve(parts.size());
  for (const codegen::SourcePart& part : parts)
    zone_map.push_back(flow.source->zone_map(part.column));
  const std::size_t chunk_bytes = program.chunk_bytes();

  const std::vector<bool> passing = chunks_that_may_pass(flow, environment);
  for (std::size_t number = 0; number < passing.size(); ++number) {
    if (!passing[number]) continue;
    const Chunk& chunk = flow.source->chunks[number];
    const auto rows =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(chunk.rows, most_rows - first_row));
    if (rows == 0) break;
    if (batches.empty() || batches.back().tiles >= batch_tiles) batches.emplace_back();
    Batch& batch = batches.back();
    batch.chunks.resize(batch.chunks.size() + chunk_bytes);
    std::byte* next =
        write(&batch.chunks[batch.chunk_count * chunk_bytes],
              kernel::ChunkHeader{first_row, chunk.visible.data<kernel::u8>(), rows, batch.tiles});
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const Relation::Zone& zone = zone_map[i][number];
      next = write(next, parts[i].representations ? zone.representations : zone.values);
    }
    ++batch.chunk_count;
    batch.tiles += whole_tiles(rows) / kernel::tile_rows;
    first_row += rows;
  }
  return batches;
}

}  // namespace pg_gpu::engine
