#pragma once

// Where each statement has run, why, and what that took and saved. gpu.statements and gpu.advise()
// are made of this. Nothing here raises an error.

#include <cstdint>
#include <string_view>

#include "postgres/common/postgres.h"

extern "C" {
#include "nodes/plannodes.h"
}

namespace pg_gpu::postgres {

// Only while the library is being preloaded.
void reserve_statement_counts();

enum class Outcome : std::uint8_t {
  fragment,  // These two are of one fragment, and the others of a whole run.
  fallback,
  offloaded,
  partly_offloaded,
  native,
  native_trial
};

// Of one run, or summed over several.
struct StatementTimes {
  double ms = 0;
  double lost_ms = 0;         // Of those, on a trial, a hedge or a device that gave no answer.
  double out_of_core_ms = 0;  // Of those, in a run that did not fit the working memory.
  // What it would have taken natively, by the native plan's own time or else by its model.
  double measured_native_ms = 0;
  double estimated_native_ms = 0;
  double cache_saving_ms = 0;  // What a cache with all its columns is estimated to save.
  double gpu_saving_ms = 0;    // Likewise a GPU, if the server has none.
};

struct CountedRun {
  std::uint64_t statement;  // Its StatementKey.
  const PlannedStmt& plan;
  Outcome outcome;
  std::string_view reason;  // Why it ran natively, or why a part of it did.
  StatementTimes times;
  std::string_view text = {};
};
void count_for_statement(const CountedRun& run);

// The statement's native plan has been timed at last, which replaces its earlier runs' estimates.
void revise_estimates(std::uint64_t statement, double native_ms);

}  // namespace pg_gpu::postgres
