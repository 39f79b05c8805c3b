#pragma once

#include "postgres/cache/directory/directory.h"

struct XLogReaderState;

namespace pg_gpu::postgres {

// Marks the cached pages whose rows the record last read may change, and drops the tables that it
// does away with.
void apply_wal_record(XLogReaderState* record, Directory& directory);

}  // namespace pg_gpu::postgres
