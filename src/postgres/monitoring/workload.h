#pragma once

// What each costly statement has taken, and what a device has saved it. gpu.statements and
// gpu.advise() are made of this.

#include <cstdint>
#include <string_view>

namespace pg_gpu::postgres {

// Only while the library is being preloaded.
void reserve_workload();

// Of one run, or summed over several.
struct StatementTimes {
  double ms = 0;
  double lost_ms = 0;              // Of those, on a trial, a hedge or a device that gave no answer.
  double measured_saving_ms = 0;   // Beside the native plan's own time.
  double estimated_saving_ms = 0;  // Beside its model's, where it has never run.
  double gpu_saving_ms = 0;        // What a GPU is estimated to save, if the server has none.
};

// `reason` says why it ran natively, or else why a part of it did, if any. These raise no error.
void add_to_workload(std::uint64_t statement, std::string_view text, bool is_offloaded,
                     std::string_view reason, const StatementTimes& times);
void forget_workload();

}  // namespace pg_gpu::postgres
