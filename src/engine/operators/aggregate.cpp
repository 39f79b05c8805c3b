#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <map>
#include <variant>

#include "codegen/expressions/lower.h"
#include "codegen/pipeline/grouping.h"
#include "codegen/pipeline/kernel_writer.h"
#include "device/failure.h"
#include "engine/exec/launch.h"
#include "engine/exec/materialize.h"
#include "engine/exec/shared_texts.h"
#include "engine/operators/distinct_values.h"
#include "engine/operators/operators.h"
#include "engine/operators/pivots.h"
#include "engine/operators/preaggregation.h"
#include "engine/operators/text_ranks.h"
#include "plan/traversal.h"

namespace pg_gpu::engine {
namespace {

using kernel::u64;

constexpr u64 fewest_places = u64{1} << 12;
// A table of this size stays in a GPU's cache.
constexpr u64 cached_places = u64{1} << 20;

// How many places the hashed tables have in one try.
struct Room {
  u64 groups;
  u64 dense_groups;  // A table that is indexed by the key itself is used if it needs no more.
  u64 distinct;
};

// Whether the call picks one of its arguments, which a word of the totals cannot hold.
bool picks_wide_value(Context& context, const Flow& input, const plan::AggregateCall& call) {
  using enum plan::AggregateFunction;
  if (call.function != min && call.function != max && call.function != any_value) return false;
  return !fits_a_total(
      codegen::describe(input.pipeline, context, input.bind(call.argument.value())));
}

// Sorts the input by the call's argument, and has the call pick a place in that order instead.
// Returns the values by their places.
ColumnPointer pick_by_place(Context& context, Flow& input, plan::AggregateCall& call) {
  plan::Expression value = call.argument.value();
  value = input.add_column(call.filter ? plan::only_if(*call.filter, value) : value);
  const Needed present = input.present();
  input = sort(context, {0, {{value}}}, std::move(input), present, UINT64_MAX);
  const Table sorted = input.table.value();
  call.type = {plan::Kind::int64};
  call.filter = plan::negation(plan::is_null(value));
  call.argument = input.add_row_numbers();
  return sorted.columns.back();
}

// Returns the faults instead, if a hashed table is too small.
std::variant<Flow, kernel::u32> try_to_group(Context& context, const plan::Aggregate& aggregate,
                                             const Flow& input, Room room) {
  codegen::KernelWriter writer(input.pipeline, context);
  std::vector<device::Buffer> sets;
  const auto make_set = [&](u64 words) {
    return sets.emplace_back(context.memory().allocate_cleared(words * sizeof(u64))).address();
  };
  u64 places = room.groups;
  codegen::Grouping grouping(writer.scope(), aggregate, input.row_bound,
                             {places, room.distinct, make_set});
  const u64 size = grouping.dense_size().value_or(UINT64_MAX);
  const u64 affordable =
      std::min(most_chunk_rows,
               4 * context.memory().spare_bytes() / (grouping.dense_group_words() * sizeof(u64)));
  // A dense table needs no words for its keys, and no search.
  const bool dense = size <= std::max(std::min(2 * places, std::max(places, affordable)),
                                      std::min(room.dense_groups, affordable));
  if (dense) places = size;
  if (places > most_chunk_rows) throw device::out_of_memory("there are too many groups");
  assert(dense || std::has_single_bit(places));
  const codegen::Program program = writer.finish(grouping.write_sink(dense));
  const device::Buffer table =
      context.memory().allocate_cleared(whole_tiles(places) * grouping.group_words() * sizeof(u64));

  const kernel::Status status = launch(context, input, program, {table.data<u64>(), places, 0});
  if ((status.faults & (kernel::table_full | kernel::set_full)) != 0) return status.faults;

  auto source = std::make_shared<Relation>();
  source->chunks.emplace_back().rows = places;
  Flow groups = Flow::over(std::move(source));
  for (plan::Expression& column : grouping.read_groups(groups.pipeline, table.address())) {
    groups.columns.emplace_back(std::move(column));
  }
  groups.held.push_back(table);
  groups.is_dear = places >= fewest_places;
  return groups;
}

}  // namespace

Flow group(Context& context, const plan::Aggregate& aggregate, const Flow& input,
           double estimated_groups) {
  const auto expected =
      static_cast<u64>(std::clamp(std::min(estimated_groups, input.row_bound), 1.0, 0x1p30));
  const u64 expected_places = std::max(std::bit_ceil(2 * expected), fewest_places);
  // Twice as many places as rows are enough, whatever the keys.
  const u64 enough = std::bit_ceil(static_cast<u64>(std::min(2 * input.row_bound, 0x1p40)));
  // Estimates of groups are often far off, and a try that fails costs much of a scan. So the first
  // table is as large as is cheap beside that scan, and larger only for many rows.
  const u64 affordable = std::bit_floor(context.memory().spare_bytes() / 64);
  const double scanned = std::max<double>(input.source->all_rows(), input.estimated_rows);
  const double width = std::max<double>(aggregate.keys.size() + aggregate.calls.size(), 8) / 8;
  const u64 beside_scan = std::bit_ceil(static_cast<u64>(std::min(scanned / width, 0x1p40))) / 32;
  const u64 least =
      std::max(std::bit_floor(static_cast<u64>(cached_places / 16.0 / width)), fewest_places);
  const u64 cheap = std::min(std::clamp(beside_scan, least, cached_places), enough);
  // The bound of a join's or a filter's rows is mostly far too high.
  const u64 by_estimate =
      std::bit_ceil(static_cast<u64>(std::min(2 * input.estimated_rows, 0x1p40)));
  const u64 likely = std::clamp(by_estimate, enough / 4, enough);
  const u64 most = std::max(cached_places, std::min(likely, affordable));
  // Where PostgreSQL expects many groups, there are often nearly as many as rows.
  const auto plausible =
      static_cast<u64>(expected < fewest_places ? 0 : std::min(1.5 * input.estimated_rows, 0x1p30));
  Room room{std::clamp(expected_places, std::min(cheap, affordable), most),
            std::max(8 * expected, plausible), std::clamp(enough, fewest_places, 4 * most)};
  double overflowed = 1;  // The places of the last table that was too small.
  for (;;) {
    auto outcome = try_to_group(context, aggregate, input, room);
    if (auto* groups = std::get_if<Flow>(&outcome)) {
      groups->row_bound = std::min(groups->row_bound, std::max(input.row_bound, 1.0));
      groups->estimated_rows =
          std::min(groups->row_bound, std::max(input.estimated_rows, overflowed));
      return std::move(*groups);
    }
    const kernel::u32 faults = std::get<kernel::u32>(outcome);
    if ((faults & kernel::set_full) != 0) room.distinct *= 4;
    if ((faults & kernel::table_full) == 0) continue;
    overflowed = static_cast<double>(room.groups);
    // Memory may not allow a large table to leap.
    const bool is_large = room.groups >= cached_places;
    const u64 leap = std::max(room.groups * (is_large ? 4 : 16), expected_places);
    if (is_large) room.dense_groups = enough;
    room.groups = std::max(room.groups * 2, std::min(leap, enough));
  }
}

namespace {

Flow aggregate_all_rows(Context& context, const plan::Aggregate& aggregate, Flow input,
                        double estimated_groups) {
  plan::Aggregate bound = aggregate;
  std::map<std::size_t, ColumnPointer> picked_by_place;
  for (std::size_t i = 0; i < bound.calls.size(); ++i) {
    ColumnPointer values = rank_texts(context, input, bound.calls[i]);
    if (!values && picks_wide_value(context, input, bound.calls[i]))
      values = pick_by_place(context, input, bound.calls[i]);
    if (values) picked_by_place[bound.keys.size() + i] = std::move(values);
  }
  plan::for_each_expression(bound, [&](plan::Expression& each) { each = input.bind(each); });

  std::map<std::size_t, SharedTexts> shared;
  for (std::size_t i = 0; i < bound.keys.size(); ++i) {
    const auto texts = SharedTexts::of(input, bound.keys[i]);
    if (!texts) continue;
    bound.keys[i] = texts->address(input);
    estimated_groups = std::max(estimated_groups, texts->distinct_texts(input));
    shared.emplace(i, *texts);
  }
  for (plan::AggregateCall& call : bound.calls) {
    if (!call.distinct || call.function != plan::AggregateFunction::count || !call.argument)
      continue;
    if (const auto texts = SharedTexts::of(input, *call.argument))
      call.argument = texts->address(input);
  }

  preaggregate(context, bound, input, estimated_groups);
  Flow groups = group(context, bound, input, estimated_groups);
  for (const auto& [column, texts] : shared)
    groups.columns[column] = texts.text_at(groups, groups.columns[column].value());
  for (const auto& [column, values] : picked_by_place) {
    const auto read = [placed = groups.hold(*values),
                       place = groups.columns[column].value()](codegen::Scope& scope) {
      const codegen::Value found = lower(scope, place);
      return read_at(scope.block, placed, found.term, found.null);
    };
    groups.columns[column] = groups.pipeline.add_slot(values->layout.type, {read, false});
  }
  return groups;
}

// True for the few rows that may hold a group's least or greatest text. Nothing for other calls.
std::optional<plan::Expression> may_be_extreme(Context& context, Flow& flow,
                                               const std::vector<plan::Expression>& keys,
                                               const plan::AggregateCall& call) {
  const bool is_max = call.function == plan::AggregateFunction::max;
  if (!(is_max || call.function == plan::AggregateFunction::min) ||
      !must_be_ranked(context, flow, call))
    return std::nullopt;
  const plan::Expression text = flow.add_column(
      call.filter ? plan::only_if(*call.filter, call.argument.value()) : call.argument.value());
  const auto may_lead =
      not_after_pivot(context, flow, keys, {text, is_max, false, call.collation}, 1);
  if (!may_lead) return std::nullopt;
  return plan::predicate(plan::Function::logical_and,
                         {plan::negation(plan::is_null(text)), *may_lead});
}

}  // namespace

// The extremes of collated texts are found among their few candidates, and joined to the other
// totals.
Flow aggregate(Context& context, const plan::Aggregate& aggregate, Flow input,
               double estimated_groups) {
  const auto is_collated = [](const plan::AggregateCall& call) {
    return call.collation.locale != 0;
  };
  if (std::ranges::none_of(aggregate.calls, is_collated))
    return aggregate_all_rows(context, aggregate, std::move(input), estimated_groups);

  plan::Aggregate extremes{0, aggregate.keys, {}};
  plan::Aggregate others{0, aggregate.keys, {}};
  Flow candidates = input;
  std::vector<plan::Expression> conditions;
  std::vector<bool> is_extreme;
  for (const plan::AggregateCall& call : aggregate.calls) {
    const auto condition = may_be_extreme(context, candidates, aggregate.keys, call);
    if (condition) conditions.push_back(*condition);
    (condition ? extremes : others).calls.push_back(call);
    is_extreme.push_back(condition.has_value());
  }
  if (conditions.empty())
    return aggregate_all_rows(context, aggregate, std::move(input), estimated_groups);
  candidates.add_condition(plan::predicate(plan::Function::logical_or, std::move(conditions)));
  Needed read(input.columns.size());
  plan::for_each_expression(extremes, [&](const plan::Expression& each) { add_needs(read, each); });
  candidates.keep_only(read);
  Table found = materialize(
      context, aggregate_all_rows(context, extremes, Flow::over(materialize(context, candidates)),
                                  estimated_groups));

  Flow groups = aggregate_all_rows(context, others, std::move(input), estimated_groups);
  std::vector<plan::Expression> columns;
  columns.reserve(aggregate.keys.size() + aggregate.calls.size());
  for (const plan::Expression& key : aggregate.keys)
    columns.push_back(plan::column(columns.size(), key.type));
  std::array next{columns.size(), groups.columns.size()};  // Of the others, and of the extremes.
  look_up(context, groups, columns, std::move(found));
  for (std::size_t i = 0; i < aggregate.calls.size(); ++i)
    columns.push_back(plan::column(next.at(is_extreme[i] ? 1 : 0)++, aggregate.calls[i].type));
  groups.project(columns, Needed(columns.size(), true));
  return groups;
}

}  // namespace pg_gpu::engine
