#pragma once

#include <string_view>

namespace pg_gpu::postgres {

// Only while the library is being preloaded.
void reserve_statement_counts();

// Adds a fragment of the running statement to gpu.statements. With no reason, a device finished it.
void count_for_statement(std::string_view fallback_reason, double milliseconds);

}  // namespace pg_gpu::postgres
