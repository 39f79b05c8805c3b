#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/storage/patch_history.h"
#include "engine/storage/relation.h"
#include "protocol/messages.h"

namespace pg_gpu::engine {

// Some columns of one version of a segment. Holding it pins them.
struct Segment {
  std::uint64_t version = 0;
  std::uint32_t rows = 0;
  std::shared_ptr<const std::vector<std::uint16_t>> page_rows;
  std::vector<ColumnPointer> columns;     // Null where the cache lacks one.
  std::uint64_t first_version = version;  // That was loaded whole. The later ones are patches.
  std::shared_ptr<const PatchHistory> patches = {};
  protocol::PageMask unfilled = {};  // Pages for which a column that was added has only padding.

  protocol::PageMask pages_newer_than(std::uint64_t earlier, protocol::Moment moment) const {
    return patches ? patches->newer_than(earlier, moment) : protocol::PageMask();
  }
  protocol::PageMask unusable_pages(std::uint64_t named, protocol::Moment moment) const {
    protocol::PageMask pages = pages_newer_than(named, moment);
    protocol::add_pages(pages, unfilled);
    return pages;
  }
};

// What speaks for keeping a column.
struct Merit {
  double heat = 0;            // Its uses, of which the older ones count for less.
  double pages_per_byte = 0;  // Of the heap, that each use need not read.
  bool pinned = false;
  protocol::Role role = protocol::server_role;  // For which it wants room.
};

// Columns for all sessions. It knows nothing of transactions: the backends say which
// versions they can use.
class ColumnCache {
 public:
  explicit ColumnCache(std::uint64_t most_dictionary_memory)
      : most_dictionary_memory_(most_dictionary_memory) {}

  std::uint64_t most_dictionary_memory() const { return most_dictionary_memory_; }

  // A table stays usable by those who hold it after it is dropped.
  struct Table;

  struct Opened {
    std::shared_ptr<Table> table;
    double earlier_heat = 0;  // The least that one of the columns had before this use.
  };
  Opened open(const protocol::Input& input);
  // Null if nothing of it is held. It counts as no use.
  std::shared_ptr<Table> find(const protocol::TableKey& key);
  // One for each use, of that version or a patch of it; of version 0 where neither is held.
  std::vector<Segment> pin(const Table& table, const std::vector<protocol::SegmentUse>& uses,
                           const std::vector<protocol::ColumnKey>& columns);
  std::vector<protocol::ColumnKey> held_columns(const Table& table,
                                                const protocol::SegmentUse& use);

  // Gathering hundreds of chunks takes longer than a GPU takes to scan them. So a relation made of
  // nothing but whole segments is remembered, until the table changes or memory is short.
  std::shared_ptr<const Relation> recall(const Table& table, const protocol::Input& input);
  void remember(Table& table, const protocol::Input& input,
                std::shared_ptr<const Relation> relation);

  std::shared_ptr<GrowingDictionary> dictionary(Table& table, const protocol::ColumnKey& column);
  // Does nothing if a newer version is held.
  void store(Table& table, std::uint32_t number, const std::vector<protocol::ColumnKey>& columns,
             const Segment& segment);
  // False unless the segment's very version is held. Its unfilled pages join the held one's.
  bool add_columns(Table& table, std::uint32_t number,
                   const std::vector<protocol::ColumnKey>& columns, const Segment& segment);
  // `base` is what was pinned for the patch.
  protocol::SegmentPatched::Outcome store_patched(Table& table, const protocol::PatchSegment& patch,
                                                  const Segment& base, const Segment& patched);
  // Does nothing if `old` is no longer held. `fresh` may be null.
  void replace(Table& table, std::uint32_t number, const ColumnPointer& old, ColumnPointer fresh);
  // What storing that version would set free there.
  std::uint64_t outdated_bytes(const Table& table, const protocol::SegmentUse& use,
                               device::Lifetime place);

  void drop(const protocol::TableKey& key);

  // A column with some segments in one place.
  struct Holding {
    std::shared_ptr<Table> table;
    protocol::ColumnKey column;
    Merit merit;
    protocol::RecentUsers users;
  };
  std::vector<Holding> holdings(device::Lifetime place);
  // Those segments of it that no run has pinned, by their numbers.
  std::map<std::uint32_t, ColumnPointer> idle_segments(const Holding& holding,
                                                       device::Lifetime place);

  // These are for text_sharing.h. Texts that did not repeat are tried again once they have doubled.
  // Unless it is `thorough`, a few loose ones count only in a column that has long been quiet.
  std::vector<Holding> with_loose_texts(device::Lifetime place, bool thorough);
  void note_sharing(const Holding& holding, std::uint64_t unshareable_bytes,
                    std::chrono::steady_clock::duration taken);

  // These are for text_compression.h. A column is due for a while once a table has lacked room, if
  // it is that table's, or is about as cold as the columns that did not fit and would yield to
  // them.
  void note_shortage(const Table& table, const Merit& merit);
  bool is_to_be_compressed(const Table& table, const protocol::ColumnKey& column);
  // With the numbers of their segments that are due.
  std::vector<std::pair<Holding, std::vector<std::uint32_t>>> with_texts_to_compress();
  void note_incompressible(const Holding& holding, std::uint32_t number);

  struct Part {
    ColumnPointer stored;  // May be null.
    std::uint32_t rows = 0;
  };
  Part part(const Holding& holding, std::uint32_t number);
  // Nothing unless it has texts there that are neither coded nor compressed.
  Part plain_texts(const Holding& holding, device::Lifetime place, std::uint32_t number);
  std::uint32_t segment_count(const Table& table);

  std::vector<protocol::CachedColumn> list(const std::optional<protocol::TableKey>& only = {});

 private:
  std::uint64_t most_dictionary_memory_;
  std::mutex mutex_;
  std::map<protocol::TableKey, std::shared_ptr<Table>> tables_;
};

}  // namespace pg_gpu::engine
