#include "engine/storage/symbol_table.h"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <cstring>
#include <unordered_map>
#include <vector>

#include "kernels/row_steps/decompression.h"

namespace pg_gpu::engine {
namespace {

using kernel::escape_code;
using kernel::longest_symbol;
using kernel::symbol_length_shift;

constexpr std::size_t sample_bytes = 32 << 10;
constexpr std::size_t most_sampled_of_a_text = 512;
constexpr int generations = 5;
constexpr std::uint32_t rows_of_a_task = 4096;

std::uint64_t word_of(std::string_view text) {
  std::uint64_t word = 0;
  if (text.size() >= sizeof word) {
    std::memcpy(&word, text.data(), sizeof word);
  } else {
    std::memcpy(&word, text.data(), text.size());
  }
  return word;
}

std::vector<std::string_view> sample_of(const column::Column& column, std::uint32_t rows) {
  std::vector<std::string_view> sample;
  for (std::size_t draw = 0, bytes = 0; bytes < sample_bytes && draw < sample_bytes; ++draw) {
    if (const auto text = column.text(kernel::mix(1, draw) % rows))
      bytes += sample.emplace_back(text->substr(0, most_sampled_of_a_text)).size();
  }
  return sample;
}

}  // namespace

SymbolTable::SymbolTable(const column::Column& column, std::uint32_t rows) {
  const std::vector<std::string_view> sample = sample_of(column, rows);
  for (int i = 0; i < generations; ++i) improve(sample);
}

// The candidates are the pieces that the present table cuts the sample into, and their pairs.
void SymbolTable::improve(std::span<const std::string_view> sample) {
  std::unordered_map<std::string_view, std::size_t> gains;
  for (const std::string_view text : sample) {
    for (std::size_t place = 0, last = 0; place < text.size();) {
      const std::size_t length = match(text.substr(place)).length;
      // A single byte saves its escape, and keeps the others from needing one.
      gains[text.substr(place, length)] += length == 1 ? 3 : length;
      if (length != 1) gains[text.substr(place, 1)] += 1;
      if (const std::size_t both = std::min<std::size_t>(place - last + length, longest_symbol);
          place != 0 && both > place - last) {
        gains[text.substr(last, both)] += both;
      }
      last = std::exchange(place, place + length);
    }
  }
  std::vector<std::pair<std::string_view, std::size_t>> best(gains.begin(), gains.end());
  std::ranges::sort(best, std::greater(),
                    [](const auto& each) { return std::pair(each.second, each.first); });
  best.resize(std::min<std::size_t>(best.size(), escape_code));
  std::ranges::sort(best, {}, [](const auto& each) {
    return std::pair(static_cast<std::uint8_t>(each.first[0]), -std::ssize(each.first));
  });

  symbols_ = {};
  first_code_ = {};
  for (std::size_t code = 0; const auto& [text, gain] : best) {
    symbols_[code++] = word_of(text) | std::uint64_t{text.size()} << symbol_length_shift;
    std::fill(first_code_.begin() + static_cast<std::uint8_t>(text[0]) + 1, first_code_.end(),
              code);
  }
}

SymbolTable::Match SymbolTable::match(std::string_view text) const {
  const std::uint64_t word = word_of(text);
  for (std::uint8_t code = first_code_[word & 0xff]; code < first_code_[(word & 0xff) + 1];
       ++code) {
    const std::uint32_t length = symbols_[code] >> symbol_length_shift;
    if ((word ^ symbols_[code]) << (64 - 8 * length) == 0 && length <= text.size())
      return {code, length};
  }
  return {escape_code, 1};
}

column::Column SymbolTable::compressed(const column::Column& column, std::uint32_t rows) const {
  std::vector<column::TextPool> pools((rows + rows_of_a_task - 1) / rows_of_a_task);
  std::vector<std::int64_t> offsets(rows);
  std::vector<std::uint8_t> nulls(rows);
  tbb::parallel_for(std::size_t{0}, pools.size(), [&](std::size_t task) {
    std::string codes;
    const std::size_t end = std::min<std::size_t>((task + 1) * rows_of_a_task, rows);
    for (std::size_t row = task * rows_of_a_task; row < end; ++row) {
      const std::optional<std::string_view> text = column.text(row);
      nulls[row] = text ? 0 : 1;
      codes.clear();
      for (std::string_view rest = text.value_or(""); !rest.empty();) {
        const auto [code, length] = match(rest);
        codes.push_back(static_cast<char>(code));
        if (code == escape_code) codes.push_back(rest[0]);
        rest.remove_prefix(length);
      }
      if (text) offsets[row] = static_cast<std::int64_t>(pools[task].append(codes));
    }
  });

  column::Column result;
  result.type = column.type;
  std::int64_t start = 0;
  for (std::uint32_t row = 0; row < rows; ++row) {
    if (row % rows_of_a_task == 0) {
      start = std::ssize(result.texts.bytes);
      result.texts.bytes += std::exchange(pools[row / rows_of_a_task].bytes, {});
    }
    offsets[row] += start;
  }
  result.values = column::pack(std::span<const std::int64_t>(offsets), nulls);
  return result;
}

std::optional<CompressedTexts> compress(const column::Column& column, std::uint32_t rows) {
  const std::uint64_t pool_bytes = column.texts.bytes.size();
  if (column.coded || column.type.is_opaque() || pool_bytes < least_bytes_to_compress)
    return std::nullopt;
  std::uint64_t bytes = 0;
  std::size_t longest = 0;
  for (std::uint32_t row = 0; row < rows; ++row) {
    const std::size_t length = column.text(row).value_or("").size();
    bytes += length;
    longest = std::max(longest, length);
  }
  // Rows may share their texts, and each would get a copy.
  if (bytes == 0 || bytes > 2 * pool_bytes) return std::nullopt;
  auto symbols = std::make_shared<const SymbolTable>(column, rows);
  column::Column compressed = symbols->compressed(column, rows);
  if (compressed.texts.bytes.size() > pool_bytes / 4 * 3) return std::nullopt;
  return CompressedTexts{std::move(compressed), std::move(symbols),
                         static_cast<std::uint32_t>(longest)};
}

}  // namespace pg_gpu::engine
