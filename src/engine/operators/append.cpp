#include <algorithm>
#include <utility>

#include "codegen/pipeline/kernel_writer.h"
#include "engine/exec/materialize.h"
#include "engine/operators/operators.h"

namespace pg_gpu::engine {
namespace {

using codegen::ColumnLayout;

// Merging dictionaries is work for the host, in every run.
// Only texts that may have to be ranked under a collation are worth much of it.
std::uint64_t most_merged_texts(const Context& context, plan::Type type, double rows) {
  constexpr double few = 1 << 10;
  constexpr double many = 1 << 15;
  constexpr double rows_that_repay_a_text = 32;  // On one thread.
  const double repaid = rows / rows_that_repay_a_text / context.parallelism();
  return static_cast<std::uint64_t>(type.is_opaque() ? std::clamp(repaid, few, many) : many);
}

// Null if the texts are to be plain.
std::shared_ptr<const codegen::Dictionary> merged_dictionary(Context& context,
                                                             const std::vector<ColumnLayout>& all,
                                                             double rows) {
  std::uint64_t size = 0;
  bool shared = true;
  for (const ColumnLayout& each : all) {
    if (!each.dictionary) return nullptr;
    size += each.dictionary->size();
    shared = shared && each.dictionary == all.front().dictionary;
  }
  if (shared) return all.front().dictionary;
  if (size > most_merged_texts(context, all.front().type, rows)) return nullptr;
  std::vector<std::string_view> texts;
  for (const ColumnLayout& each : all) {
    for (std::uint32_t code = 0; code < each.dictionary->size(); ++code) {
      texts.push_back(each.dictionary->text(code));
    }
  }
  GrowingDictionary merged(device::Lifetime::work, false);
  merged.add(texts);
  auto version = merged.current(context.queue());
  context.memory().keep(version);
  return version;
}

// The digits of a numeric at a larger scale. A kernel fails on those that are out of bounds.
codegen::Bounds bounds_at(const ColumnLayout& layout, int scale) {
  const Int128 factor = codegen::scale_factor(scale - layout.scale);
  const Int128 most = plan::max_finite_digits / factor;
  const auto scaled = [&](Int128 digits) {
    if (!plan::is_finite(digits)) return digits;
    return digits > most || digits < -most ? (digits < 0 ? -1 : 1) * plan::max_finite_digits
                                           : digits * factor;
  };
  return {scaled(layout.values.range.min), scaled(layout.values.range.max)};
}

codegen::PartLayout part_with(codegen::Bounds bounds, bool has_nulls) {
  const column::Range range{bounds.min, bounds.max, has_nulls};
  return {range, column::code_width(range)};
}

// A layout with room for one column of all children.
ColumnLayout common_layout(Context& context, const std::vector<Flow>& children,
                           std::size_t column) {
  ColumnLayout common;
  std::vector<ColumnLayout> all;
  bool has_nulls = false;
  double rows = 0;
  for (const Flow& child : children) {
    rows += child.estimated_rows;
    const plan::Expression& slot = child.columns[column].value();
    const codegen::Described own = codegen::describe_value(child.pipeline, context, slot);
    common.type = own.layout.type;
    common.scale = std::max(common.scale, own.layout.scale);
    common.longest_text = std::max(common.longest_text, own.layout.longest_text);
    has_nulls = has_nulls || own.layout.values.range.has_nulls;
    if (!own.is_always_null) all.push_back(own.layout);
  }
  if (all.empty()) all.push_back(common);

  codegen::Bounds values = bounds_at(all.front(), common.scale);
  const column::Range& first_representations = all.front().representations.range;
  codegen::Bounds representations{first_representations.min, first_representations.max};
  for (const ColumnLayout& each : all) {
    values = hull(values, bounds_at(each, common.scale));
    representations =
        hull(representations, {each.representations.range.min, each.representations.range.max});
  }
  if (common.type.kind == plan::Kind::text) {
    common.dictionary = merged_dictionary(context, all, rows);
    values = common.dictionary ? codegen::Bounds{0, std::max(common.dictionary->size(), 1U) - 1}
                               : codegen::addresses;
  }
  common.values = part_with(values, has_nulls);
  common.representations = part_with(representations, false);
  return common;
}

}  // namespace

Flow append(Context& context, std::vector<Flow> children, std::uint64_t wanted) {
  // The layout of an empty table says nothing, and would only cost the others their codes.
  const auto is_empty = [](const Flow& child) { return child.row_bound == 0; };
  if (std::all_of(children.begin(), children.end(), is_empty)) return std::move(children.front());
  std::erase_if(children, is_empty);
  if (children.size() == 1) return std::move(children.front());

  auto relation = std::make_shared<Relation>();
  Layouts layouts(children.front().columns.size());
  const Needed present = children.front().present();
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    if (present[i]) layouts[i] = common_layout(context, children, i);
    relation->layouts.push_back(layouts[i].value_or(ColumnLayout{}));
  }
  for (Flow& child : children) {
    Table table = materialize_as(context, std::exchange(child, {}), layouts, wanted);
    if (table.rows != 0)
      relation->chunks.push_back({table.rows, std::move(table.columns), {}, 0, {}});
    if (relation->visible_rows() >= wanted) break;
  }
  Flow flow = Flow::over(std::move(relation));
  flow.keep_only(present);
  return flow;
}

}  // namespace pg_gpu::engine
