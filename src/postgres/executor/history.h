#pragma once

// What the server remembers of fragments' recent runs, so that `auto` does not keep paying for both
// plans. Fragments are known by Outlook::fingerprint.

#include <cstdint>

namespace pg_gpu::postgres {

void reserve_history();

void remember_failure(std::uint64_t fingerprint);
void remember_compiling(std::uint64_t fingerprint, double expected_ms);
void remember_success(std::uint64_t fingerprint);

// True for some minutes after two failures in a row.
bool keeps_failing(std::uint64_t fingerprint);

// True until the kernels that a run lacked are expected to be ready.
bool is_compiling(std::uint64_t fingerprint);

}  // namespace pg_gpu::postgres
