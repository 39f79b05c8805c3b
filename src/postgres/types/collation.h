#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "postgres/common/postgres.h"

extern "C" {
#include "utils/pg_locale.h"
#include "utils/varlena.h"
}

namespace pg_gpu::postgres {

// Below, at or above zero. It and the next may raise PostgreSQL's errors.
inline int compare_texts(std::string_view left, std::string_view right, Oid collation) {
  return varstr_cmp(left.data(), static_cast<int>(left.size()), right.data(),
                    static_cast<int>(right.size()), collation);
}

inline bool orders_bytewise(Oid collation) {
#if PG_VERSION_NUM >= 180000
  return pg_newlocale_from_collation(collation)->collate_is_c;
#else
  return lc_collate_is_c(collation);
#endif
}

// Most collations order texts by their characters' primary weights first, and look at accents and
// case only where those are all equal. Both functions throw PostgresError.

// plan::Collation::locale.
std::uint64_t weighable_locale(Oid collation);
// A kernel::CharacterMap, found by asking the collation itself; or empty if it fails a check.
std::string primary_weights(Oid collation);

}  // namespace pg_gpu::postgres
