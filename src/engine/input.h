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
  Input(ColumnCache& cache, device::Queue& queue, protocol::Input wanted, std::uint32_t number,
        std::vector<protocol::MissingSegment>& missing);

  void store_segment(const protocol::StoreSegment& message);
  void add_rows(const column::Batch& batch);

  // Brings all chunks to one form.
  std::shared_ptr<const Relation> relation();

 private:
  void use_segment(Segment segment, const protocol::SegmentUse& use);
  void prepare_to_add();
  codegen::ColumnLayout conform(std::size_t column);
  // Replaces a chunk's column, in the cache too if it came from there.
  template <typename Change>
  void change(std::size_t chunk, std::size_t column, const Change& changed);

  ColumnCache& cache_;
  device::Queue& queue_;
  protocol::Input wanted_;
  std::shared_ptr<ColumnCache::Table> table_;
  std::vector<std::shared_ptr<GrowingDictionary>> dictionaries_;  // Made when rows are added.
  std::map<std::uint32_t, Segment> incomplete_;
  // Until the backend sends something, these are just the segments that it named.
  bool is_as_named_ = true;
  std::shared_ptr<const Relation> relation_;  // Once it is recalled or made.
  std::vector<Chunk> chunks_;                 // Until then.
};

}  // namespace pg_gpu::engine
