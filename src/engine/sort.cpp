#include <algorithm>

#include "codegen/sort_key.h"
#include "engine/materialize.h"
#include "engine/operators.h"
#include "engine/text_coding.h"

namespace pg_gpu::engine {

Flow sort(Context& context, const plan::Sort& sort, Flow input, const Needed& needed,
          std::uint64_t wanted) {
  std::vector<plan::SortKey> keys = sort.keys;
  code_texts_to_sort(context, input, keys);
  for (plan::SortKey& key : keys) key.value = input.bind(key.value);
  input.keep_only(needed);
  KeyedTable keyed = materialize_with_key(
      context, input, [&](codegen::Scope& scope) { return codegen::sort_words(scope, keys); });
  const auto rows = static_cast<std::uint32_t>(std::min<std::uint64_t>(keyed.table.rows, wanted));
  if (keyed.table.rows <= 1 || rows == 0) {
    keyed.table.rows = rows;
    return Flow::over(std::move(keyed.table));
  }
  std::vector<device::SortWord> key;
  key.reserve(keyed.words.size());
  for (std::size_t i = 0; i < keyed.words.size(); ++i) {
    key.push_back({keyed.words[i].data<kernel::u64>(), keyed.word_bits[i]});
  }
  const device::Buffer order = context.queue().sort(key, keyed.table.rows, rows);
  return Flow::over(gather(context, keyed.table, order.data<kernel::u32>(), 0, rows));
}

}  // namespace pg_gpu::engine
