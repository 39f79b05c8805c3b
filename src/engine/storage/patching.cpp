#include "engine/storage/patching.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "column/selection.h"
#include "engine/storage/splice.h"
#include "engine/storage/working_memory.h"

namespace pg_gpu::engine {
namespace {

// An earlier patch may have been stored, and never published.
bool covers_later_patches(const protocol::PatchSegment& patch, const Segment& held) {
  return protocol::without(held.pages_newer_than(patch.base_version, protocol::end_of_time),
                           patch.pages)
      .empty();
}

bool has_same_form(const StoredColumn& left, const StoredColumn& right) {
  const auto form = [](const StoredColumn& column) {
    const codegen::ColumnLayout& layout = column.layout;
    return std::tie(layout.values.width, layout.representations.width, layout.scale,
                    column.coded_by);
  };
  return form(left) == form(right);
}

}  // namespace

protocol::SegmentPatched patch_segment(ColumnCache& cache, Placement& placement,
                                       device::Queue& queue, const protocol::PatchSegment& patch) {
  if (std::accumulate(patch.page_rows.begin(), patch.page_rows.end(), 0UL) != patch.batch.rows ||
      patch.columns.size() != patch.batch.columns.size()) {
    throw std::invalid_argument("a patch does not match its pages or its columns");
  }
  const std::shared_ptr<ColumnCache::Table> table = cache.find(patch.table);
  using enum protocol::SegmentPatched::Outcome;
  if (!table) return {lacks_base};
  const Segment held =
      cache.pin(*table, {{patch.segment, patch.base_version, {}}}, patch.columns)[0];
  if (held.version == 0 || held.version >= patch.version ||
      held.page_rows->size() > patch.page_count || !covers_later_patches(patch, held)) {
    return {lacks_base};
  }
  std::uint64_t most_bytes = column::memory_of(patch.batch);
  for (const ColumnPointer& each : held.columns) most_bytes += each ? each->bytes() : 0;
  if (most_bytes > patch.most_bytes) return {lacks_room};

  Splice splice(queue, *held.page_rows, patch.pages, patch.page_rows, patch.page_count);
  auto history = held.patches ? *held.patches : PatchHistory();
  history.add(patch.version, patch.moment, patch.pages);
  Segment fresh{.version = patch.version,
                .rows = splice.rows(),
                .page_rows = std::make_shared<const std::vector<std::uint16_t>>(splice.page_rows()),
                .columns = std::vector<ColumnPointer>(patch.columns.size()),
                .first_version = held.first_version,
                .patches = std::make_shared<const PatchHistory>(std::move(history)),
                .unfilled = protocol::without(held.unfilled, patch.pages)};
  bool changes_form = false;
  const auto splice_columns = [&] {
    for (std::size_t i = 0; i < patch.columns.size(); ++i) {
      const ColumnPointer& old = held.columns[i];
      if (!old) continue;
      fresh.columns[i] =
          splice.apply(old, patch.batch.columns[i],
                       old->coded_by ? cache.dictionary(*table, patch.columns[i]) : nullptr);
      changes_form = changes_form || (fresh.columns[i] && !has_same_form(*old, *fresh.columns[i]));
    }
    splice.finish();
  };
  if (!within_memory(queue, splice_columns) || !placement.allows_replacing(held))
    return {lacks_room};
  return {cache.store_patched(*table, patch, held, fresh), changes_form};
}

}  // namespace pg_gpu::engine
