#include "postgres/cache/load/claim.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "postgres/cache/directory/shared_directory.h"
#include "postgres/cache/wal/follower.h"
#include "postgres/common/guard.h"

extern "C" {
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/wait_event.h"
}

namespace pg_gpu::postgres {

namespace {

void give_up(Directory& directory, protocol::TableKey table, std::uint32_t number,
             Segment& segment) {
  segment.loading = {};
  segment.loader_pid = 0;
  if (segment.current.number == 0) directory.drop_segment(table, number);
}

// A FATAL error runs no destructor.
void give_up_at_exit(int /*code*/, Datum /*argument*/) {
  const LockedDirectory directory;
  // From the end, since giving up may drop an entry.
  for (std::size_t i = directory->entries().size(); i-- > 0;) {
    const Directory::Entry entry = directory->entries()[i];
    if (entry.segment->loader_pid == MyProcPid)
      give_up(*directory, entry.table, entry.number, *entry.segment);
  }
}

void prepare_for_exit() {
  static bool is_prepared = false;
  if (is_prepared) return;
  call_postgres([] { on_shmem_exit(give_up_at_exit, 0); });
  is_prepared = true;
}

}  // namespace

Claim::Claim(const protocol::TableKey& table, std::uint32_t segment, std::uint32_t span,
             std::uint64_t old_version, bool is_pinned, protocol::Role role)
    : table_(table), segment_(segment), span_(span) {
  prepare_for_exit();
  const LockedDirectory directory;
  // Under the lock, so that the follower cannot pass this position before the version exists.
  const XLogRecPtr position = end_of_wal();
  if (directory->empty()) start_following(*directory, position);

  if (const std::uint32_t held = directory->span_of(table); held != 0 && held != span) return;
  Segment* entry = directory->find(table, segment);
  if (entry == nullptr) {
    entry = directory->insert(table, segment, role);
    if (entry == nullptr) return;
    entry->span = span;
    entry->is_pinned = is_pinned;
  } else if (entry->loading.number != 0 || entry->contents.first_version > old_version) {
    return;
  }
  version_ = directory->tick();
  entry->loading = {.number = version_, .loaded_at = position, .dirty = {}};
  entry->loader_pid = MyProcPid;
}

Claim::Claim(ToPatch /*purpose*/, const protocol::TableKey& table, std::uint32_t segment)
    : table_(table), segment_(segment) {
  prepare_for_exit();
  const LockedDirectory directory;
  Segment* entry = directory->find(table, segment);
  if (entry == nullptr || entry->current.number == 0 || entry->loading.number != 0) return;
  span_ = entry->span;
  base_.emplace(entry->current, entry->contents);
  version_ = directory->tick();
  // The records that the follower has yet to read may name other pages than the patch will read.
  const XLogRecPtr followed = std::max(entry->current.loaded_at, directory->wal().next_record);
  entry->loading = {.number = version_, .loaded_at = followed, .dirty = {}};
  entry->loader_pid = MyProcPid;
}

Claim::~Claim() {
  if (version_ == 0) return;
  const LockedDirectory directory;
  if (Segment* entry = claimed_segment(*directory)) give_up(*directory, table_, segment_, *entry);
}

Segment* Claim::claimed_segment(const Directory& directory) const {
  Segment* entry = directory.find(table_, segment_);
  return entry != nullptr && entry->loading.number == version_ ? entry : nullptr;
}

void Claim::publish(const Contents& contents, const PageSet& unusable_pages) {
  publish_as(version_, contents, unusable_pages);
}

void Claim::keep_base(const Contents& contents, const PageSet& unusable_pages) {
  publish_as(base().first.number, contents, unusable_pages);
}

void Claim::publish_as(std::uint64_t number, const Contents& contents,
                       const PageSet& unusable_pages) {
  const LockedDirectory directory;
  Segment* entry = claimed_segment(*directory);
  if (entry == nullptr) return;
  assert(entry->loader_pid == MyProcPid && entry->current.number < version_);
  assert(contents.pages <= entry->span);
  entry->current = std::exchange(entry->loading, {});
  entry->current.number = number;
  entry->current.dirty.insert_all(unusable_pages);
  entry->contents = contents;
  if (!base_) {
    entry->contents.first_version = version_;
    entry->needs_reload = false;
  }
  entry->stale_pages_read = 0;
  entry->loader_pid = 0;
}

bool await_claim(const protocol::TableKey& table, std::uint32_t segment) {
  // Its holder may be waiting for a lock of ours, which no deadlock detector would see.
  constexpr int most_ms = 30'000;
  constexpr int pause_ms = 5;
  const auto claimed_version = [&] {
    const LockedDirectory directory;
    const Segment* entry = directory->find(table, segment);
    return entry != nullptr && entry->loader_pid != MyProcPid ? entry->loading.number : 0;
  };
  const std::uint64_t awaited = claimed_version();
  for (int ms = 0; awaited != 0 && claimed_version() == awaited; ms += pause_ms) {
    if (ms >= most_ms) return false;
    call_postgres([] {
      WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, pause_ms,
                WAIT_EVENT_PG_SLEEP);
      ResetLatch(MyLatch);
      CHECK_FOR_INTERRUPTS();
    });
  }
  return true;
}

}  // namespace pg_gpu::postgres
