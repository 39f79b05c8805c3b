#pragma once

// PostgreSQL stores the rows of INSERT, CREATE TABLE AS and materialized views one at a time, which
// takes far longer than a device needs to find them. These store them in batches, as COPY does, if
// the statement is wholly offloaded and nothing could tell the difference. They raise errors.

#include "postgres/common/postgres.h"

extern "C" {
#include "executor/execdesc.h"
}

namespace pg_gpu::postgres {

inline bool stores_in_new_table(const DestReceiver& receiver) {
  return receiver.mydest == DestIntoRel || receiver.mydest == DestTransientRel;
}

// Once the executor has started.
void batch_inserts(const QueryDesc& query);

// The receiver to run the query with: its own, or one that stores batches in that one's table.
DestReceiver* batching_receiver(const QueryDesc& query);

}  // namespace pg_gpu::postgres
