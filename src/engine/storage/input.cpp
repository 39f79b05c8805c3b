#include "engine/storage/input.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "column/selection.h"
#include "device/failure.h"
#include "engine/storage/alignment.h"
#include "engine/storage/conform.h"

namespace pg_gpu::engine {
namespace {

using device::Lifetime;
using enum protocol::SegmentStored::Outcome;

// So one large scan displaces only what has long lain unused.
constexpr double heat_of_a_first_use = 0.01;
// Upkeep may patch a segment while further columns are being lined up with it.
constexpr int most_tries_to_add = 4;

bool is_complete(const Segment& segment) {
  return segment.version != 0 && std::find(segment.columns.begin(), segment.columns.end(),
                                           nullptr) == segment.columns.end();
}

}  // namespace

Input::Input(ColumnCache& cache, Placement& placement, TextCompression& compression,
             WorkingMemory& memory, device::Queue& queue, SpillSpace& space, protocol::Input wanted,
             std::uint32_t number, protocol::InputsOpened& reply)
    : cache_(cache),
      placement_(placement),
      compression_(compression),
      memory_(memory),
      queue_(queue),
      space_(space),
      wanted_(std::move(wanted)),
      uploaded_(memory_.inputs()),
      spilled_{Needed(wanted_.types.size(), true), wanted_.types, {}} {
  if (!wanted_.table) return;
  ColumnCache::Opened opened = cache_.open(wanted_);
  table_ = std::move(opened.table);
  earlier_heat_ = opened.earlier_heat;
  if (wanted_.counts_as_use) placement_.promote(*table_, wanted_.columns, wanted_.role);
  relation_ = cache_.recall(*table_, wanted_);
  if (relation_) return;
  std::vector<Segment> pinned = cache_.pin(*table_, wanted_.segments, wanted_.columns);
  chunks_.reserve(pinned.size());
  for (std::size_t i = 0; i < pinned.size(); ++i) {
    protocol::SegmentUse use = wanted_.segments[i];
    if (auto newer = pinned[i].unusable_pages(use.version, wanted_.moment); !newer.empty()) {
      is_as_named_ = false;
      protocol::add_pages(use.masked_pages, newer);
      reply.newer.push_back({number, use.segment, std::move(newer), pinned[i].unfilled});
    }
    if (is_complete(pinned[i])) {
      use_segment(std::move(pinned[i]), use);
      continue;
    }
    // A column that came after the pinning may be gone again when it is needed.
    std::vector<protocol::ColumnKey> held = cache_.held_columns(*table_, use);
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
    reply.missing.push_back({number, use.segment, std::move(held), pinned[i].version != 0});
    incomplete_[use.segment] = std::move(pinned[i]);
  }
}

void Input::use_segment(Segment segment, const protocol::SegmentUse& use) {
  const std::uint32_t masked_rows =
      masks_.add(chunks_.size(), segment.rows, *segment.page_rows, use.masked_pages);
  Chunk chunk{segment.rows, std::move(segment.columns), {}, masked_rows, use.segment};
  if (chunk.masked_rows != 0) is_as_named_ = false;
  if (chunk.masked_rows == chunk.rows) return;
  chunks_.push_back(std::move(chunk));
}

void Input::prepare_to_add() {
  if (relation_) chunks_ = std::exchange(relation_, nullptr)->chunks;
  is_as_named_ = false;
}

// Gives `segment` the batch's columns, unless the cache has no room for them.
bool Input::try_to_place(const protocol::StoreSegment& message, const column::Batch& batch,
                         Segment& segment) {
  const protocol::SegmentUse use{message.use.segment, segment.version, {}};
  std::vector<std::optional<CompressedTexts>> compressed(batch.columns.size());
  const auto bytes = [&] {
    std::uint64_t all = 1;
    for (std::size_t i = 0; i < compressed.size(); ++i) {
      const std::optional<CompressedTexts>& own = compressed[i];
      all += stored_bytes(own ? own->column : batch.columns[i], batch.rows);
    }
    return all;
  };
  const auto fits = [&] { return placement_.fits(*table_, use, bytes()); };
  Merit merit{earlier_heat_ + heat_of_a_first_use, 0, wanted_.pinned, wanted_.role};
  if (wanted_.displaces) merit.heat = INFINITY;
  // Texts are compressed before any column gives way.
  if (!fits()) cache_.note_shortage(*table_, merit);
  for (std::size_t i = 0; i < message.columns.size(); ++i) {
    if (cache_.is_to_be_compressed(*table_, message.columns[i]))
      compressed.at(i) = compression_.compress_arriving(queue_, batch.columns.at(i), batch.rows);
  }
  if (!fits()) compression_.make_room(queue_, placement_.best_place(), fits);
  merit.pages_per_byte =
      static_cast<double>(message.page_rows.size()) / static_cast<double>(bytes());
  const auto place = placement_.admit(*table_, message.columns, use, bytes(), merit);
  if (!place) return false;
  return within_memory(queue_, [&] {
    Storage storage(queue_, *place, segment.rows);
    std::vector<ColumnPointer> columns;
    columns.reserve(message.columns.size());
    for (std::size_t i = 0; i < message.columns.size(); ++i) {
      const std::optional<CompressedTexts>& own = compressed.at(i);
      columns.push_back(
          own ? storage.store(*own)
              : storage.store(batch.columns[i], cache_.dictionary(*table_, message.columns[i])));
    }
    segment.columns = std::move(columns);
  });
}

// `whole` has the input's columns, and `sent` the message's.
void Input::fill_in(Segment& whole, const protocol::StoreSegment& message,
                    const Segment& sent) const {
  whole.columns.resize(wanted_.columns.size());
  for (std::size_t i = 0; i < wanted_.columns.size(); ++i) {
    const auto found = std::ranges::find(message.columns, wanted_.columns[i]);
    if (found != message.columns.end())
      whole.columns[i] = sent.columns[found - message.columns.begin()];
  }
}

protocol::SegmentStored Input::store_segment(const protocol::StoreSegment& message) {
  prepare_to_add();
  const std::vector<std::uint16_t>& page_rows = message.page_rows;
  if (!table_ || std::accumulate(page_rows.begin(), page_rows.end(), 0UL) != message.batch.rows) {
    throw std::invalid_argument("a segment does not match its input or its pages");
  }
  const auto pinned = incomplete_.extract(message.use.segment);
  return message.adds_columns ? add_columns(message) : store_version(message);
}

protocol::SegmentStored Input::store_version(const protocol::StoreSegment& message) {
  Segment whole{message.use.version,
                static_cast<std::uint32_t>(message.batch.rows),
                std::make_shared<const std::vector<std::uint16_t>>(message.page_rows),
                {}};
  Segment sent = whole;
  const bool has_room = try_to_place(message, message.batch, sent);
  // An older version is of no more use either way.
  cache_.store(*table_, message.use.segment,
               has_room ? message.columns : std::vector<protocol::ColumnKey>(), sent);
  if (!has_room) return {lacks_room};
  fill_in(whole, message, sent);
  if (!is_complete(whole)) throw std::invalid_argument("a segment's columns do not complete it");
  use_segment(std::move(whole), message.use);
  return {kept};
}

protocol::SegmentStored Input::add_columns(const protocol::StoreSegment& message) {
  for (int tries = 0; tries < most_tries_to_add; ++tries) {
    Segment whole = cache_.pin(*table_, {message.use}, wanted_.columns)[0];
    if (whole.version == 0) break;
    Segment sent{whole.version, whole.rows, whole.page_rows, {}};
    sent.unfilled = whole.pages_newer_than(message.use.version, protocol::end_of_time);
    protocol::add_pages(sent.unfilled, message.use.masked_pages);
    std::optional<column::Batch> padded;
    if (message.page_rows != *whole.page_rows) {
      padded = aligned(message.batch, message.page_rows, *whole.page_rows, sent.unfilled);
      if (!padded) break;
    }
    if (!try_to_place(message, padded ? *padded : message.batch, sent)) return {lacks_room};
    if (!cache_.add_columns(*table_, message.use.segment, message.columns, sent)) continue;
    fill_in(whole, message, sent);
    if (!is_complete(whole)) break;
    protocol::SegmentUse use = message.use;
    protocol::add_pages(use.masked_pages, whole.unusable_pages(use.version, wanted_.moment));
    use_segment(std::move(whole), use);
    return {kept, std::move(use.masked_pages)};
  }
  return {lacks_base};
}

bool Input::try_to_upload(const column::Batch& batch) {
  if (!uploaded_.try_to_reach(uploaded_.bytes() + column::memory_of(batch))) return false;
  for (std::size_t i = dictionaries_.size(); i < wanted_.types.size(); ++i) {
    dictionaries_.push_back(table_ ? cache_.dictionary(*table_, wanted_.columns.at(i))
                                   : std::make_shared<GrowingDictionary>(
                                         Lifetime::work, true, cache_.most_dictionary_memory()));
  }
  return within_memory(queue_, [&] {
    Chunk chunk;
    chunk.rows = batch.rows;
    Storage storage(queue_, Lifetime::work, chunk.rows);
    for (std::size_t i = 0; i < wanted_.types.size(); ++i) {
      chunk.columns.push_back(storage.store(batch.columns[i], dictionaries_[i]));
    }
    chunks_.push_back(std::move(chunk));
  });
}

void Input::check_shape(const column::Batch& batch) const {
  if (batch.rows > most_chunk_rows || batch.columns.size() != wanted_.types.size()) {
    throw std::invalid_argument("a batch has too many rows, or the wrong columns");
  }
}

void Input::add_rows(column::Batch batch) {
  if (batch.rows == 0) return;
  prepare_to_add();
  check_shape(batch);
  if (!spilled_.blocks.empty() || !try_to_upload(batch)) spill(std::move(batch));
}

void Input::spill(column::Batch batch) {
  spilled_.add(space_, {spilled_.present, std::move(batch)}, memory_.piece_weight() / 4);
  spilled_.types = wanted_.types;
}

column::Batch Input::pull(std::uint64_t weight) {
  column::Batch batch = source_({.rows = weight / weight_of_a_row / 2, .bytes = weight / 4 * 3});
  if (batch.rows == 0) {
    source_ = nullptr;
    return batch;
  }
  check_shape(batch);
  pulled_rows_ += batch.rows;
  return batch;
}

void Input::spill_the_rest() {
  while (has_more()) {
    column::Batch batch = pull(memory_.piece_weight());
    pulled_rows_ -= batch.rows;
    if (batch.rows != 0) spill(std::move(batch));
  }
}

std::shared_ptr<const Relation> Input::relation() {
  if (relation_) return relation_;
  const auto keep_form = [&](const Chunk& chunk, const ColumnPointer& old, ColumnPointer fresh) {
    if (chunk.segment) cache_.replace(*table_, *chunk.segment, old, std::move(fresh));
  };
  memory_.patiently(queue_, [&] { masks_.apply(queue_, chunks_); });
  memory_.patiently(queue_,
                    [&] { relation_ = conformed(queue_, wanted_.types, chunks_, keep_form); });
  if (table_ && is_as_named_) cache_.remember(*table_, wanted_, relation_);
  return relation_;
}

}  // namespace pg_gpu::engine
