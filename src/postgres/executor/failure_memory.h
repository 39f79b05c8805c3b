#pragma once

// The server's memory of fragments that fall back because of their data or their size, so that
// `auto` stops paying for both plans. Fragments are known by Outlook::fingerprint.

#include <cstdint>

namespace pg_gpu::postgres {

void reserve_failure_memory();

void remember_failure(std::uint64_t fingerprint);
void remember_success(std::uint64_t fingerprint);

// True for some minutes after two failures in a row.
bool keeps_failing(std::uint64_t fingerprint);

}  // namespace pg_gpu::postgres
