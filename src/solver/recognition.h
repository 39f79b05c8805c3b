#pragma once

// Tells the field's formats apart by how they begin, so that a refusal can name one.

#include <string_view>

#include "solver/words.h"

namespace pg_gpu::solver {

bool is_uai_kind(std::string_view word);

// Its name, or an empty one.
const char* format_of(Words words);

}  // namespace pg_gpu::solver
