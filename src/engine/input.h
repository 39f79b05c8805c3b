#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "engine/column_cache.h"
#include "engine/storage.h"

namespace pg_gpu::engine {

// One input of a run, while its chunks are gathered from the cache and from the backend.
class Input {
 public:
  // Adds the segments that it cannot use to `missing`.
  Input(ColumnCache& cache, device::Queue& queue, const protocol::Input& wanted,
        std::uint32_t number, std::vector<protocol::MissingSegment>& missing);

  void store_segment(const protocol::StoreSegment& message);
  void add_rows(const column::Batch& batch);

  // Brings all chunks to one form. No more can be added afterwards.
  std::shared_ptr<const Relation> relation();

 private:
  void use_segment(Segment segment, const protocol::SegmentUse& use);
  codegen::ColumnLayout conform(std::size_t column);
  // Replaces a chunk's column, in the cache too if it came from there.
  template <typename Change>
  void change(std::size_t chunk, std::size_t column, const Change& changed);

  ColumnCache& cache_;
  device::Queue& queue_;
  std::vector<plan::Type> types_;
  std::vector<protocol::ColumnKey> keys_;
  std::shared_ptr<ColumnCache::Table> table_;
  std::vector<std::shared_ptr<GrowingDictionary>> dictionaries_;  // Made when rows are added.
  std::map<std::uint32_t, Segment> incomplete_;
  std::shared_ptr<Relation> relation_ = std::make_shared<Relation>();
  std::vector<std::optional<std::uint32_t>> chunk_segments_;
};

}  // namespace pg_gpu::engine
