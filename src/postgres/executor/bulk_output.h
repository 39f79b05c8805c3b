#pragma once

// A device's result goes to the client, or to COPY's file, straight from its columns, with no slot
// and no projection.

#include "postgres/common/postgres.h"

extern "C" {
#include "executor/execdesc.h"
}

namespace pg_gpu::postgres {

// For a run of all the statement's rows: a receiver that does so where it can, or else its own.
DestReceiver* bulk_output_receiver(const QueryDesc& query);

}  // namespace pg_gpu::postgres
