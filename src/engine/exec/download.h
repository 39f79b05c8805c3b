#pragma once

#include "column/column.h"
#include "engine/exec/context.h"
#include "engine/exec/flow.h"

namespace pg_gpu::engine {

// Brings a table, all of whose columns are there, to the host, with just the texts that it uses.
column::Batch download(Context& context, const Table& table);

}  // namespace pg_gpu::engine
