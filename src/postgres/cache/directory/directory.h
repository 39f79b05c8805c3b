#pragma once

// The directory, in shared memory, says which versions of which segments the engine was given, and
// which of their pages have changed since.

#include <bitset>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "postgres/cache/directory/horizon.h"
#include "postgres/cache/directory/page_set.h"
#include "postgres/common/postgres.h"
#include "protocol/messages.h"
#include "protocol/role.h"

extern "C" {
#include "access/htup_details.h"
#include "access/xlogdefs.h"
#include "storage/latch.h"
}

namespace pg_gpu::postgres {

// Indexed by attribute number. The bits beyond those stand for derived columns, by a hash.
using AttributeSet = std::bitset<2048>;
inline constexpr std::size_t ctid_bit = 0;
inline constexpr std::size_t first_derived_bit = MaxHeapAttributeNumber + 1;

// One load of a segment, or one patch.
struct Version {
  std::uint64_t number = 0;  // 0 if there is none.
  XLogRecPtr loaded_at = 0;  // Noted before the first page was read.
  PageSet dirty;             // Changed since then, or unsettled at the time. Never cleared.
};

// What a finished load found.
struct Contents {
  std::uint64_t first_version = 0;  // That was loaded whole. The later ones are patches.
  std::uint32_t pages = 0;
  bool cut_short = false;  // The further pages would have made it too large.
  Horizon horizon;         // Of the first version. The engine knows the moments of the patches.
  std::uint32_t unsettled_pages = 0;
  WideXid oldest_unsettled = 0;  // A reload is in vain for those pages until this has finished.
  std::chrono::steady_clock::time_point read_at;
  AttributeSet attributes;  // A hint: the engine may have dropped some.
};

struct Segment {
  std::uint32_t span = segment_pages;  // In pages. It is the same in all segments of a table.
  Version current;
  Contents contents;
  std::uint64_t stale_pages_read = 0;  // What queries have paid for not reloading.
  std::uint64_t last_use = 0;
  protocol::RecentUsers users;
  bool is_pinned = false;
  bool needs_reload = false;  // Upkeep cannot patch it.
  bool is_outgrown = false;   // The table has gained or lost segments.
  std::chrono::steady_clock::time_point used_at;
  std::chrono::steady_clock::time_point rests_until;  // In a table's first: no upkeep before.

  Version loading;  // Takes the place of `current` when its loader is done.
  int loader_pid = 0;
};

// How far the WAL has been applied to the directory. Has no meaning while that is empty.
struct WalProgress {
  XLogRecPtr next_record = 0;
  XLogRecPtr looked_to = 0;  // No record between the two is whole.
  WideXid commits_seen_below = 0;
  Latch* worker = nullptr;
};

// Two token buckets of upkeep's time, which outlive its workers.
struct UpkeepAccount {
  std::chrono::duration<double> allowance{};
  std::chrono::duration<double> spare{};  // For thorough rounds.
  std::chrono::steady_clock::time_point settled_at;
};

// Lies at the start of a block of memory of `size_for(capacity)` bytes.
class Directory {
 public:
  struct Entry {
    protocol::TableKey table;
    std::uint32_t number = 0;  // Of the segment in its table.
    Segment* segment = nullptr;
  };

  static std::size_t size_for(std::size_t capacity);
  explicit Directory(std::size_t capacity);

  bool empty() const { return used_ == 0; }

  // These are in order of table and number, and hold until the next insert or drop.
  std::span<const Entry> entries() const { return all_.first(used_); }
  std::span<const Entry> entries_of(const protocol::TableKey& table) const;
  std::vector<std::span<const Entry>> entries_by_table() const;

  Segment* find(const protocol::TableKey& table, std::uint32_t number) const;
  // That of the table's segments, or 0 if it has none.
  std::uint32_t span_of(const protocol::TableKey& table) const;

  // Makes room by dropping the least recently used other table that is not pinned, and yields to
  // the role. Null if there is none.
  Segment* insert(const protocol::TableKey& table, std::uint32_t number, protocol::Role role);
  void note_use(const protocol::TableKey& table, protocol::Role role);
  void set_pinned(const protocol::TableKey& table, bool is_pinned) const;

  void drop_segment(const protocol::TableKey& table, std::uint32_t number);
  void drop_segments_from(const protocol::TableKey& table, std::uint32_t first);
  void drop_table(protocol::TableKey table);
  void drop_database(Oid database);
  void drop_all();

  // Whether anything was dropped since the last call.
  bool take_news_of_drops();

  // Forgets what an earlier engine held.
  void follow_engine(std::uint64_t token);
  std::uint64_t engine_token() const { return engine_token_; }

  // Grows with every call, for version numbers and times of use.
  std::uint64_t tick() { return ++clock_; }

  WalProgress& wal() { return wal_; }
  UpkeepAccount& upkeep() { return upkeep_; }

 private:
  std::size_t position(const protocol::TableKey& table, std::uint32_t number) const;
  void erase(std::span<const Entry> doomed);
  bool drop_coldest_except(const protocol::TableKey& table, protocol::Role role);

  std::span<Entry> all_;  // Those past `used_` keep the free segments.
  std::size_t used_ = 0;
  bool has_dropped_ = false;
  std::uint64_t engine_token_ = 0;
  std::uint64_t clock_ = 0;
  WalProgress wal_;
  UpkeepAccount upkeep_;
};

}  // namespace pg_gpu::postgres
