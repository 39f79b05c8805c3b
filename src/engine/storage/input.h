#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "engine/storage/page_masks.h"
#include "engine/storage/placement.h"
#include "engine/storage/spilled_rows.h"
#include "engine/storage/storage.h"
#include "engine/storage/text_compression.h"
#include "engine/storage/working_memory.h"

namespace pg_gpu::engine {

// One input of a run, while its chunks are gathered from the cache and from the backend.
class Input {
 public:
  // Adds to `reply` the segments that it cannot use, and the pages that are too new.
  Input(ColumnCache& cache, Placement& placement, TextCompression& compression,
        WorkingMemory& memory, device::Queue& queue, SpillSpace& space, protocol::Input wanted,
        std::uint32_t number, protocol::InputsOpened& reply);

  const protocol::Input& wanted() const { return wanted_; }

  protocol::SegmentStored store_segment(const protocol::StoreSegment& message);
  void add_rows(column::Batch batch);

  // It has more rows than were added, and `source` gives them a batch at a time.
  void expect_more(std::function<column::Batch(protocol::BatchSize)> source) {
    source_ = std::move(source);
  }
  bool has_more() const { return source_ != nullptr; }
  // The next of those, of about that weight at most, and perhaps none. It keeps nothing of them.
  column::Batch pull(std::uint64_t weight);
  void spill_the_rest();

  // The rows that the device can reach, in one form; and those that it had no room for.
  std::shared_ptr<const Relation> relation();
  const SpilledRows& spilled() const { return spilled_; }
  // All that it has had so far.
  std::uint64_t rows() { return relation()->visible_rows() + spilled_.rows() + pulled_rows_; }

 private:
  void use_segment(Segment segment, const protocol::SegmentUse& use);
  void prepare_to_add();
  protocol::SegmentStored store_version(const protocol::StoreSegment& message);
  protocol::SegmentStored add_columns(const protocol::StoreSegment& message);
  bool try_to_place(const protocol::StoreSegment& message, const column::Batch& batch,
                    Segment& segment);
  void fill_in(Segment& whole, const protocol::StoreSegment& message, const Segment& sent) const;
  void check_shape(const column::Batch& batch) const;
  bool try_to_upload(const column::Batch& batch);
  void spill(column::Batch batch);

  ColumnCache& cache_;
  Placement& placement_;
  TextCompression& compression_;
  WorkingMemory& memory_;
  device::Queue& queue_;
  SpillSpace& space_;
  protocol::Input wanted_;
  std::shared_ptr<ColumnCache::Table> table_;
  double earlier_heat_ = 0;
  std::vector<std::shared_ptr<GrowingDictionary>> dictionaries_;  // Made when rows are added.
  std::map<std::uint32_t, Segment> incomplete_;  // Pinned until their other columns come.
  // Until the backend sends something, these are just the segments that it named.
  bool is_as_named_ = true;
  std::shared_ptr<const Relation> relation_;  // Once it is recalled or made.
  std::vector<Chunk> chunks_;                 // Until then.
  PageMasks masks_;                           // Of those, likewise.
  device::Lease uploaded_;
  SpilledRows spilled_;
  std::function<column::Batch(protocol::BatchSize)> source_;
  std::uint64_t pulled_rows_ = 0;
};

}  // namespace pg_gpu::engine
