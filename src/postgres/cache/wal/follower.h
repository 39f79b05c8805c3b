#pragma once

// The follower reads the WAL into the directory's dirty bits. It is no process: whoever needs it
// further on moves it.

#include "postgres/cache/directory/directory.h"
#include "postgres/cache/directory/horizon.h"

namespace pg_gpu::postgres {

// The end of the last record that was written, or on a standby replayed.
XLogRecPtr end_of_wal();

// For a directory that was empty, and is about to get an entry loaded at `position`.
void start_following(Directory& directory, XLogRecPtr position);

// On return, every change that the snapshot sees is marked, this transaction's own included.
void follow_wal_for(const SnapshotBounds& snapshot);

// Goes as far as is possible without a flush.
void follow_flushed_wal();

}  // namespace pg_gpu::postgres
