#include "engine/input.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "codegen/term.h"
#include "device/failure.h"

namespace pg_gpu::engine {
namespace {

using device::Lifetime;

bool is_complete(const Segment& segment) {
  return segment.version != 0 && std::find(segment.columns.begin(), segment.columns.end(),
                                           nullptr) == segment.columns.end();
}

void include(codegen::PartLayout& all, const codegen::PartLayout& part) {
  all.range = {std::min(all.range.min, part.range.min), std::max(all.range.max, part.range.max),
               all.range.has_nulls || part.range.has_nulls};
  all.width = std::max(all.width, part.width);
}

void mask_pages(device::Queue& queue, Chunk& chunk, const std::vector<std::uint16_t>& page_rows,
                const std::vector<std::uint64_t>& masked) {
  if (std::all_of(masked.begin(), masked.end(), [](std::uint64_t word) { return word == 0; }))
    return;
  std::vector<std::uint8_t> visible(whole_tiles(chunk.rows) / 8, 0xff);
  const std::size_t pages = std::min(page_rows.size(), masked.size() * 64);
  for (std::size_t page = 0, first = 0; page < pages; first += page_rows[page++]) {
    if ((masked[page / 64] >> page % 64 & 1) == 0) continue;
    for (std::size_t row = first; row < first + page_rows[page]; ++row) {
      visible[row / 8] &= ~(1U << row % 8);
    }
    chunk.masked_rows += page_rows[page];
  }
  if (chunk.masked_rows == 0) return;
  chunk.visible = queue.allocate(visible.size(), Lifetime::work);
  queue.upload(chunk.visible.data(), visible.data(), visible.size());
}

}  // namespace

Input::Input(ColumnCache& cache, device::Queue& queue, protocol::Input wanted, std::uint32_t number,
             std::vector<protocol::MissingSegment>& missing)
    : cache_(cache), queue_(queue), wanted_(std::move(wanted)) {
  if (!wanted_.table) return;
  table_ = cache.open(*wanted_.table, wanted_.columns);
  relation_ = cache.recall(*table_, wanted_);
  if (relation_) return;
  std::vector<Segment> pinned = cache.pin(*table_, wanted_.segments, wanted_.columns);
  chunks_.reserve(pinned.size());
  for (std::size_t i = 0; i < pinned.size(); ++i) {
    const protocol::SegmentUse& use = wanted_.segments[i];
    if (is_complete(pinned[i])) {
      use_segment(std::move(pinned[i]), use);
      continue;
    }
    // A column that came after the pinning may be gone again when it is needed.
    std::vector<protocol::ColumnKey> held = cache.held_columns(*table_, use);
    for (std::size_t column = 0; column < wanted_.columns.size(); ++column) {
      if (pinned[i].version == 0 || !pinned[i].columns[column])
        std::erase(held, wanted_.columns[column]);
    }
    // Only the queries that want a derived column compute it.
    std::erase_if(held, [&](const protocol::ColumnKey& key) {
      return !key.derivation.empty() && std::find(wanted_.columns.begin(), wanted_.columns.end(),
                                                  key) == wanted_.columns.end();
    });
    is_as_named_ = false;
    missing.push_back({number, use.segment, std::move(held)});
    incomplete_[use.segment] = std::move(pinned[i]);
  }
}

void Input::use_segment(Segment segment, const protocol::SegmentUse& use) {
  Chunk chunk{segment.rows, std::move(segment.columns), {}, 0, use.segment};
  mask_pages(queue_, chunk, *segment.page_rows, use.masked_pages);
  if (chunk.masked_rows != 0) is_as_named_ = false;
  if (chunk.masked_rows == chunk.rows) return;
  chunks_.push_back(std::move(chunk));
}

void Input::prepare_to_add() {
  if (relation_) chunks_ = std::exchange(relation_, nullptr)->chunks;
  is_as_named_ = false;
}

void Input::store_segment(const protocol::StoreSegment& message) {
  prepare_to_add();
  const std::vector<std::uint16_t>& page_rows = message.page_rows;
  if (!table_ || std::accumulate(page_rows.begin(), page_rows.end(), 0UL) != message.batch.rows) {
    throw std::invalid_argument("a segment does not match its input or its pages");
  }
  Segment sent{message.use.version,
               static_cast<std::uint32_t>(message.batch.rows),
               std::make_shared<const std::vector<std::uint16_t>>(page_rows),
               {}};
  Storage storage(queue_, Lifetime::cache, sent.rows);
  for (std::size_t i = 0; i < message.columns.size(); ++i) {
    sent.columns.push_back(
        storage.store(message.batch.columns.at(i), cache_.dictionary(*table_, message.columns[i])));
  }
  cache_.store(*table_, message.use.segment, message.columns, sent);

  Segment whole = std::move(incomplete_[message.use.segment]);
  incomplete_.erase(message.use.segment);
  if (whole.version != sent.version) {
    whole = {sent.version, sent.rows, sent.page_rows,
             std::vector<ColumnPointer>(wanted_.columns.size())};
  }
  for (std::size_t i = 0; i < wanted_.columns.size(); ++i) {
    const auto found =
        std::find(message.columns.begin(), message.columns.end(), wanted_.columns[i]);
    if (found != message.columns.end())
      whole.columns[i] = sent.columns[found - message.columns.begin()];
  }
  if (!is_complete(whole) || *whole.page_rows != page_rows) {
    throw std::invalid_argument("a segment's columns do not complete it");
  }
  use_segment(std::move(whole), message.use);
}

void Input::add_rows(const column::Batch& batch) {
  if (batch.rows == 0) return;
  prepare_to_add();
  if (batch.rows > most_chunk_rows) throw std::invalid_argument("a batch has too many rows");
  for (std::size_t i = dictionaries_.size(); i < wanted_.types.size(); ++i) {
    dictionaries_.push_back(table_ ? cache_.dictionary(*table_, wanted_.columns.at(i))
                                   : std::make_shared<GrowingDictionary>(Lifetime::work, true));
  }
  Chunk chunk;
  chunk.rows = batch.rows;
  Storage storage(queue_, Lifetime::work, chunk.rows);
  for (std::size_t i = 0; i < wanted_.types.size(); ++i) {
    chunk.columns.push_back(storage.store(batch.columns.at(i), dictionaries_[i]));
  }
  chunks_.push_back(std::move(chunk));
}

template <typename Change>
void Input::change(std::size_t chunk, std::size_t column, const Change& changed) {
  const std::optional<std::uint32_t> segment = chunks_[chunk].segment;
  Storage storage(queue_, segment ? Lifetime::cache : Lifetime::work, chunks_[chunk].rows);
  ColumnPointer& held = chunks_[chunk].columns[column];
  ColumnPointer fresh = changed(storage, *held);
  if (segment) cache_.replace(*table_, *segment, held, fresh);
  held = std::move(fresh);
}

// A kernel is compiled for one form of each column, so chunks take the most general one among them.
codegen::ColumnLayout Input::conform(std::size_t column) {
  codegen::ColumnLayout all;
  all.type = wanted_.types[column];
  if (chunks_.empty()) return all;
  const auto stored = [&](std::size_t chunk) -> const StoredColumn& {
    return *chunks_[chunk].columns[column];
  };

  bool coded = true;
  for (std::size_t i = 0; i < chunks_.size(); ++i) {
    if (!stored(i).representable) {
      throw device::unrepresentable(
          "a numeric has too many digits, an interval too many months, or a text is damaged");
    }
    all.scale = std::max(all.scale, stored(i).layout.scale);
    coded = coded && stored(i).coded_by;
  }
  for (std::size_t i = 0; i < chunks_.size(); ++i) {
    if (stored(i).coded_by && !coded) {
      change(i, column,
             [](Storage& storage, const StoredColumn& old) { return storage.uncoded(old); });
    } else if (stored(i).layout.scale != all.scale) {
      change(i, column, [&](Storage& storage, const StoredColumn& old) {
        return storage.rescaled(old, all.scale);
      });
    }
    const codegen::ColumnLayout& own = stored(i).layout;
    if (i == 0) all = own;
    include(all.values, own.values);
    include(all.spellings, own.spellings);
    all.longest_text = std::max(all.longest_text, own.longest_text);
  }
  for (std::size_t i = 0; i < chunks_.size(); ++i) {
    const codegen::ColumnLayout& own = stored(i).layout;
    if (own.values.width != all.values.width || own.spellings.width != all.spellings.width) {
      change(i, column,
             [&](Storage& storage, const StoredColumn& old) { return storage.widened(old, all); });
    }
  }
  all.type = wanted_.types[column];
  if (coded) {
    const auto dictionary = stored(0).coded_by->current(queue_);
    all.dictionary = dictionary;
    all.longest_text = dictionary->longest_text();
  }
  return all;
}

std::shared_ptr<const Relation> Input::relation() {
  if (relation_) return relation_;
  auto relation = std::make_shared<Relation>();
  for (std::size_t column = 0; column < wanted_.types.size(); ++column) {
    codegen::ColumnLayout& layout = relation->layouts.emplace_back(conform(column));
    if (!layout.is_plain_text()) continue;
    layout.values.range = {codegen::addresses.min, codegen::addresses.max,
                           layout.values.range.has_nulls};
  }
  relation->chunks = std::move(chunks_);
  if (table_ && is_as_named_) cache_.remember(*table_, wanted_, relation);
  return relation_ = std::move(relation);
}

}  // namespace pg_gpu::engine
