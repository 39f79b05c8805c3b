#include "postgres/monitoring/statements.h"

#include <array>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "postgres/common/ascii.h"
#include "postgres/common/guard.h"
#include "postgres/common/privileges.h"
#include "postgres/common/recent_table.h"
#include "postgres/common/result_rows.h"
#include "postgres/common/role.h"
#include "postgres/common/shared_memory.h"
#include "postgres/common/signature.h"
#include "postgres/monitoring/workload.h"

extern "C" {
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "parser/scansup.h"
#include "utils/backend_status.h"
#include "utils/timestamp.h"

PG_FUNCTION_INFO_V1(pg_gpu_read_runs);
PG_FUNCTION_INFO_V1(pg_gpu_read_statements);
PG_FUNCTION_INFO_V1(pg_gpu_reset_statements);
}

namespace pg_gpu::postgres {
namespace {

using Text = std::array<char, 320>;

// Of one statement, with the same outcome for the same reason.
struct Runs {
  std::uint64_t key;
  Oid database;
  Oid user;
  Oid author;           // As author_of_text gives it.
  std::uint64_t query;  // The id of the client's statement,
  bool is_nested;       // which this one may only be a part of.
  std::uint64_t statement;
  Outcome outcome;
  int encoding;
  Text text;
  Text reason;
  std::uint64_t count = 0;
  std::uint64_t estimated_count = 0;
  TimestampTz last_run = 0;
  StatementTimes times = {};
};
constexpr std::size_t capacity = 4096;
using Counts = RecentTable<Runs, capacity>;

Counts* counts = nullptr;
LWLock* counts_lock = nullptr;

// On one line, so that indentation does not use up the room.
Text shortened(std::string_view text) {
  Text kept{};
  std::size_t size = 0;
  for (std::size_t i = 0; i < text.size() && size + 1 < kept.size(); ++i) {
    if (!scanner_isspace(text[i])) {
      kept[size++] = text[i];
    } else if (size != 0 && i + 1 < text.size() && !scanner_isspace(text[i + 1])) {
      kept[size++] = ' ';
    }
  }
  return kept;
}

// It may come from a database of another encoding, or end in the middle of a character.
Text readable(const Text& stored, int encoding) {
  const std::string_view text = stored.data();
  Text shown{};
  if (encoding == GetDatabaseEncoding()) {
    text.copy(shown.data(),
              pg_encoding_verifymbstr(encoding, text.data(), static_cast<int>(text.size())));
  } else {
    store_as_ascii(shown, text);
  }
  return shown;
}

// The login, since several may share a role. Invalid where the current role is an object's owner,
// whose function may be moving through its caller's cursor, or whose view another is refreshing.
Oid author_of_text() {
  return InLocalUserIdChange() || InSecurityRestrictedOperation() ? InvalidOid
                                                                  : GetAuthenticatedUserId();
}

bool may_see_text_by(Oid author) {
  if (!OidIsValid(author)) return may_see_all_statistics();
  return author == GetAuthenticatedUserId() || may_see_statistics_of(author);
}

// Throws PostgresError.
std::vector<Runs> visible_runs() {
  std::vector<Runs> found;
  found.reserve(capacity);
  LWLockAcquire(counts_lock, LW_SHARED);
  counts->for_each([&](const Runs& each) { found.push_back(each); });
  LWLockRelease(counts_lock);
  std::erase_if(found, [](const Runs& each) {
    return !call_postgres([&] { return may_see_statistics_of(each.user); });
  });
  for (Runs& each : found) {
    const bool shows_text = call_postgres([&] { return may_see_text_by(each.author); });
    each.text = shows_text ? readable(each.text, each.encoding) : Text{};
    each.reason = readable(each.reason, each.encoding);
  }
  return found;
}

const char* unless_empty(const char* text) { return *text != 0 ? text : nullptr; }
std::optional<std::uint64_t> unless_zero(std::uint64_t id) {
  return id != 0 ? std::optional(id) : std::nullopt;
}

void list_runs(const ResultRows& rows) {
  constexpr std::array outcomes{"fragment",         "fallback", "offloaded",
                                "partly offloaded", "native",   "native trial"};
  for (const Runs& each : visible_runs()) {
    const StatementTimes& times = each.times;
    call_postgres([&] {
      rows.add(each.database, each.user, unless_zero(each.query), each.statement, each.is_nested,
               unless_empty(each.text.data()), outcomes[static_cast<std::size_t>(each.outcome)],
               unless_empty(each.reason.data()), each.count, each.last_run, times.ms, times.lost_ms,
               times.out_of_core_ms, times.measured_native_ms, times.estimated_native_ms,
               times.cache_saving_ms, times.gpu_saving_ms);
    });
  }
}

// As 0.1.0 released them: by query id alone.
void list_fragments(const ResultRows& rows) {
  std::map<std::tuple<Oid, Oid, std::uint64_t, std::string>, std::pair<std::uint64_t, double>> sums;
  for (const Runs& each : visible_runs()) {
    if (each.outcome != Outcome::fragment && each.outcome != Outcome::fallback) continue;
    auto& [count, ms] = sums[{each.database, each.user, each.query, each.reason.data()}];
    count += each.count;
    ms += each.times.ms;
  }
  for (const auto& sum : sums) {
    call_postgres([&] {
      const auto& [database, user, query, reason] = sum.first;
      rows.add(database, user, unless_zero(query), unless_empty(reason.c_str()), sum.second.first,
               sum.second.second);
    });
  }
}

}  // namespace

void reserve_statement_counts() {
  const auto attach = [](void* memory, LWLock* lock, bool /*fresh*/) {
    counts = static_cast<Counts*>(memory);
    counts_lock = lock;
  };
  reserve_shared_area({"pg_gpu statements", [] { return sizeof(Counts); }, attach});
}

void count_for_statement(const CountedRun& run) {
  const auto query = static_cast<std::uint64_t>(pgstat_get_my_query_id());
  const Oid author = author_of_text();
  Signature signature;
  signature.add(MyDatabaseId).add(GetUserId()).add(author).add(query).add(run.statement);
  signature.add(static_cast<int>(run.outcome)).add(std::hash<std::string_view>()(run.reason));
  const TimestampTz now = GetCurrentTimestamp();
  LWLockAcquire(counts_lock, LW_EXCLUSIVE);
  Runs& all = counts->at(acting_role(), signature.value());
  if (all.count == 0) {
    all = {.key = signature.value(),
           .database = MyDatabaseId,
           .user = GetUserId(),
           .author = author,
           .query = query,
           .is_nested = query != static_cast<std::uint64_t>(run.plan.queryId),
           .statement = run.statement,
           .outcome = run.outcome,
           .encoding = GetDatabaseEncoding(),
           .text = shortened(run.text),
           .reason = {}};
    run.reason.copy(all.reason.data(), all.reason.size() - 1);
  }
  ++all.count;
  if (run.times.estimated_native_ms != 0) ++all.estimated_count;
  all.last_run = now;
  for (const auto time :
       {&StatementTimes::ms, &StatementTimes::lost_ms, &StatementTimes::out_of_core_ms,
        &StatementTimes::measured_native_ms, &StatementTimes::estimated_native_ms,
        &StatementTimes::cache_saving_ms, &StatementTimes::gpu_saving_ms}) {
    all.times.*time += run.times.*time;
  }
  LWLockRelease(counts_lock);
}

void revise_estimates(std::uint64_t statement, double native_ms) {
  LWLockAcquire(counts_lock, LW_EXCLUSIVE);
  counts->for_each([&](const Runs& each) {
    // Another role has its own times.
    if (each.statement != statement || counts->find(acting_role(), each.key) != &each) return;
    Runs& own = counts->at(acting_role(), each.key);
    own.times.measured_native_ms +=
        native_ms * static_cast<double>(std::exchange(own.estimated_count, 0));
    own.times.estimated_native_ms = 0;
  });
  LWLockRelease(counts_lock);
}

extern "C" Datum pg_gpu_read_runs(PG_FUNCTION_ARGS) {
  const ResultRows rows = ResultRows::start(fcinfo);
  called_by_postgres([&] { list_runs(rows); });
  return 0;
}

extern "C" Datum pg_gpu_read_statements(PG_FUNCTION_ARGS) {
  const ResultRows rows = ResultRows::start(fcinfo);
  called_by_postgres([&] { list_fragments(rows); });
  return 0;
}

extern "C" Datum pg_gpu_reset_statements(FunctionCallInfo /*call*/) {
  LWLockAcquire(counts_lock, LW_EXCLUSIVE);
  counts->clear();
  LWLockRelease(counts_lock);
  forget_workload();
  return 0;
}

}  // namespace pg_gpu::postgres
