#pragma once

// What the server remembers of fragments' recent runs, so that `auto` does not keep paying for both
// plans. Fragments are known by Estimate::fingerprint.

#include <cstdint>

namespace pg_gpu::postgres {

void reserve_history();

void remember_failure(std::uint64_t fingerprint);
void remember_success(std::uint64_t fingerprint);

// The engine died while it ran the fragment, after so many others had crashed.
void remember_loss(std::uint64_t fingerprint, std::uint32_t earlier_crashes);

inline constexpr const char* crashes_the_engine = "the fragment keeps crashing the engine";

// True for an hour after several losses in a row, whatever pg_gpu.offload says.
bool is_barred(std::uint64_t fingerprint);
// Null unless it is barred, or has failed twice in a row in the last few minutes.
const char* reason_to_avoid(std::uint64_t fingerprint);

}  // namespace pg_gpu::postgres
