#pragma once

// lower() and upper() under a collation, as tables that are filled by calling them. All of it
// throws PostgresError.

#include <string>

#include "postgres/common/postgres.h"
#include "postgres/types/character_map.h"

namespace pg_gpu::postgres {

enum class LetterCase : std::uint8_t { lower, upper };

std::string in_case(LetterCase wanted, const std::string& text, Oid collation);

struct CaseMap {
  // The bits of each code point that change. A character is doubtful if it changes its number of
  // bytes, as ß and İ do, or follows its neighbours, as Σ does.
  CharacterEntries changes;
  std::string encoded;  // Empty if even some of ASCII is doubtful, as in Turkish.
};

// Is kept for the session.
const CaseMap& case_map(LetterCase wanted, Oid collation);

}  // namespace pg_gpu::postgres
