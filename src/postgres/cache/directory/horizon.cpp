#include "postgres/cache/directory/horizon.h"

#include <algorithm>
#include <span>

#include "postgres/common/guard.h"

extern "C" {
#include "access/parallel.h"
#include "access/transam.h"
#include "access/xact.h"
#include "replication/walsender.h"
}

namespace pg_gpu::postgres {

namespace {

TimestampTz importing_transaction = 0;  // When it started.

bool may_be_imported() {
  return IsolationUsesXactSnapshot() &&
         (am_walsender || IsParallelWorker() ||
          importing_transaction == GetCurrentTransactionStartTimestamp());
}

std::span<const TransactionId> running_xids(Snapshot snapshot) {
  // Recovery cannot tell transactions from subtransactions, and lists them all as the latter.
  if (snapshot->takenDuringRecovery) {
    return {snapshot->subxip, static_cast<std::size_t>(snapshot->subxcnt)};
  }
  return {snapshot->xip, snapshot->xcnt};
}

}  // namespace

void note_imported_snapshot() { importing_transaction = GetCurrentTransactionStartTimestamp(); }

SnapshotBounds::SnapshotBounds(Snapshot snapshot) {
  const WideXid next = call_postgres([] { return ReadNextFullTransactionId().value; });
  xmax_ = next + static_cast<std::int32_t>(snapshot->xmax - static_cast<TransactionId>(next));
  xmin_ = widen(snapshot->xmin);
  for (const TransactionId xid : running_xids(snapshot)) running_.push_back(widen(xid));
  std::sort(running_.begin(), running_.end());
  // A transaction is listed twice while it is being prepared.
  running_.erase(std::unique(running_.begin(), running_.end()), running_.end());
  if (may_be_imported()) return;
  const WideXid own = GetTopFullTransactionIdIfAny().value;
  const bool leaves_out_own = own != 0 && own < xmax_ && !std::ranges::binary_search(running_, own);
  moment_ = {xmax_, xmax_ - running_.size() - (leaves_out_own ? 1 : 0)};
}

Horizon::Horizon(WideXid newest_writer, const SnapshotBounds& loader)
    : loaded_at_(loader.latest_moment()), newest_writer_(newest_writer) {
  std::vector<WideXid> running = loader.running();
  // A snapshot leaves out its own transaction, whose pages are unsettled like any other's.
  if (const FullTransactionId own = GetTopFullTransactionIdIfAny(); FullTransactionIdIsValid(own))
    running.insert(running.begin(), own.value);
  std::copy_n(running.begin(), std::min(running.size(), bystanders_.size()), bystanders_.begin());
}

bool Horizon::is_behind(const SnapshotBounds& reader) const {
  if (reader.earliest_moment() >= loaded_at_) return true;
  if (newest_writer_ >= reader.xmax()) return false;
  // A parent is older than its subtransactions, so no newer transaction can hide a writer.
  const auto cannot_be_a_writer = [&](WideXid xid) {
    return xid > newest_writer_ ||
           std::find(bystanders_.begin(), bystanders_.end(), xid) != bystanders_.end();
  };
  return std::all_of(reader.running().begin(), reader.running().end(), cannot_be_a_writer);
}

}  // namespace pg_gpu::postgres
