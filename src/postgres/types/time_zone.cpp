#include "postgres/types/time_zone.h"

#include <limits>
#include <map>

#include "plan/value.h"
#include "postgres/common/guard.h"

extern "C" {
#include "parser/scansup.h"
#include "pgtime.h"
#include "utils/datetime.h"
}

namespace pg_gpu::postgres {
namespace {

constexpr std::size_t most_remembered = 64;
constexpr std::int64_t since_always = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t seconds_since_1970 =
    std::int64_t{POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE} * SECS_PER_DAY;

std::string change(std::int64_t at, std::int64_t offset_seconds) {
  const plan::ZoneChange listed{at, offset_seconds * USECS_PER_SEC};
  return {reinterpret_cast<const char*>(&listed), sizeof listed};
}

pg_time_t unix_time(Int128 instant) {
  return static_cast<pg_time_t>(instant / USECS_PER_SEC) + seconds_since_1970;
}

std::optional<std::string> list_changes(pg_tz* zone) {
  if (!pg_tz_acceptable(zone)) return std::nullopt;  // It counts leap seconds.
  pg_time_t time = unix_time(plan::first_listed_instant - plan::listing_margin);
  const pg_tm* start = pg_localtime(&time, zone);
  if (start == nullptr) return std::nullopt;
  long offset = start->tm_gmtoff;
  std::string changes = change(since_always, offset);
  while (time < unix_time(plan::end_of_listed_instants + plan::listing_margin)) {
    long before = 0;
    long after = 0;
    int is_summer = 0;
    pg_time_t next = 0;
    const int found =
        pg_next_dst_boundary(&time, &before, &is_summer, &next, &after, &is_summer, zone);
    if (found < 0 || before != offset || (found > 0 && next <= time)) return std::nullopt;
    if (found == 0) break;
    time = next;
    offset = after;
    changes += change((time - seconds_since_1970) * USECS_PER_SEC, offset);
  }
  return changes;
}

// PostgreSQL never frees a zone, nor reads it again.
std::optional<std::string> changes_of(pg_tz* zone) {
  static std::map<const pg_tz*, std::optional<std::string>> remembered;
  if (remembered.contains(zone)) return remembered[zone];
  if (remembered.size() == most_remembered) remembered.clear();
  return remembered[zone] = list_changes(zone);
}

int decode_abbreviation(const char* name, int* offset) {
  char* lower_case = downcase_truncate_identifier(name, static_cast<int>(strlen(name)), false);
  pg_tz* zone = nullptr;
#if PG_VERSION_NUM >= 160000
  int type = 0;
  DateTimeErrorExtra ignored{};
  return DecodeTimezoneAbbrev(0, lower_case, &type, offset, &zone, &ignored) == 0 ? type : DYNTZ;
#else
  return DecodeTimezoneAbbrev(0, lower_case, offset, &zone);
#endif
}

}  // namespace

std::optional<std::string> session_zone() { return changes_of(session_timezone); }

std::optional<std::string> named_zone(const std::string& name) {
  int offset = 0;
  const int type = call_postgres([&] { return decode_abbreviation(name.c_str(), &offset); });
  if (type == TZ || type == DTZ) return change(since_always, offset);
  if (type == DYNTZ) return std::nullopt;  // Its meaning has changed over the years.
  pg_tz* zone = call_postgres([&] { return pg_tzset(name.c_str()); });
  return zone != nullptr ? changes_of(zone) : std::nullopt;
}

}  // namespace pg_gpu::postgres
