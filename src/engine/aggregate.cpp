#include <algorithm>
#include <bit>

#include "codegen/grouping.h"
#include "device/failure.h"
#include "engine/operators.h"
#include "engine/text_coding.h"

namespace pg_gpu::engine {
namespace {

using kernel::u64;

// Estimates of groups are often far off. A first table of at most this size stays in the GPU's
// cache, and one that is too small is found out early in the scan.
constexpr u64 fewest_places = u64{1} << 12;
constexpr u64 most_places_at_first = u64{1} << 20;

bool needs_ranks(const plan::AggregateCall& call) {
  const bool is_extreme = call.function == plan::AggregateFunction::min ||
                          call.function == plan::AggregateFunction::max;
  return is_extreme && call.type.kind == plan::Kind::text && call.collation != plan::bytewise;
}

// The aggregate over the input's slots, after giving codes to texts that will need ranks.
plan::Aggregate bind_to(Context& context, Flow& input, plan::Aggregate aggregate) {
  std::vector<std::uint32_t> to_code;
  for (plan::AggregateCall& call : aggregate.calls) {
    if (!call.argument || !needs_ranks(call)) continue;
    if (!codegen::describe(input.pipeline, context, input.bind(*call.argument)).is_plain_text())
      continue;
    call.argument = input.add_column(*call.argument);
    to_code.push_back(call.argument->index);
  }
  if (!to_code.empty()) input = with_coded_texts(context, input, to_code);

  for (plan::Expression& key : aggregate.keys) key = input.bind(key);
  for (plan::AggregateCall& call : aggregate.calls) {
    if (call.argument) call.argument = input.bind(*call.argument);
    if (call.filter) call.filter = input.bind(*call.filter);
  }
  return aggregate;
}

// Nothing if a hashed table with that many places is too small. A table that is indexed by the key
// itself is used instead if it needs at most `dense_places`.
std::optional<Flow> try_to_group(Context& context, const plan::Aggregate& aggregate,
                                 const Flow& input, u64 places, u64 dense_places) {
  codegen::KernelWriter writer(input.pipeline, context);
  std::vector<device::Buffer> text_sets;
  codegen::Grouping grouping(writer.scope(), aggregate, input.row_bound, [&] {
    text_sets.push_back(context.allocate_cleared(places * sizeof(u64)));
    return codegen::Grouping::TextSet{text_sets.back().address(), places};
  });

  const u64 size = grouping.dense_size().value_or(UINT64_MAX);
  const u64 affordable = std::min(
      most_chunk_rows, 4 * context.spare_bytes() / (grouping.dense_group_words() * sizeof(u64)));
  const bool dense = size <= std::max(places, std::min(dense_places, affordable));
  if (dense) places = size;
  if (places > most_chunk_rows) throw device::out_of_memory("there are too many groups");
  const codegen::Program program = writer.finish(grouping.write_sink(dense));
  const device::Buffer table =
      context.allocate_cleared(whole_tiles(places) * grouping.group_words() * sizeof(u64));

  const kernel::Status status = context.launch(input, program, {table.data<u64>(), places, 0});
  if ((status.faults & kernel::table_full) != 0) return std::nullopt;

  auto source = std::make_shared<Relation>();
  source->chunks.emplace_back().rows = places;
  Flow groups = Flow::over(std::move(source));
  for (plan::Expression& column : grouping.read_groups(groups.pipeline, table.address())) {
    groups.columns.emplace_back(std::move(column));
  }
  groups.held.push_back(table);
  return groups;
}

}  // namespace

Flow aggregate(Context& context, const plan::Aggregate& aggregate, Flow input,
               double estimated_groups) {
  const plan::Aggregate bound = bind_to(context, input, aggregate);
  const auto expected =
      static_cast<u64>(std::clamp(std::min(estimated_groups, input.row_bound), 1.0, 0x1p30));
  const u64 expected_places = std::max(std::bit_ceil(2 * expected), fewest_places);
  // Twice as many places as rows are enough, whatever the keys.
  const u64 enough = std::bit_ceil(static_cast<u64>(std::min(2 * input.row_bound, 0x1p40)));
  u64 places = std::min(expected_places, most_places_at_first);
  for (u64 dense_places = 8 * expected;;) {
    if (auto groups = try_to_group(context, bound, input, places, dense_places))
      return *std::move(groups);
    // Memory may not allow a large table to leap.
    const u64 leap = std::max(places * (places < most_places_at_first ? 16 : 4), expected_places);
    if (places >= most_places_at_first) dense_places = enough;
    places = std::max(places * 2, std::min(leap, enough));
  }
}

}  // namespace pg_gpu::engine
