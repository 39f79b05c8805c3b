#pragma once

// PostgreSQL's dates and timestamps, counted from 2000-01-01.

#include "codegen/ir/term.h"
#include "plan/value.h"

namespace pg_gpu::codegen {

using plan::day_microseconds;
inline constexpr Int128 second_microseconds = 1'000'000;
inline constexpr Int128 minute_microseconds = 60 * second_microseconds;
inline constexpr Int128 hour_microseconds = 60 * minute_microseconds;

// From 4714-11-24 BC to 5874897-12-31.
inline constexpr Bounds finite_dates{-2'451'545, 2'145'031'948};
// Timestamps end sooner, with 294276-12-31.
inline constexpr Bounds timestamp_days{finite_dates.min, 106'751'982};
inline constexpr Bounds finite_timestamps{timestamp_days.min * day_microseconds,
                                          (timestamp_days.max + 1) * day_microseconds - 1};

}  // namespace pg_gpu::codegen
