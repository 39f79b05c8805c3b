#include "engine/storage/storage.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "device/failure.h"
#include "engine/storage/bit_packing.h"
#include "kernels/packed_codes.h"

namespace pg_gpu::engine {
namespace {

// Turns offsets in a pool into addresses, which only moves the base.
void point_into(StoredColumn& column, device::Buffer texts) {
  column.layout.values.range.min += texts.address();
  column.layout.values.range.max += texts.address();
  column.texts = std::move(texts);
}

std::uint32_t longest_in(const column::Column& column, std::uint32_t rows) {
  const column::TextPool& pool = column.texts;
  const column::Packed& values = column.values;
  std::size_t longest = 0;
  std::size_t next = pool.bytes.size();
  // A text ends before any later one begins, so few need be looked at.
  const auto note = [&](std::size_t offset) {
    if (offset > next || next - offset > longest + 1)
      longest = std::max(longest, pool.at(offset).size());
    next = offset;
  };
  if (column.coded) {
    std::for_each(column.dictionary.rbegin(), column.dictionary.rend(), note);
  } else if (values.width == 0) {
    if (rows != 0) note(static_cast<std::size_t>(values.range.min));
  } else {
    kernel::with_code_type(values.width, [&](auto code) {
      const std::size_t base = static_cast<std::size_t>(values.range.min) - 1;
      for (std::size_t row = rows; row-- > 0;) {
        std::memcpy(&code, &values.codes[row * sizeof code], sizeof code);
        if (code != 0) note(base + code);
      }
    });
  }
  return longest;
}

}  // namespace

std::uint64_t stored_bytes(const column::Column& column, std::uint64_t rows) {
  return whole_tiles(rows) * (column.values.width + column.representations.width) +
         (column.coded ? 0 : column.texts.bytes.size());
}

void attach_dictionary(column::Column& column, std::uint32_t rows,
                       const codegen::Dictionary& dictionary) {
  std::vector<std::uint32_t> own_codes(dictionary.size());  // Plus one, or 0 if there is none yet.
  column.coded = true;
  column.values = repack(column.values, rows, [&](Int128 code) {
    std::uint32_t& own = own_codes.at(code);
    if (own == 0) {
      column.dictionary.push_back(column.texts.append(dictionary.text(code)));
      own = column.dictionary.size();
    }
    return own - 1;
  });
}

column::Packed shift_digits(const column::Packed& digits, std::uint32_t rows, int shift) {
  const Int128 limit = plan::power_of_ten(plan::max_numeric_digits - shift);
  return repack<Int128>(digits, rows, [limit, factor = plan::power_of_ten(shift)](Int128 each) {
    if (!plan::is_finite(each)) return each;
    if (std::max(-each, each) >= limit)
      throw device::unrepresentable("a numeric has too many digits");
    return each * factor;
  });
}

void download_part(device::Queue& queue, const codegen::PartLayout& part,
                   const device::Buffer& buffer, std::uint32_t rows, column::Packed& packed) {
  packed = {part.range, part.width, std::vector<std::byte>(std::size_t{rows} * part.width)};
  queue.download(packed.codes.data(), buffer.data(), packed.codes.size());
}

void Storage::put(const column::Packed& packed, codegen::PartLayout& part, device::Buffer& buffer) {
  if (packed.codes.size() != std::size_t{rows_} * packed.width) {
    throw std::invalid_argument("a column has another length than its batch");
  }
  part = stored_part(queue_, lifetime_, packed.range, packed.width);
  buffer = queue_.allocate(bytes_of(part, rows_), lifetime_);
  if (part.packed_bits == 0)
    return queue_.upload(buffer.data(), packed.codes.data(), packed.codes.size());
  const std::vector<std::uint64_t> words = pack_bits(packed, rows_, part.packed_bits);
  queue_.upload(buffer.data(), words.data(), std::span(words).size_bytes());
}

column::Packed Storage::get(const codegen::PartLayout& part, const device::Buffer& buffer) {
  std::vector<std::uint64_t> words(buffer.size() / sizeof(std::uint64_t));
  queue_.download(words.data(), buffer.data(), buffer.size());
  queue_.wait();
  return unpack_bits(words, rows_, part);
}

ColumnPointer Storage::finish(StoredColumn column) {
  column.lifetime = lifetime_;
  if (lifetime_ != device::Lifetime::work) queue_.wait();
  return std::make_shared<const StoredColumn>(std::move(column));
}

ColumnPointer Storage::store(const column::Column& column,
                             const std::shared_ptr<GrowingDictionary>& dictionary) {
  StoredColumn stored;
  stored.layout.type = column.type;
  stored.layout.scale = column.scale;
  stored.representable = column.representable;
  if (!column.representable) return finish(std::move(stored));
  if (column.type.kind == plan::Kind::text) {
    store_texts(stored, column, dictionary);
  } else {
    put(column.values, stored.layout.values, stored.values);
    put(column.representations, stored.layout.representations, stored.representations);
  }
  return finish(std::move(stored));
}

ColumnPointer Storage::store(const CompressedTexts& texts) {
  StoredColumn stored;
  stored.layout.type = texts.column.type;
  store_texts(stored, texts.column, nullptr);
  stored.layout.longest_text = texts.longest_text;
  stored.symbols = texts.symbols;
  return finish(std::move(stored));
}

void Storage::store_texts(StoredColumn& stored, const column::Column& column,
                          const std::shared_ptr<GrowingDictionary>& dictionary) {
  const auto put_through = [&](const auto& table) {
    put(repack(column.values, rows_, [&](Int128 code) { return table.at(code); }),
        stored.layout.values, stored.values);
  };
  if (column.coded) {
    std::vector<std::string_view> texts;
    texts.reserve(column.dictionary.size());
    for (const std::uint64_t offset : column.dictionary) texts.push_back(column.texts.at(offset));
    if (const auto codes = dictionary->add(texts)) {
      stored.coded_by = dictionary;
      stored.distinct_texts = codes->size();
      put_through(*codes);
      return;
    }
    put_through(column.dictionary);
  } else {
    put(column.values, stored.layout.values, stored.values);
  }
  point_into(stored, queue_.allocate(column.texts.bytes.size(), lifetime_));
  queue_.upload(stored.texts.data(), column.texts.bytes.data(), stored.texts.size());
  stored.layout.longest_text = longest_in(column, rows_);
}

ColumnPointer Storage::copied(const StoredColumn& column, const device::Buffer& copied_pool) {
  const device::Buffer none;
  const bool has_pool = copied_pool.size() != 0;
  const std::array buffers{&column.values, &column.representations,
                           has_pool ? &none : &column.pool()};
  std::array<device::Buffer, buffers.size()> fresh;
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i]->size() != 0) fresh[i] = queue_.allocate(buffers[i]->size(), lifetime_);
  }
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (fresh[i].size() != 0) queue_.copy(fresh[i], *buffers[i]);
  }
  StoredColumn copy = column;
  copy.move_to(fresh[0], fresh[1], has_pool ? copied_pool : fresh[2]);
  return finish(std::move(copy));
}

ColumnPointer Storage::recoded(const StoredColumn& column,
                               const std::shared_ptr<GrowingDictionary>& dictionary) {
  column::Column texts;
  texts.type = column.layout.type;
  texts.values = get(column.layout.values, column.values);
  attach_dictionary(texts, rows_, *column.coded_by->current(queue_));
  return store(texts, dictionary);
}

ColumnPointer Storage::uncoded(const StoredColumn& column) {
  const auto dictionary = column.coded_by->current(queue_);
  StoredColumn plain;
  plain.layout = column.layout;
  plain.layout.longest_text = dictionary->longest_text();
  put(repack(get(column.layout.values, column.values), rows_,
             [&](Int128 code) { return dictionary->offset(code); }),
      plain.layout.values, plain.values);
  point_into(plain, dictionary->device_texts());
  // Most may belong to other chunks.
  plain.taken_text_bytes = std::make_shared<std::atomic<std::uint64_t>>(plain.texts.size());
  return finish(std::move(plain));
}

// With all of its pool.
column::Column Storage::plain_texts(const StoredColumn& column) {
  column::Column texts;
  texts.type = column.layout.type;
  queue_.download_into(texts.texts.bytes, column.texts);
  texts.values = get(column.layout.values, column.values);
  texts.values.range.min -= column.texts.address();
  texts.values.range.max -= column.texts.address();
  return texts;
}

ColumnPointer Storage::compacted(const StoredColumn& column) {
  const column::Column old = plain_texts(column);
  column::Column texts;
  texts.type = old.type;
  texts.texts.bytes.reserve(column.texts.size());
  // Rows may share their texts, and then a pool with one for each would be the larger.
  const auto is_in_vain = [&] { return texts.texts.bytes.size() > column.texts.size(); };
  texts.values = repack(old.values, rows_, [&](Int128 offset) {
    return is_in_vain() ? 0 : texts.texts.append(old.texts.at(offset));
  });
  if (!is_in_vain()) {
    return column.symbols ? store({std::move(texts), column.symbols, column.layout.longest_text})
                          : store(texts, nullptr);
  }
  StoredColumn same = column;
  same.taken_text_bytes = nullptr;
  return finish(std::move(same));
}

ColumnPointer Storage::compressed(const StoredColumn& column) {
  const std::optional<CompressedTexts> texts = compress(plain_texts(column), rows_);
  return texts ? store(*texts) : nullptr;
}

ColumnPointer Storage::rescaled(const StoredColumn& column, int scale) {
  StoredColumn scaled = column;
  scaled.layout.scale = scale;
  put(shift_digits(get(column.layout.values, column.values), rows_, scale - column.layout.scale),
      scaled.layout.values, scaled.values);
  return finish(std::move(scaled));
}

ColumnPointer Storage::widened(const StoredColumn& column, const codegen::ColumnLayout& wanted) {
  StoredColumn wide = column;
  const auto widen = [&](codegen::PartLayout& part, device::Buffer& buffer, std::uint8_t width) {
    if (part.width == width) return;
    const codegen::PartLayout old =
        std::exchange(part, stored_part(queue_, lifetime_, part.range, width));
    if (part.bits() == old.bits()) return;
    const device::Buffer fresh = queue_.allocate(bytes_of(part, rows_), lifetime_);
    queue_.copy_codes({{{0, buffer.data(), fresh.data(), 0, 0, rows_, old.bits(), part.bits()}}});
    buffer = fresh;
  };
  widen(wide.layout.values, wide.values, wanted.values.width);
  widen(wide.layout.representations, wide.representations, wanted.representations.width);
  return finish(std::move(wide));
}

}  // namespace pg_gpu::engine
