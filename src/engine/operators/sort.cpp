#include <algorithm>

#include "codegen/pipeline/sort_key.h"
#include "engine/exec/materialize.h"
#include "engine/operators/operators.h"
#include "engine/operators/pivots.h"
#include "engine/operators/text_coding.h"

namespace pg_gpu::engine {
namespace {

// Some texts must go through the host to be sorted, at a cost for each that dwarfs a device's sort.
Flow drop_rows_before_ranking(Context& context, plan::Sort sort, Flow input, std::uint64_t wanted) {
  constexpr double few_texts = 256;
  if (wanted < sort.wanted_of_group) sort = {0, std::move(sort.keys), wanted};
  if (sort.wanted_of_group == 0 ||
      input.row_bound < few_texts + static_cast<double>(sort.wanted_of_group))
    return input;
  const auto costly = std::ranges::find_if(
      sort.keys, [&](const plan::SortKey& key) { return must_be_coded(context, input, key); });
  if (costly == sort.keys.end() || costly - sort.keys.begin() < sort.group_keys) return input;
  const plan::SortKey text = std::move(*costly);
  sort.keys.erase(costly, sort.keys.end());
  if (sort.keys.size() > sort.group_keys) input = keep_leaders(context, sort, std::move(input));

  std::vector<plan::Expression> groups;
  groups.reserve(sort.keys.size());
  for (const plan::SortKey& key : sort.keys) groups.push_back(key.value);
  const Needed present = input.present();
  const auto may_lead = not_after_pivot(context, input, groups, text, sort.wanted_of_group);
  if (may_lead) input.add_condition(*may_lead);
  input.keep_only(present);
  return input;
}

}  // namespace

Flow keep_leaders(Context& context, const plan::Sort& leading, Flow input) {
  constexpr plan::Type int64{plan::Kind::int64};
  const Needed present = input.present();
  plan::Window ranking{0, {}, {}, {}, {{plan::WindowFunction::rank, int64, {}, {}}}};
  for (const plan::SortKey& key : leading.keys) {
    (ranking.partition.size() < leading.group_keys ? ranking.partition : ranking.peers)
        .push_back(key.value);
  }
  Flow flow =
      window(context, ranking, sort(context, leading, std::move(input), present, UINT64_MAX));
  flow.add_condition(plan::predicate(
      plan::Function::less_equal,
      {plan::column(present.size(), int64), flow.add_constant(leading.wanted_of_group)}));
  flow.keep_only(present);
  return flow;
}

Flow sort(Context& context, const plan::Sort& sort, Flow input, const Needed& needed,
          std::uint64_t wanted) {
  input = drop_rows_before_ranking(context, sort, std::move(input), wanted);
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
