#include "codegen/pipeline/sort_key.h"

#include "codegen/expressions/lower.h"
#include "codegen/expressions/texts.h"
#include "codegen/pipeline/key_packing.h"

namespace pg_gpu::codegen {
namespace {

// Every row gets as many words as the longest text needs.
constexpr std::uint32_t longest_text_with_sort_words = 256;

std::vector<Term> ordered_terms(Scope& scope, const Value& value, plan::Collation collation) {
  if (value.type.kind != plan::Kind::text) return {comparable_form(scope.block, value)};
  if (value.dictionary) return {rank_of(scope, value, collation)};
  return text_sort_words(scope.block, value);
}

}  // namespace

bool has_sort_words(const ColumnLayout& layout, plan::Collation collation) {
  return !layout.is_plain_text() ||
         (collation == plan::bytewise && layout.longest_text <= longest_text_with_sort_words);
}

std::vector<Term> sort_words(Scope& scope, const std::vector<plan::SortKey>& keys) {
  std::vector<Term> ordinals;
  std::vector<UInt128> sizes;
  for (const plan::SortKey& key : keys) {
    const Value value = lower(scope, key.value);
    for (const Term& term : ordered_terms(scope, value, key.collation)) {
      const Ordinals order{term.bounds, value.null != never, key.descending, key.nulls_first};
      ordinals.push_back(order.of(scope.block, term, value.null));
      sizes.push_back(order.size());
    }
  }
  return KeyPacking(sizes).pack(scope.block, ordinals);
}

}  // namespace pg_gpu::codegen
