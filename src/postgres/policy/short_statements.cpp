#include "postgres/policy/short_statements.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

#include "postgres/policy/replanning.h"

namespace pg_gpu::postgres {
namespace {

constexpr std::int32_t plannings_to_know = 64;
// One that has had a costly plan will have another, and ought not to be missed each time.
constexpr std::int32_t plannings_to_know_again = 1 << 16;

struct Entry {
  std::uint32_t hash = 0;
  std::int32_t plannings_left = 0;
  Cost greatest_cost = 0;
};

std::array<Entry, 1024> entries;

// The lowest bit is not kept in a plan's dependency.
Entry& entry_of(std::uint32_t hash) { return entries[(hash >> 1) % entries.size()]; }

// A statement that is mistaken for another loses no more than one run on a device.
std::uint32_t hash_of(const Planning& planning) {
  constexpr std::size_t most_bytes = 2048;
  constexpr std::size_t farthest_place = 1 << 16;
  const Query& query = *planning.query;
  // A stored query, such as a view's, may have the place of a text that is long gone.
  const std::size_t place = std::max(query.stmt_location, 0);
  if (planning.text == nullptr || place > farthest_place || strnlen(planning.text, place) < place)
    return 0;
  const char* start = planning.text + place;
  const std::size_t bound = query.stmt_len > 0 ? query.stmt_len : most_bytes;
  std::uint32_t hash = list_length(query.rtable);
  bool is_quoted = false;
  for (const char byte : std::string_view(start, strnlen(start, std::min(bound, most_bytes)))) {
    is_quoted ^= byte == '\'';
    if (!is_quoted && (byte < '0' || byte > '9'))
      hash = hash * 33 + static_cast<unsigned char>(byte);
  }
  return hash | 1;
}

}  // namespace

ShortStatement::ShortStatement(const Planning& planning) : hash_(hash_of(planning)) {}

bool ShortStatement::is_known() const {
  const Entry& entry = entry_of(hash_);
  return hash_ != 0 && entry.hash == hash_ && entry.plannings_left == 0;
}

void ShortStatement::check(PlannedStmt* plan) const {
  depend_on_record(plan, hash_, Verdict::known_short);
  Entry& entry = entry_of(hash_);
  if (plan->planTree->total_cost > 4 * entry.greatest_cost)
    entry = {hash_, plannings_to_know_again};
}

void ShortStatement::learn(const PlannedStmt& plan, bool is_short) const {
  Entry& entry = entry_of(hash_);
  if (!is_short) {
    if (entry.hash == hash_)
      entry.plannings_left = std::max(entry.plannings_left, plannings_to_know);
    return;
  }
  if (entry.hash != hash_) entry = {hash_, plannings_to_know};
  entry.plannings_left = std::max(entry.plannings_left - 1, 0);
  entry.greatest_cost = std::max(entry.greatest_cost, plan.planTree->total_cost);
}

void ShortStatement::forget(const PlannedStmt& plan) {
  if (!is_marked(plan, Verdict::known_short)) return;
  const std::uint32_t hash = last_dependency(plan);
  Entry& entry = entry_of(hash);
  if (entry.hash == hash) entry.plannings_left = std::max(entry.plannings_left, plannings_to_know);
  discard_plans_of(hash);
}

}  // namespace pg_gpu::postgres
