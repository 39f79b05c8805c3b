#pragma once

// Patterns as the deterministic automata of kernels/characters.h. They are made from the automaton
// that PostgreSQL's own compiler yields, and so mean what it does.

#include <string>

#include "postgres/common/postgres.h"

namespace pg_gpu::postgres {

enum class PatternSyntax : std::uint8_t { regex, regex_ignoring_case, like_ignoring_case };

// Empty if the pattern is invalid, has a back reference or a lookaround, or needs too many states.
// Throws PostgresError.
std::string automaton_for(const std::string& pattern, PatternSyntax syntax, Oid collation);

}  // namespace pg_gpu::postgres
