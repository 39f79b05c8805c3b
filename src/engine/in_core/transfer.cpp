#include "engine/in_core/transfer.h"

#include <algorithm>

#include "codegen/pipeline/kernel_writer.h"
#include "engine/exec/materialize.h"
#include "engine/operators/join_table.h"

namespace pg_gpu::engine {
namespace {

using plan::Expression;

// On one thread. A set of its own takes three short launches.
constexpr double rows_that_repay_a_set = 256;
constexpr double rows_that_repay_a_key = 16;
constexpr double rows_that_repay_a_test = 4;

bool is_whole_column(const Expression& key) {
  return key.function == plan::Function::column && plan::is_whole_number(key.type.kind);
}

bool can_transfer(const plan::JoinKey& key) {
  return is_whole_column(key.left) && is_whole_column(key.right);
}

double range_of(const codegen::ColumnLayout& layout) {
  return static_cast<double>(
      codegen::Bounds{layout.values.range.min, layout.values.range.max}.size());
}

// How many rows are written or grouped on their way up, that a test of the column could have
// dropped.
double rows_at_stake(const plan::Fragment& fragment, const std::vector<Need>& needs,
                     plan::OperatorId id, std::uint32_t column) {
  if (needs[id].readers > 1) return 0;
  double rows = 0;
  std::size_t last_place = SIZE_MAX;
  for (const Passage& passage : passages_of(fragment, needs, id, column)) {
    if (std::exchange(last_place, passage.place) == passage.place) continue;
    if (passage.breaks_pipeline) rows += fragment.operators[passage.child].estimated_rows;
    rows += rows_at_stake(fragment, needs, passage.child, passage.column);
  }
  return rows;
}

// If it drops the rows whose `slot` finds nothing, and has a bitmap.
const codegen::Probe* as_test_of(const codegen::Step& step, const Expression& slot) {
  const auto* probe = std::get_if<codegen::Probe>(&step);
  return probe != nullptr && !plan::keeps_unmatched(probe->kind) && probe->table.key &&
                 probe->table.has_bitmap && probe->keys == std::vector{slot}
             ? probe
             : nullptr;
}

// The smallest table among such probes.
std::shared_ptr<KeySet> probed_by(const Flow& flow, const Expression& slot) {
  std::shared_ptr<KeySet> smallest;
  for (const codegen::Step& step : flow.pipeline.steps()) {
    const codegen::Probe* probe = as_test_of(step, slot);
    if (probe != nullptr && (!smallest || probe->table.rows < smallest->table.rows))
      smallest = std::make_shared<KeySet>(KeySet{probe->table, flow.held});
  }
  return smallest;
}

std::shared_ptr<KeySet> collect(Context& context, Flow& flow, const Expression& key,
                                bool nulls_match) {
  const codegen::ColumnLayout layout = codegen::describe(flow.pipeline, context, flow.bind(key));
  if (2 * flow.estimated_rows > range_of(layout)) return nullptr;
  const double correction = flow.correction;
  const double expected = std::max(flow.estimated_rows, 1.0);
  flow = Flow::over(materialize(context, flow));
  flow.correction = correction * std::max(flow.estimated_rows / expected, 1.0);
  if (2 * flow.estimated_rows > range_of(layout)) return nullptr;

  Flow keys = flow;
  keys.columns.clear();
  codegen::JoinKey::Part part;
  part.built = layout;
  part.nulls_match = nulls_match;
  BuiltSide built = build_side(context, keys, {flow.bind(key)},
                               std::make_shared<const codegen::JoinKey>(std::vector{part}),
                               {.any_row_will_do = true})
                        .value();
  return std::make_shared<KeySet>(KeySet{std::move(built.table), std::move(built.arrays)});
}

}  // namespace

TransferPlan plan_transfer(const Context& context, const plan::Fragment& fragment,
                           const std::vector<Need>& needs, const plan::Join& join) {
  if (std::ranges::none_of(join.keys, can_transfer)) return {};
  const double left_rows = fragment.operators[join.left].estimated_rows;
  const double right_rows = fragment.operators[join.right].estimated_rows;
  const bool may_start_right = !plan::keeps_unmatched(join.kind);
  const bool left_is_smaller = left_rows < right_rows;

  TransferPlan best{!may_start_right || !left_is_smaller};
  // An `any` join keeps the order of its left rows, which writing them out would not.
  if (join.kind == plan::JoinKind::any || (!may_start_right && !left_is_smaller)) return best;
  double most_at_stake = std::max(rows_that_repay_a_set * context.parallelism(),
                                  rows_that_repay_a_key * std::min(left_rows, right_rows));
  for (const plan::JoinKey& key : join.keys) {
    if (!can_transfer(key)) continue;
    const double at_stake = left_is_smaller
                                ? rows_at_stake(fragment, needs, join.right, key.right.index)
                                : rows_at_stake(fragment, needs, join.left, key.left.index);
    if (at_stake <= most_at_stake) continue;
    most_at_stake = at_stake;
    best = {left_is_smaller, false, &key};
  }
  return best;
}

Transfers transfers_from(Context& context, Flow& first, const plan::Join& join,
                         const TransferPlan& plan) {
  const auto own = plan.starts_left ? &plan::JoinKey::left : &plan::JoinKey::right;
  const auto other = plan.starts_left ? &plan::JoinKey::right : &plan::JoinKey::left;
  Transfers transfers;
  for (const plan::JoinKey& key : join.keys) {
    if (!can_transfer(key) || &key == plan.collected) continue;
    if (auto keys = probed_by(first, first.bind(key.*own)))
      transfers.push_back({std::move(keys), (key.*other).index, plan.to_built_side});
  }
  if (const plan::JoinKey* key = plan.collected) {
    auto probed = probed_by(first, first.bind(key->*own));
    auto keys = collect(context, first, key->*own, key->nulls_match);
    if (keys || probed)
      transfers.push_back({keys ? keys : probed, (key->*other).index, plan.to_built_side});
  }
  return transfers;
}

void test_keys(Context& context, Flow& flow, const Transfer& transfer) {
  if (!transfer.is_past_breaker || flow.row_bound < rows_that_repay_a_test * context.parallelism())
    return;
  KeySet& keys = *transfer.keys;
  const Expression slot = flow.columns.at(transfer.column).value();
  const double passing = static_cast<double>(keys.table.rows) /
                         range_of(codegen::describe(flow.pipeline, context, slot));
  if (passing > 0.5) return;
  keys.passing = std::min(keys.passing, passing);
  const auto is_the_same = [&](const codegen::Step& step) {
    const codegen::Probe* probe = as_test_of(step, slot);
    return probe != nullptr && probe->table.key == keys.table.key;
  };
  if (std::ranges::any_of(flow.pipeline.steps(), is_the_same)) return;
  flow.pipeline.add_step(codegen::Probe{keys.table, plan::JoinKind::semi, {slot}, {}});
  flow.held.insert(flow.held.end(), keys.held.begin(), keys.held.end());
}

double passing_share(const Transfers& transfers) {
  // Keys are seldom spread evenly, and an estimate that is too low costs more than one too high.
  constexpr double least = 1.0 / 64;
  double share = 1;
  for (const Transfer& each : transfers) share = std::min(share, 2 * each.keys->passing);
  return std::max(share, least);
}

}  // namespace pg_gpu::engine
