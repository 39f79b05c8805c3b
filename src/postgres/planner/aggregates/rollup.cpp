#include "postgres/planner/aggregates/rollup.h"

#include <algorithm>

namespace pg_gpu::postgres {

std::optional<plan::Aggregate> Rollup::built_on(const Set& finer, plan::Aggregate coarser) {
  const auto& [child, keys, calls] = finer.aggregate;
  if (coarser.child != child) return std::nullopt;
  coarser.child = finer.id;
  for (plan::Expression& key : coarser.keys) {
    const std::size_t place = std::ranges::find(keys, key) - keys.begin();
    if (place == keys.size()) return std::nullopt;
    key = ColumnId::at(finer.source, place).column(key.type);
  }
  for (plan::AggregateCall& call : coarser.calls) {
    const std::size_t place = std::ranges::find(calls, call) - calls.begin();
    if (place == calls.size() || !can_merge(call)) return std::nullopt;
    call = merging(call, ColumnId::at(finer.source, keys.size() + place).column(call.type));
  }
  return coarser;
}

// The sum of no counts is NULL, where the count of no rows is 0.
plan::OperatorId Rollup::add_total(const plan::Aggregate& asked, const plan::Aggregate& built,
                                   Source source) {
  const Source sums = builder_.new_source();
  plan::Project totals{builder_.add(built, 1, sums), {}};
  for (const plan::AggregateCall& call : asked.calls) {
    plan::Expression total = ColumnId::at(sums, totals.columns.size()).column(call.type);
    if (call.function == plan::AggregateFunction::count)
      total = plan::call(plan::Function::coalesce, call.type, {total, builder_.integer(0)});
    totals.columns.push_back(std::move(total));
  }
  return builder_.add(std::move(totals), source);
}

plan::OperatorId Rollup::add(const plan::Aggregate& aggregate, double groups, Source source) {
  std::optional<plan::Aggregate> built;
  // The latest is mostly the smallest.
  for (auto finer = sets_.rbegin(); finer != sets_.rend() && !built; ++finer)
    built = built_on(*finer, aggregate);
  if (built) groups = std::min(groups, builder_.rows_of(built->child));
  const plan::OperatorId id = built && built->keys.empty()
                                  ? add_total(aggregate, *built, source)
                                  : builder_.add(built.value_or(aggregate), groups, source);
  sets_.push_back({aggregate, id, source});
  return id;
}

}  // namespace pg_gpu::postgres
