#pragma once

// Requests about the engine's cache. With no engine nothing is cached, so they cannot fail.

#include <vector>

#include "protocol/messages.h"

namespace pg_gpu::postgres {

std::vector<protocol::CachedColumn> cached_columns(std::optional<protocol::TableKey> table = {});
std::uint64_t cached_bytes();
void drop_from_engine(std::vector<protocol::TableKey> tables);
void pin_in_engine(const protocol::TableKey& table, bool pinned);

}  // namespace pg_gpu::postgres
