#include "postgres/cache/scan/memoized_derivation.h"

#include <string_view>

#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"

extern "C" {
#include "utils/datum.h"
#include "utils/lsyscache.h"
}

namespace pg_gpu::postgres {
namespace {

constexpr std::size_t entry_count = 4096;
constexpr std::size_t longest_kept = 256;

}  // namespace

MemoizedDerivation::MemoizedDerivation(const std::string& written) : derivation_(written) {
  derivation_.prepare();
  call_postgres(
      [&] { get_typlenbyval(derivation_.type(), &result_length_, &is_result_by_value_); });
}

Derivation::Outcome MemoizedDerivation::of(Datum stored, bool is_null) {
  const char* bytes = as<char>(DatumGetPointer(stored));
  const bool is_in_vain = misses_ > entry_count + 4 * hits_;
  if (is_null || is_in_vain || VARATT_IS_EXTERNAL(bytes) || VARSIZE_ANY(bytes) > longest_kept)
    return derivation_.of(stored, is_null);

  const std::string_view key(bytes, VARSIZE_ANY(bytes));
  // A few changed pages are not worth the table.
  if (entries_.empty() && ++misses_ < entry_count / 16) return derivation_.of(stored, false);
  entries_.resize(entry_count);
  Entry& entry = entries_[std::hash<std::string_view>{}(key) % entry_count];
  if (entry.stored == key) {
    ++hits_;
    return entry.outcome;
  }
  ++misses_;
  Derivation::Outcome outcome = derivation_.of(stored, false);
  if (!outcome.is_null && !is_result_by_value_) {
    const char* result = as<char>(DatumGetPointer(outcome.value));
    const std::size_t size = datumGetSize(outcome.value, false, result_length_);
    if (size > longest_kept || (result_length_ == -1 && VARATT_IS_EXTERNAL(result))) return outcome;
    entry.result.assign(result, size);
    outcome.value = PointerGetDatum(entry.result.data());
  }
  entry.stored = key;
  entry.outcome = outcome;
  return outcome;
}

}  // namespace pg_gpu::postgres
