#pragma once

#include <cstdint>

namespace pg_gpu::postgres {

// Parts of a query that the path hooks offer for the device without a full trial. If one then
// cannot be translated, the statement is planned again without any of its kind. These are bits.
enum class Stage : std::uint16_t {
  none = 0,
  correlation = 1 << 0,
  subplans = 1 << 1,
  appends = 1 << 2,
  set_operations = 1 << 3,
  windows = 1 << 4,
  grouping_sets = 1 << 5,
  distinct_on = 1 << 6,
  writes = 1 << 7,
  recursion = 1 << 8,
  all = UINT16_MAX,
};

constexpr const char* name_of(Stage stage) {
  switch (stage) {
    case Stage::correlation: return "correlated subquery";
    case Stage::subplans: return "subquery";
    case Stage::appends: return "partitions or UNION ALL";
    case Stage::set_operations: return "set operation";
    case Stage::windows: return "window";
    case Stage::grouping_sets: return "grouping sets";
    case Stage::distinct_on: return "DISTINCT";
    case Stage::writes: return "rows to write";
    case Stage::recursion: return "WITH RECURSIVE";
    default: return "statement";
  }
}

inline constexpr const char* only_with_whole_statement =
    "it can be offloaded only with the whole statement, of which another part stays native";

inline constexpr const char* statement_is_impure =
    "the statement calls a volatile function, or a subquery reads what a WITH query writes; move "
    "that to a statement of its own";
inline constexpr const char* subquery_stays_native =
    "a subquery in it has a part that stays native; offload that part, or write it as a join";
inline constexpr const char* lengths_differ =
    "a column of char(n) has different lengths in the branches; cast it to text";

// Thrown where something has no form on a device.
struct Refusal {
  const char* reason;
  Stage stage = Stage::none;
};

// Blames the stage for a refusal that nothing within it has been blamed for.
template <typename Work>
auto in_stage(Stage stage, Work work) {
  try {
    return work();
  } catch (Refusal& refusal) {
    if (refusal.stage == Stage::none) refusal.stage = stage;
    throw;
  }
}

}  // namespace pg_gpu::postgres
