#include "engine/operators/preaggregation.h"

#include <algorithm>

#include "codegen/expressions/lower.h"
#include "codegen/ir/integers.h"
#include "engine/operators/compaction.h"
#include "engine/operators/operators.h"
#include "plan/traversal.h"

namespace pg_gpu::engine {
namespace {

using plan::Expression;

constexpr plan::Type number_type{plan::Kind::int64};
constexpr double least_rows = 1 << 16;
constexpr double least_rows_of_a_match = 8;

const codegen::PlacedColumn* find_column(const Flow::Joined& table, const Expression& slot) {
  const auto found = table.columns.find(slot.index);
  return found != table.columns.end() ? &found->second : nullptr;
}

bool is_over(const Flow::Joined& table, const Expression& key) {
  bool all = true;
  plan::for_each_column(
      key, [&](const Expression& slot) { all = all && find_column(table, slot) != nullptr; });
  return all;
}

bool has_plain_text_of(const Flow::Joined& table, const Expression& key) {
  bool any = false;
  plan::for_each_column(key, [&](const Expression& slot) {
    const codegen::PlacedColumn* column = find_column(table, slot);
    any = any || (column != nullptr && column->layout.is_plain_text());
  });
  return any && is_over(table, key);
}

// The key over a flow that has only the match's number.
Expression looked_up(Expression key, const Flow::Joined& table, Flow& flow,
                     const Expression& match) {
  plan::for_each_column(key, [&](Expression& slot) {
    const auto read = [placed = *find_column(table, slot), match,
                       may_miss = table.may_miss](codegen::Scope& scope) {
      codegen::Block& block = scope.block;
      const codegen::Term number = lower(scope, match).term;
      return read_at(block, placed, subtract(block, number, codegen::literal(1)),
                     may_miss ? is_zero(block, number) : codegen::never);
    };
    slot = flow.pipeline.add_slot(slot.type, {read, false});
  });
  return key;
}

}  // namespace

void preaggregate(Context& context, plan::Aggregate& aggregate, Flow& input,
                  double estimated_groups) {
  if (input.estimated_rows < least_rows || !std::ranges::all_of(aggregate.calls, plan::can_merge))
    return;
  const auto found = std::ranges::find_if(input.joined, [&](const Flow::Joined& table) {
    return least_rows_of_a_match * table.rows <= input.estimated_rows &&
           std::ranges::any_of(aggregate.keys, [&](const Expression& key) {
             return has_plain_text_of(table, key);
           });
  });
  if (found == input.joined.end()) return;
  const Flow::Joined& table = *found;

  const auto read_match = [step = table.step, rows = table.rows](codegen::Scope& scope) {
    return make_value(number_type, scope.block.define({0, rows}, scope.match(step)),
                      codegen::never);
  };
  plan::Aggregate first{
      0, {input.pipeline.add_slot(number_type, {read_match, false})}, aggregate.calls};
  for (const Expression& key : aggregate.keys) {
    if (!is_over(table, key)) first.keys.push_back(key);
  }
  const double matches = std::max<double>(table.rows, 1);
  Flow partial =
      group(context, first, input,
            first.keys.size() == 1 ? matches : std::clamp(estimated_groups, matches, 4 * matches));
  compact(context, partial);
  partial.held.insert(partial.held.end(), input.held.begin(), input.held.end());

  auto next = partial.columns.begin();
  const Expression match = next++->value();
  for (Expression& key : aggregate.keys)
    key = is_over(table, key) ? looked_up(key, table, partial, match) : next++->value();
  for (plan::AggregateCall& call : aggregate.calls) call = plan::merging(call, next++->value());
  input = std::move(partial);
}

}  // namespace pg_gpu::engine
