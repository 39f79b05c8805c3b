#pragma once

// Code for texts. What depends only on a coded text is worked out here, once for each code, and the
// kernel looks it up.

#include <string_view>
#include <vector>

#include "codegen/ir/scope.h"

namespace pg_gpu::codegen {

Value text_constant(Scope& scope, plan::Type type, std::string_view text);

// Safe to read in every row: where the text is NULL or masked out, it is the empty one.
Term text_address(Block& block, const Value& text);

// A coded text with the codes of another dictionary; NULL where that lacks it.
Value recoded(Scope& scope, const Value& text, const std::shared_ptr<const Dictionary>& dictionary);

Flag texts_equal(Block& block, const Value& left, const Value& right);
Flag text_in(Scope& scope, const Value& text, std::vector<std::string_view> list);
// A search may take the product of both lengths, and nothing can cancel it. Fails in the rows where
// that is too much, and returns a guard that keeps them from searching.
Flag limit_search(Block& block, const Value& text, const Value& sought);
Value lower_like(Scope& scope, const plan::Expression& like);

// -1, 0, 1 or kernel::undecided. Throws if the collation has no weights.
Term order_by_weights(Scope& scope, const Value& left, const Value& right,
                      plan::Collation collation);
// All are below, at or above 0. Under a collation, they are in doubt where its weights leave them
// undecided; but not for a coded text against a constant.
Term order_of(Block& block, const Value& left, const Value& right);
Term order_of(Scope& scope, const Value& left, const Value& right, plan::Collation collation);
Term order_against(Scope& scope, const Value& text, std::string_view constant,
                   plan::Collation collation);

// A coded text's place in the order of its dictionary, and the code at a place.
Term rank_of(Scope& scope, const Value& text, plan::Collation collation);
Term code_at_rank(Scope& scope, const Dictionary& dictionary, const Term& rank,
                  plan::Collation collation);

// Integers that sort as a plain text's bytes do, most significant first.
std::vector<Term> text_sort_words(Block& block, const Value& text);

}  // namespace pg_gpu::codegen
