#pragma once

#include "postgres/heap/split.h"
#include "postgres/heap/supply.h"

namespace pg_gpu::postgres {

// Sets aside the shared memory of load_in_background. Only while the library is being preloaded.
void reserve_background_loads();

// As load_in_background, from any process. False if no worker was started.
bool request_load(const protocol::TableKey& table, const Columns& columns, Loading reason);
void start_waiting_load();
bool is_loading_for(Loading reason);

}  // namespace pg_gpu::postgres
