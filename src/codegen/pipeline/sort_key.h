#pragma once

#include <vector>

#include "codegen/ir/scope.h"
#include "plan/fragment.h"

namespace pg_gpu::codegen {

// Whether `sort_words` can order such a column as it is. If not, it must be given a dictionary.
bool has_sort_words(const ColumnLayout& layout, plan::Collation collation);

// Integers that are not negative and that sort as the keys do, most significant first.
std::vector<Term> sort_words(Scope& scope, const std::vector<plan::SortKey>& keys);

}  // namespace pg_gpu::codegen
