#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/relation.h"
#include "protocol/messages.h"

namespace pg_gpu::engine {

// Some columns of one version of a segment. Holding it pins them.
struct Segment {
  std::uint64_t version = 0;
  std::uint32_t rows = 0;
  std::shared_ptr<const std::vector<std::uint16_t>> page_rows;
  std::vector<ColumnPointer> columns;  // Null where the cache lacks one.
};

// Columns on the device, for all sessions. It knows nothing of transactions: the backends say which
// versions they can use.
class ColumnCache {
 public:
  // A table stays usable by those who hold it after it is dropped.
  struct Table;

  // Counts a use of the columns.
  std::shared_ptr<Table> open(const protocol::TableKey& key,
                              const std::vector<protocol::ColumnKey>& columns);
  // One for each use; of version 0 where that version is not held.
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
  // Does nothing if `old` is no longer held.
  void replace(Table& table, std::uint32_t number, const ColumnPointer& old, ColumnPointer fresh);

  void drop(const protocol::TableKey& key);
  // Frees the least recently used column that is not all pinned. False if there is none.
  bool evict();

  std::vector<protocol::CachedColumn> list(const std::string& location);

 private:
  std::mutex mutex_;
  std::map<protocol::TableKey, std::shared_ptr<Table>> tables_;
  std::uint64_t clock_ = 0;
};

}  // namespace pg_gpu::engine
