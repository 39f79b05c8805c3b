#include <algorithm>
#include <array>

#include "codegen/pipeline/sort_key.h"
#include "engine/exec/materialize.h"
#include "engine/operators/operators.h"
#include "engine/operators/pivots.h"
#include "engine/operators/text_ranks.h"
#include "engine/storage/working_memory.h"

namespace pg_gpu::engine {
namespace {

// Fewer are sorted too quickly for any shortcut to pay.
double many_rows_of(const Context& context) {
  return std::max(32.0 * context.parallelism(), 4096.0);
}

// Ranking a text that no order has yet costs far more than comparing it with a pivot.
Flow drop_rows_before_ranking(Context& context, plan::Sort sort, Flow input, std::uint64_t wanted) {
  constexpr double few_texts = 256;
  if (wanted < sort.wanted_of_group) sort = {0, std::move(sort.keys), wanted};
  if (sort.wanted_of_group == 0 ||
      input.row_bound < few_texts + static_cast<double>(sort.wanted_of_group))
    return input;
  const auto costly = std::ranges::find_if(
      sort.keys, [&](const plan::SortKey& key) { return must_be_ranked(context, input, key); });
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

// A top-N would otherwise write out every row, with all its columns.
void drop_late_rows(Context& context, const plan::Sort& sort, Flow& input, std::uint64_t wanted) {
  constexpr double rows_for_a_wanted_one = 1024;
  const double least_rows =
      std::max(8 * many_rows_of(context), rows_for_a_wanted_one * static_cast<double>(wanted));
  const bool is_only_a_key = input.table && input.columns.size() == 1;
  if (wanted == 0 || input.estimated_rows < least_rows || input.is_dear || is_only_a_key) return;
  if (const auto may_lead = not_after_sample(context, input, sort.keys.at(0), wanted)) {
    input.add_condition(*may_lead);
    input.estimated_rows /= 8;
  }
}

// As for the latest row of each user: finding each group's best value takes less than a sort.
Flow drop_all_but_the_best(Context& context, const plan::Sort& sort, Flow input) {
  if (sort.wanted_of_group != 1 || sort.group_keys == 0 || sort.keys.size() <= sort.group_keys ||
      input.estimated_rows < many_rows_of(context))
    return input;
  std::vector<plan::Expression> groups;
  groups.reserve(sort.group_keys);
  for (std::size_t i = 0; i < sort.group_keys; ++i) groups.push_back(sort.keys[i].value);
  within_memory(context.queue(), [&] {
    Flow best = input;
    const auto may_lead = not_after_best(context, best, groups, sort.keys[sort.group_keys]);
    if (!may_lead) return;
    best.add_condition(*may_lead);
    best.keep_only(input.present());
    input = std::move(best);
  });
  return input;
}

// As after an earlier sort, or in a table that only grows. The first rows mostly say no.
bool is_in_order(Context& context, const KeyedTable& keyed) {
  constexpr std::uint32_t first_rows = 1024;
  if (keyed.table.rows <= many_rows_of(context)) return false;
  const kernel::FindDisorder step{place_words(context, keyed),
                                  static_cast<std::uint32_t>(keyed.words.size()),
                                  context.queue().status()};
  return std::ranges::all_of(std::array{first_rows, keyed.table.rows - 1}, [&](std::uint32_t rows) {
    context.queue().for_each_row(step, rows);
    return context.queue().take_status().produced == 0;
  });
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
  drop_late_rows(context, sort, input, wanted);
  input = drop_all_but_the_best(context, sort, std::move(input));
  input = drop_rows_before_ranking(context, sort, std::move(input), wanted);
  std::vector<plan::SortKey> keys = sort.keys;
  rank_texts(context, input, keys);
  for (plan::SortKey& key : keys) key.value = input.bind(key.value);
  input.keep_only(needed);
  KeyedTable keyed = materialize_with_key(
      context, input, [&](codegen::Scope& scope) { return codegen::sort_words(scope, keys); });
  const auto rows = static_cast<std::uint32_t>(std::min<std::uint64_t>(keyed.table.rows, wanted));
  if (keyed.table.rows <= 1 || rows == 0 ||
      (input.drops_no_rows() && is_in_order(context, keyed))) {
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
