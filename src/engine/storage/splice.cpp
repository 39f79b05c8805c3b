#include "engine/storage/splice.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "device/failure.h"
#include "engine/storage/bit_packing.h"
#include "engine/storage/storage.h"
#include "engine/storage/symbol_table.h"

namespace pg_gpu::engine {
namespace {

using column::Packed;
using device::Buffer;

// A pool keeps the texts of replaced rows until it has grown by one part in this many.
constexpr std::uint64_t pool_slack = 8;

// Kernels may be reading the texts before, a word at a time and through a cache.
constexpr std::uint64_t with_gap(std::uint64_t bytes) {
  constexpr std::uint64_t cache_line = 128;
  return (bytes + sizeof(kernel::u64) + cache_line - 1) / cache_line * cache_line;
}

}  // namespace

Splice::Splice(device::Queue& queue, const std::vector<std::uint16_t>& old_page_rows,
               std::span<const std::uint16_t> pages, std::span<const std::uint16_t> rows_of_pages,
               std::uint32_t page_count)
    : queue_(queue), page_rows_(old_page_rows) {
  if (page_count < page_rows_.size() || pages.size() != rows_of_pages.size() ||
      std::ranges::adjacent_find(pages, std::greater_equal()) != pages.end() ||
      (!pages.empty() && pages.back() >= page_count)) {
    throw std::invalid_argument("a patch does not match its segment");
  }
  page_rows_.resize(page_count);
  const auto add = [](std::vector<Stretch>& list, Stretch next) {
    if (!list.empty() && list.back().from + list.back().rows == next.from &&
        list.back().to + list.back().rows == next.to) {
      list.back().rows += next.rows;
    } else if (next.rows != 0) {
      list.push_back(next);
    }
  };
  auto unread = page_rows_.begin();
  const auto keep_up_to = [&](std::size_t page) {
    const auto end = page_rows_.begin() + static_cast<std::ptrdiff_t>(page);
    const std::uint32_t rows = std::accumulate(std::exchange(unread, end), end, 0U);
    add(kept_, {old_rows_, rows_, rows});
    old_rows_ += rows;
    rows_ += rows;
  };
  for (std::size_t i = 0; i < pages.size(); ++i) {
    keep_up_to(pages[i]);
    add(patched_, {patch_rows_, rows_, rows_of_pages[i]});
    old_rows_ += std::exchange(*unread++, rows_of_pages[i]);
    patch_rows_ += rows_of_pages[i];
    rows_ += rows_of_pages[i];
  }
  keep_up_to(page_count);
}

ColumnPointer Splice::apply(ColumnPointer old, const column::Column& patch,
                            const std::shared_ptr<GrowingDictionary>& dictionary) try {
  if (!old->representable || !patch.representable) return nullptr;
  const auto finished = [](StoredColumn column) {
    return std::make_shared<const StoredColumn>(std::move(column));
  };
  if (patch.type.kind != plan::Kind::text) return finished(with_numbers(std::move(old), patch));

  Storage old_storage(queue_, old->lifetime, old_rows_);
  if (old->coded_by && old->coded_by != dictionary) old = old_storage.recoded(*old, dictionary);
  if (old->coded_by) {
    if (auto coded = with_coded_texts(*old, patch)) return finished(*std::move(coded));
    old = old_storage.uncoded(*old);
  }
  if (old->symbols) return with_compressed_texts(*old, patch);
  return old->shares_texts() ? with_shared_texts(*old, patch) : with_plain_texts(*old, patch);
} catch (const device::RunFailure& failure) {
  if (failure.kind() != protocol::FailureKind::unrepresentable) throw;
  return nullptr;
}

StoredColumn Splice::with_numbers(ColumnPointer old, const column::Column& patch) {
  if (patch.scale > old->layout.scale)
    old = Storage(queue_, old->lifetime, old_rows_).rescaled(*old, patch.scale);
  StoredColumn fresh = *old;
  codegen::ColumnLayout& layout = fresh.layout;
  const Packed rescaled = patch.scale == layout.scale
                              ? Packed()
                              : shift_digits(patch.values, patch_rows_, layout.scale - patch.scale);
  const Packed& digits = patch.scale == layout.scale ? patch.values : rescaled;
  Values values(patch_rows_);
  for (std::uint32_t row = 0; row < patch_rows_; ++row) values[row] = digits[row];
  splice(layout.values, fresh.values, values, fresh.lifetime);

  const column::Range& known = layout.representations.range;
  if (layout.representations.width == 0 && patch.representations.range == known) return fresh;
  // A NULL's may be any, and should not widen the column.
  for (std::uint32_t row = 0; row < patch_rows_; ++row)
    values[row] = values[row] ? patch.representations[row] : known.min;
  splice(layout.representations, fresh.representations, values, fresh.lifetime);
  return fresh;
}

std::optional<StoredColumn> Splice::with_coded_texts(const StoredColumn& old,
                                                     const column::Column& patch) {
  std::vector<std::string_view> texts;
  for (const std::uint64_t offset : patch.dictionary) texts.push_back(patch.texts.at(offset));
  Values values(patch_rows_);
  for (std::uint32_t row = 0; row < patch_rows_; ++row) {
    values[row] = patch.values[row];
    if (patch.coded || !values[row]) continue;
    texts.push_back(patch.texts.at(*values[row]));
    values[row] = texts.size() - 1;
  }
  const auto codes = old.coded_by->add(texts);
  if (!codes) return std::nullopt;
  for (std::optional<Int128>& value : values) {
    if (value) value = codes->at(*value);
  }
  StoredColumn fresh = old;
  fresh.distinct_texts = std::max<std::uint32_t>(old.distinct_texts, patch.dictionary.size());
  splice(fresh.layout.values, fresh.values, values, fresh.lifetime);
  fresh.coded_by->current(queue_);  // Or the next query would have to upload the new texts.
  return fresh;
}

void Splice::enlarge_pool(StoredColumn& column, std::uint64_t bytes) {
  const Buffer pool = queue_.allocate(bytes, column.lifetime);
  if (column.texts.size() != 0) queue_.copy(pool, column.texts);
  queue_.wait();
  column.move_to(column.values, column.representations, pool);
}

void Splice::point_at_patch(StoredColumn& column, const column::Column& patch,
                            std::uint64_t start) {
  const std::string& added = patch.texts.bytes;
  queue_.upload(column.texts.data() + start, added.data(), added.size());
  Values values(patch_rows_);
  for (std::uint32_t row = 0; row < patch_rows_; ++row) {
    const std::optional<Int128> value = patch.values[row];
    if (!value) continue;
    const auto offset = static_cast<std::uint64_t>(patch.coded ? patch.dictionary[*value] : *value);
    values[row] = column.texts.address() + start + offset;
    column.layout.longest_text =
        std::max<std::uint32_t>(column.layout.longest_text, patch.texts.at(offset).size());
  }
  splice(column.layout.values, column.values, values, column.lifetime);
}

// Its rows point into several buffers, which so cannot be moved to make room.
ColumnPointer Splice::with_shared_texts(const StoredColumn& old, const column::Column& patch) {
  const std::uint64_t bytes = with_gap(patch.texts.bytes.size());
  StoredColumn fresh = old;
  std::uint64_t start = fresh.taken_text_bytes ? fresh.taken_text_bytes->fetch_add(bytes) : 0;
  if (start + bytes > fresh.texts.size()) {
    if (fresh.earlier_texts.size() >= StoredColumn::most_earlier_texts) return nullptr;
    if (fresh.texts.size() != 0) fresh.earlier_texts.push_back(fresh.texts);
    fresh.texts = queue_.allocate(with_gap(2 * bytes + old.own_text_bytes() / 2), fresh.lifetime);
    fresh.taken_text_bytes = std::make_shared<std::atomic<std::uint64_t>>(bytes);
    start = 0;
  }
  point_at_patch(fresh, patch, start);
  return std::make_shared<const StoredColumn>(std::move(fresh));
}

ColumnPointer Splice::with_plain_texts(const StoredColumn& old, const column::Column& patch) {
  const std::string& added = patch.texts.bytes;
  StoredColumn fresh = old;
  const std::uint64_t old_bytes = with_gap(old.texts.size());
  if (!old.taken_text_bytes && with_gap(added.size()) <= old_bytes / pool_slack) {
    enlarge_pool(fresh, old_bytes + old_bytes / pool_slack);
    fresh.taken_text_bytes = std::make_shared<std::atomic<std::uint64_t>>(old_bytes);
  }
  std::uint64_t start = fresh.taken_text_bytes
                            ? fresh.taken_text_bytes->fetch_add(with_gap(added.size()))
                            : old_bytes;
  const bool is_full = start + added.size() > fresh.texts.size();
  if (is_full) {
    start = old_bytes;
    enlarge_pool(fresh, start + added.size());
  }
  point_at_patch(fresh, patch, start);
  if (!is_full) return std::make_shared<const StoredColumn>(std::move(fresh));
  finish();
  return Storage(queue_, fresh.lifetime, rows_).compacted(fresh);
}

ColumnPointer Splice::with_compressed_texts(StoredColumn old, const column::Column& patch) {
  std::uint32_t& longest = old.layout.longest_text;
  for (std::uint32_t row = 0; row < patch_rows_; ++row)
    longest = std::max<std::uint32_t>(longest, patch.text(row).value_or("").size());
  return with_plain_texts(old, old.symbols->compressed(patch, patch_rows_));
}

void Splice::splice(codegen::PartLayout& part, Buffer& codes, const Values& values,
                    device::Lifetime lifetime) {
  column::Range range = part.range;
  for (const std::optional<Int128>& value : values) {
    range.has_nulls = range.has_nulls || !value;
    if (value) range = {std::min(range.min, *value), std::max(range.max, *value), range.has_nulls};
  }
  const std::uint8_t width = std::max(part.width, column::code_width(range));
  if (width == 0) return;

  const codegen::PartLayout layout = stored_part(queue_, lifetime, range, width);
  const Buffer fresh = queue_.allocate(bytes_of(layout, rows_), lifetime);
  const UInt128 shift = static_cast<UInt128>(part.range.min) - static_cast<UInt128>(range.min);
  pending_.push_back({codes, fresh, part.bits(), layout, shift, patch_codes_.size()});
  std::vector<std::byte> patch = column::pack(values, range, width).codes;
  patch.resize((patch.size() + sizeof(UInt128) - 1) / sizeof(UInt128) * sizeof(UInt128));
  patch_codes_.insert(patch_codes_.end(), patch.begin(), patch.end());
  part = layout;
  codes = fresh;
}

void Splice::finish() {
  const Buffer patch = queue_.allocate(patch_codes_.size(), device::Lifetime::work);
  queue_.upload(patch.data(), patch_codes_.data(), patch_codes_.size());
  std::vector<kernel::CodeCopy> copies;
  copies.reserve(pending_.size() * (kept_.size() + patched_.size()));
  for (const Pending& part : pending_) {
    const auto copy = [&](const Stretch& each, const std::byte* codes, std::uint8_t bits,
                          UInt128 shift) {
      copies.push_back({shift, codes, part.codes.data(), each.from, each.to, each.rows, bits,
                        part.layout.bits()});
    };
    for (const Stretch& each : kept_) copy(each, part.old_codes.data(), part.old_bits, part.shift);
    for (const Stretch& each : patched_)
      copy(each, patch.data() + part.patch_offset, 8 * part.layout.width, 0);
  }
  queue_.copy_codes(copies);
  queue_.wait();
  pending_.clear();
  patch_codes_.clear();
}

}  // namespace pg_gpu::engine
