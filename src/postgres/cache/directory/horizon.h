#pragma once

// Which snapshots see the same rows on an unchanged page as the snapshot that loaded it.

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "postgres/common/postgres.h"
#include "protocol/moment.h"

extern "C" {
#include "utils/snapshot.h"
}

namespace pg_gpu::postgres {

// A transaction id with its epoch. A cached page may outlive any number of wraparounds.
using WideXid = std::uint64_t;

// For the rest of this transaction. Such a snapshot may come from logical decoding, which sees
// transactions finish in another order.
void note_imported_snapshot();

// The transactions that a snapshot takes for unfinished.
class SnapshotBounds {
 public:
  explicit SnapshotBounds(Snapshot snapshot);

  // For an xid that is in use, and so less than half the circle away.
  WideXid widen(TransactionId xid) const {
    return xmax_ + static_cast<std::int32_t>(xid - static_cast<TransactionId>(xmax_));
  }

  WideXid xmin() const { return xmin_; }
  WideXid xmax() const { return xmax_; }

  // In order, and all below xmax. A subtransaction may be here only through its parent.
  const std::vector<WideXid>& running() const { return running_; }

  // They are equal, unless the snapshot may have been imported.
  protocol::Moment earliest_moment() const { return moment_.value_or(protocol::Moment{xmin_, 0}); }
  protocol::Moment latest_moment() const { return moment_.value_or(protocol::end_of_time); }

 private:
  WideXid xmin_ = 0;
  WideXid xmax_ = 0;
  std::vector<WideXid> running_;
  std::optional<protocol::Moment> moment_;
};

// Sums up, in a fixed size, the transactions that wrote some pages, all of which had finished for
// the loading snapshot.
class Horizon {
 public:
  Horizon() = default;
  Horizon(WideXid newest_writer, const SnapshotBounds& loader);

  // True only if all of them have finished for `reader` too.
  bool is_behind(const SnapshotBounds& reader) const;

 private:
  protocol::Moment loaded_at_;
  WideXid newest_writer_ = 0;
  // The oldest transactions that were running for the loader, and so are none of the writers, nor
  // their parents. One left out for want of room only costs a read of the heap.
  std::array<WideXid, 32> bystanders_{};
};

}  // namespace pg_gpu::postgres
