#include "column/selection.h"

#include <cstring>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "column/builder.h"

namespace pg_gpu::column {
namespace {

using Rows = std::span<const std::uint32_t>;

template <std::size_t width>
void copy_codes(const std::byte* source, Rows rows, std::byte* target) {
  for (std::size_t i = 0; i < rows.size(); ++i) {
    std::memcpy(target + i * width, source + rows[i] * width, width);
  }
}

Packed select_codes(const Packed& packed, Rows rows) {
  Packed chosen{packed.range, packed.width, std::vector<std::byte>(rows.size() * packed.width)};
  const std::byte* source = packed.codes.data();
  switch (packed.width) {
    case 0: break;
    case 1: copy_codes<1>(source, rows, chosen.codes.data()); break;
    case 2: copy_codes<2>(source, rows, chosen.codes.data()); break;
    case 4: copy_codes<4>(source, rows, chosen.codes.data()); break;
    case 8: copy_codes<8>(source, rows, chosen.codes.data()); break;
    default: copy_codes<16>(source, rows, chosen.codes.data());
  }
  return chosen;
}

// `renumber` gives the new value of a text, by its old one.
template <typename Renumber>
Packed select_texts(const Packed& packed, Rows rows, const Renumber& renumber) {
  std::vector<std::int64_t> values(rows.size());
  std::vector<std::uint8_t> nulls(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (const auto value = packed[rows[i]]) {
      values[i] = static_cast<std::int64_t>(renumber(static_cast<std::size_t>(*value)));
    } else {
      nulls[i] = 1;
    }
  }
  return pack(std::span<const std::int64_t>(values), nulls);
}

// Texts that lie end to end, as those of a slice mostly do, are copied together.
void select_plain_texts(const Column& column, Rows rows, Column& chosen) {
  std::vector<std::string_view> stretches;
  std::size_t size = 0;
  chosen.values = select_texts(column.values, rows, [&](std::size_t offset) {
    const char* start = column.texts.bytes.data() + offset;
    const char* end = column.texts.at(offset).end();
    if (stretches.empty() || stretches.back().end() != start) stretches.emplace_back(start, start);
    stretches.back() = {stretches.back().begin(), end};
    return std::exchange(size, size + (end - start));
  });
  chosen.texts.bytes.reserve(size);
  for (const std::string_view stretch : stretches) chosen.texts.bytes += stretch;
}

Column select_column(const Column& column, Rows rows) {
  Column chosen;
  chosen.type = column.type;
  chosen.scale = column.scale;
  chosen.coded = column.coded;
  chosen.representable = column.representable;
  if (!column.representable) return chosen;
  if (column.type.kind != plan::Kind::text) {
    chosen.values = select_codes(column.values, rows);
    chosen.representations = select_codes(column.representations, rows);
  } else if (column.coded) {
    std::unordered_map<std::size_t, std::size_t> own_codes;
    chosen.values = select_texts(column.values, rows, [&](std::size_t code) {
      const auto [own, is_new] = own_codes.try_emplace(code, own_codes.size());
      if (is_new) {
        chosen.dictionary.push_back(chosen.texts.append(column.texts.at(column.dictionary[code])));
      }
      return own->second;
    });
    chosen.texts.bytes.shrink_to_fit();
  } else {
    select_plain_texts(column, rows, chosen);
  }
  return chosen;
}

Column gather_texts(std::span<const Row> rows, std::size_t number) {
  std::vector<std::string_view> pooled(rows.size());  // Each with its length.
  std::vector<std::int64_t> offsets(rows.size());
  std::vector<std::uint8_t> nulls(rows.size());
  std::int64_t size = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto text = rows[i].batch->columns[number].text(rows[i].number);
    nulls[i] = text ? 0 : 1;
    if (text) pooled[i] = {text->begin() - TextPool::header_bytes(text->size()), text->end()};
    offsets[i] = std::exchange(size, size + std::ssize(pooled[i]));
  }
  Column gathered;
  gathered.type = rows[0].batch->columns[number].type;
  gathered.values = pack(std::span<const std::int64_t>(offsets), nulls);
  gathered.texts.bytes.resize(size);
  for (std::size_t i = 0; i < rows.size(); ++i)
    std::ranges::copy(pooled[i], gathered.texts.bytes.data() + offsets[i]);
  return gathered;
}

Column gather_column(std::span<const Row> rows, std::size_t number) {
  const plan::Type type = rows[0].batch->columns[number].type;
  if (type.kind == plan::Kind::text) return gather_texts(rows, number);
  ColumnBuilder builder(type);
  for (const auto [batch, row] : rows) {
    const Column& column = batch->columns[number];
    if (const auto value = column.values[row]; !value) {
      builder.append_null();
    } else if (type.kind == plan::Kind::numeric) {
      builder.append_decimal(column.decimal(row).value());
    } else if (type.kind == plan::Kind::interval) {
      builder.append_interval(column.interval(row).value());
    } else {
      builder.append_integer(static_cast<std::int64_t>(*value));
    }
  }
  return builder.finish();
}

}  // namespace

Batch gather_rows(std::span<const Row> rows) {
  Batch gathered{rows.size(), {}};
  for (std::size_t number = 0; !rows.empty() && number < rows[0].batch->columns.size(); ++number)
    gathered.columns.push_back(gather_column(rows, number));
  return gathered;
}

Batch select_rows(const Batch& batch, Rows rows) {
  Batch chosen{rows.size(), {}};
  chosen.columns.reserve(batch.columns.size());
  for (const Column& column : batch.columns) chosen.columns.push_back(select_column(column, rows));
  return chosen;
}

Batch select_codes(const Batch& batch, Rows rows) {
  Batch chosen{rows.size(), batch.columns};
  for (Column& column : chosen.columns) {
    if (!column.representable) continue;
    column.values = select_codes(column.values, rows);
    column.representations = select_codes(column.representations, rows);
  }
  return chosen;
}

Batch slice_rows(const Batch& batch, std::uint32_t first, std::uint32_t count) {
  std::vector<std::uint32_t> rows(count);
  std::iota(rows.begin(), rows.end(), first);
  return select_rows(batch, rows);
}

bool is_worth_coding(const Column& column, std::uint64_t rows) {
  constexpr std::size_t few_texts = 256;
  if (!column.coded) return false;
  if (column.dictionary.size() <= few_texts) return true;
  std::uint64_t plain_bytes = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    if (const auto text = column.text(row)) plain_bytes += 1 + text->size();
    if (plain_bytes > 2 * column.texts.bytes.size()) return true;
  }
  return false;
}

std::uint64_t memory_of(const Batch& batch) {
  std::uint64_t bytes = sizeof(Batch);
  for (const Column& column : batch.columns) {
    bytes += sizeof(Column) + column.values.codes.size() + column.representations.codes.size() +
             column.texts.bytes.size() + column.dictionary.size() * sizeof(std::uint64_t);
  }
  return bytes;
}

}  // namespace pg_gpu::column
