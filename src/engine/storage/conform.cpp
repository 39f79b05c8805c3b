#include "engine/storage/conform.h"

#include <algorithm>
#include <cassert>

#include "codegen/ir/term.h"
#include "device/failure.h"
#include "engine/storage/storage.h"

namespace pg_gpu::engine {
namespace {

void include(codegen::PartLayout& all, const codegen::PartLayout& part) {
  all.range = {std::min(all.range.min, part.range.min), std::max(all.range.max, part.range.max),
               all.range.has_nulls || part.range.has_nulls};
  all.width = std::max(all.width, part.width);
}

codegen::ColumnLayout conform(device::Queue& queue, std::vector<Chunk>& chunks, std::size_t column,
                              plan::Type type, const OnChange& on_change,
                              const codegen::PartLayout& least) {
  const auto change = [&](std::size_t chunk, const auto& changed) {
    ColumnPointer& held = chunks[chunk].columns[column];
    Storage storage(queue, held->lifetime, chunks[chunk].rows);
    ColumnPointer fresh = changed(storage, *held);
    if (on_change) on_change(chunks[chunk], held, fresh);
    held = std::move(fresh);
  };
  codegen::ColumnLayout all;
  all.type = type;
  if (chunks.empty()) return all;
  const auto stored = [&](std::size_t chunk) -> const StoredColumn& {
    return *chunks[chunk].columns[column];
  };

  std::shared_ptr<GrowingDictionary> newest;
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    const auto& own = stored(i).coded_by;
    if (own && (!newest || own->is_newer_than(*newest))) newest = own;
  }
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    if (!stored(i).coded_by || stored(i).coded_by == newest) continue;
    change(i,
           [&](Storage& storage, const StoredColumn& old) { return storage.recoded(old, newest); });
  }

  bool coded = true;
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    if (!stored(i).representable) {
      throw device::unrepresentable(
          "a numeric has too many digits, an interval too many months, or a text is damaged");
    }
    all.scale = std::max(all.scale, stored(i).layout.scale);
    coded = coded && stored(i).coded_by;
  }
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    if (stored(i).coded_by && !coded) {
      change(i, [](Storage& storage, const StoredColumn& old) { return storage.uncoded(old); });
    } else if (stored(i).layout.scale != all.scale) {
      change(i, [&](Storage& storage, const StoredColumn& old) {
        return storage.rescaled(old, all.scale);
      });
    }
    const codegen::ColumnLayout& own = stored(i).layout;
    if (i == 0) all = own;
    include(all.values, own.values);
    include(all.representations, own.representations);
    all.longest_text = std::max(all.longest_text, own.longest_text);
  }
  all.values.packed_bits = all.representations.packed_bits = 0;
  all.values.range.has_nulls |= least.range.has_nulls;
  all.values.width = std::max(all.values.width, least.width);
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    const codegen::ColumnLayout& own = stored(i).layout;
    if (own.values.width != all.values.width ||
        own.representations.width != all.representations.width) {
      change(i,
             [&](Storage& storage, const StoredColumn& old) { return storage.widened(old, all); });
    }
    all.values.packed_bits = std::max(all.values.packed_bits, stored(i).layout.values.packed_bits);
    all.representations.packed_bits =
        std::max(all.representations.packed_bits, stored(i).layout.representations.packed_bits);
  }
  assert(std::ranges::all_of(chunks, [&](const Chunk& chunk) {
    const codegen::ColumnLayout& own = chunk.columns[column]->layout;
    return own.values.width == all.values.width && own.scale == all.scale &&
           own.representations.width == all.representations.width;
  }));
  all.type = type;
  if (coded) {
    const auto dictionary = stored(0).coded_by->current(queue);
    all.dictionary = dictionary;
    all.longest_text = dictionary->longest_text();
  }
  return all;
}

}  // namespace

std::shared_ptr<const Relation> conformed(device::Queue& queue,
                                          const std::vector<plan::Type>& types,
                                          std::vector<Chunk>& chunks, const OnChange& on_change,
                                          std::span<const codegen::PartLayout> least) {
  auto relation = std::make_shared<Relation>();
  for (std::size_t column = 0; column < types.size(); ++column) {
    codegen::ColumnLayout& layout = relation->layouts.emplace_back(
        conform(queue, chunks, column, types[column], on_change,
                least.empty() ? codegen::PartLayout{} : least[column]));
    if (!layout.is_plain_text()) continue;
    layout.values.range = {codegen::addresses.min, codegen::addresses.max,
                           layout.values.range.has_nulls};
  }
  relation->chunks = std::move(chunks);
  return relation;
}

}  // namespace pg_gpu::engine
