#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "codegen/ir/layout.h"
#include "codegen/ir/term.h"
#include "device/memory.h"
#include "engine/storage/dictionary.h"

namespace pg_gpu::engine {

class SymbolTable;

// One column of one chunk, on the device. It never changes.
struct StoredColumn {
  codegen::ColumnLayout layout;  // With this chunk's own ranges, which give its bases.
  device::Buffer values;
  device::Buffer representations;

  // Of a column that came from a backend, where `layout` names no dictionary yet.
  device::Buffer texts;
  std::shared_ptr<GrowingDictionary> coded_by;
  bool representable = true;
  device::Lifetime lifetime = device::Lifetime::work;
  // If it is coded, or of its shared pool. Patches make it an estimate.
  std::uint32_t distinct_texts = 0;
  // If `texts` may have some that no row uses: how much of it is taken. Versions of a segment share
  // both, and a patch puts its texts into the rest.
  std::shared_ptr<std::atomic<std::uint64_t>> taken_text_bytes = {};

  // Above 1 only in a join's table, which is read through `placed` alone.
  std::uint8_t stride = 1;

  // See text_sharing.h. With such a pool, `texts` is only the block that patches are filling.
  device::Buffer shared_texts = {};
  std::vector<device::Buffer> earlier_texts = {};
  static constexpr std::size_t most_earlier_texts = 20;

  // If `texts` are compressed; see text_compression.h. `longest_text` is of the originals.
  std::shared_ptr<const SymbolTable> symbols = {};

  bool may_be_compressed() const;
  bool shares_texts() const { return shared_texts.size() != 0; }
  // These two leave a shared pool out.
  std::uint64_t own_text_bytes() const;
  std::uint64_t bytes() const { return values.size() + representations.size() + own_text_bytes(); }

  // Whether all its texts lie in `pool`, which alone lets them move.
  bool has_one_pool() const { return !shares_texts() || own_text_bytes() == 0; }
  const device::Buffer& pool() const { return shares_texts() ? shared_texts : texts; }
  // Takes copies of its three buffers in their place.
  void move_to(device::Buffer new_values, device::Buffer new_representations,
               device::Buffer new_pool);
  kernel::Codes codes() const;
  codegen::PlacedColumn placed() const {
    return {layout, values.address(), representations.address(), stride};
  }
};

using ColumnPointer = std::shared_ptr<const StoredColumn>;

// What the plain texts of a column's segments take.
class TextBytes {
 public:
  void add(const StoredColumn& column);

  std::uint64_t in_shared_pools() const;
  std::uint64_t all() const { return own_ + in_shared_pools(); }
  // Outside the largest of those pools.
  std::uint64_t loose() const;

 private:
  std::uint64_t own_ = 0;
  std::map<std::uint64_t, std::uint64_t> pools_;  // Their sizes, by their addresses.
};

struct Chunk {
  std::uint32_t rows = 0;
  std::vector<ColumnPointer> columns;
  // If some rows are masked, a bit for each of the others.
  device::Buffer visible;
  std::uint32_t masked_rows = 0;
  std::optional<std::uint32_t> segment;  // If it came from the cache.
};

// What a pipeline scans. In all its chunks a column has the widths, the scale and the dictionary
// that its layout gives, and lies within that layout's ranges.
struct Relation {
  std::vector<codegen::ColumnLayout> layouts;
  std::vector<Chunk> chunks;

  std::uint64_t visible_rows() const;
  std::uint64_t all_rows() const;

  // What a launch needs of one column of one chunk.
  struct Zone {
    codegen::Bounds bounds;
    kernel::Codes values;
    kernel::Codes representations;
    bool is_compressed;
  };
  // In the order of the chunks, which must be complete. They lie together, and are kept with a
  // cached relation, since finding them through thousands of pointers takes longer than a scan.
  std::span<const Zone> zone_map(std::size_t column) const;

 private:
  mutable std::once_flag indexed_;
  mutable std::vector<Zone> zone_map_;
};

// Which of an operator's columns are used above it.
using Needed = std::vector<bool>;

// Row numbers fit an i32, even counted from 1, in a chunk and in what a pipeline writes.
inline constexpr std::uint64_t most_chunk_rows = (std::uint64_t{1} << 31) - kernel::tile_rows;

constexpr std::uint64_t whole_tiles(std::uint64_t rows) {
  return (rows + kernel::tile_rows - 1) / kernel::tile_rows * kernel::tile_rows;
}

}  // namespace pg_gpu::engine
