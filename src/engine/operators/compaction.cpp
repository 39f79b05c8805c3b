#include "engine/operators/compaction.h"

#include <algorithm>
#include <array>

#include "codegen/expressions/lower.h"
#include "codegen/ir/integers.h"
#include "device/failure.h"
#include "engine/exec/materialize.h"

namespace pg_gpu::engine {
namespace {

using kernel::NoteMagnitudes;
using Bitmap = std::array<kernel::u32, NoteMagnitudes::words>;

constexpr std::uint64_t most_rows = std::uint64_t{1} << 24;
constexpr std::uint64_t bytes_of_a_value = 16;

bool may_be_loose(const ColumnPointer& column) {
  if (!column || column->layout.values.width < sizeof(kernel::u32)) return false;
  const plan::Kind kind = column->layout.type.kind;
  return kind == plan::Kind::numeric || kind == plan::Kind::int64;
}

codegen::Bounds values_of_magnitude(int magnitude) {
  if (magnitude == 0) return {0, 0};
  const Int128 least = Int128{1} << (std::abs(magnitude) - 1);
  const Int128 most = least + (least - 1);
  return magnitude > 0 ? codegen::Bounds{least, most} : codegen::Bounds{-most, -least};
}

// Powers of two, so that a kernel need not change with every change of the data.
std::optional<codegen::Bounds> bounds_in(const Bitmap& seen) {
  std::optional<codegen::Bounds> bounds;
  for (int bit = 0; bit < 2 * NoteMagnitudes::zero; ++bit) {
    if ((seen[bit / 32] >> bit % 32 & 1) == 0) continue;
    const codegen::Bounds own = values_of_magnitude(bit - NoteMagnitudes::zero);
    bounds = hull(bounds.value_or(own), own);
  }
  return bounds;
}

Flow with_true_ranges(Context& context, const Table& table) {
  Flow flow = Flow::over(table);
  std::vector<std::size_t> loose;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    if (may_be_loose(table.columns[i])) loose.push_back(i);
  }
  if (loose.empty() || table.rows == 0) return flow;

  std::vector<Bitmap> seen(loose.size());
  const device::Buffer bitmaps = context.memory().allocate_cleared(seen.size() * sizeof(Bitmap));
  for (std::size_t first = 0; first < loose.size(); first += NoteMagnitudes::most_columns) {
    NoteMagnitudes step{{}, 0, bitmaps.data<kernel::u32>() + first * NoteMagnitudes::words};
    while (step.count < NoteMagnitudes::most_columns && first + step.count < loose.size()) {
      const StoredColumn& column = *table.columns[loose[first + step.count]];
      const codegen::PartLayout& part = column.layout.values;
      step.columns[step.count++] = {part.range.min, column.values.data(), part.width};
    }
    context.queue().for_each_row(step, table.rows);
  }
  context.queue().download(seen.data(), bitmaps.data(), bitmaps.size());
  context.queue().wait();

  for (std::size_t i = 0; i < loose.size(); ++i) {
    const std::optional<codegen::Bounds> bounds = bounds_in(seen[i]);
    if (!bounds) continue;
    plan::Expression& column = flow.columns[loose[i]].value();
    const auto read = [stored = column, within = *bounds](codegen::Scope& scope) {
      const codegen::Value value = lower(scope, stored);
      return value.with(assume(scope.block, value.term, within), value.null);
    };
    column = flow.pipeline.add_slot(column.type, {read, true});
  }
  return flow;
}

}  // namespace

bool compact(Context& context, Flow& flow) try {
  const std::uint64_t row_bytes = bytes_of_a_value * (std::ranges::count(flow.present(), true) + 1);
  const std::uint64_t room = std::min(context.memory().spare_bytes() / row_bytes, most_rows);
  const bool is_plain_scan = !flow.table && flow.pipeline.steps().empty();
  const double rows = flow.drops_no_rows() ? flow.row_bound : flow.estimated_rows;
  if (is_plain_scan || rows >= static_cast<double>(room)) return false;
  const Table table = materialize(context, flow, room);
  if (table.rows == room) return false;
  const bool is_ordered = flow.ordered;
  flow = with_true_ranges(context, table);
  flow.ordered = is_ordered;
  return true;
} catch (const device::RunFailure& failure) {
  using enum protocol::FailureKind;
  if (failure.kind() != unrepresentable && failure.kind() != data_error) throw;
  return false;
}

}  // namespace pg_gpu::engine
