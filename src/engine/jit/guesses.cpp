#include "engine/jit/guesses.h"

#include <algorithm>
#include <array>

namespace pg_gpu::engine {

plan::Value likely_value(const codegen::ColumnLayout& layout) {
  // The bound of a sum is far beyond what it comes to.
  const Int128 digits =
      std::clamp<Int128>(Int128{1} << 40, layout.values.range.min, layout.values.range.max);
  switch (layout.type.kind) {
    case plan::Kind::float32:
    case plan::Kind::float64: return 1.0;
    case plan::Kind::numeric: return plan::Decimal{digits, layout.scale};
    case plan::Kind::interval: return plan::Interval{};
    case plan::Kind::text: return std::string();
    default: return static_cast<std::int64_t>(digits);
  }
}

ColumnPointer likely_column(device::Queue& queue, plan::Type type, std::uint32_t rows) {
  StoredColumn column;
  codegen::ColumnLayout& layout = column.layout;
  layout.type = type;
  const column::Range range{0, type.kind == plan::Kind::boolean ? 1 : std::max(rows, 1U), false};
  layout.values = {range, column::code_width(range)};
  column.values = queue.allocate(1, device::Lifetime::work);
  if (type.kind == plan::Kind::text) {
    GrowingDictionary dictionary(device::Lifetime::work, false);
    dictionary.add(std::array<std::string_view, 2>{"a", "b"});
    layout.dictionary = dictionary.current(queue);
  }
  return std::make_shared<const StoredColumn>(std::move(column));
}

}  // namespace pg_gpu::engine
