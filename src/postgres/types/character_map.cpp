#include "postgres/types/character_map.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <unordered_map>

#include "postgres/common/guard.h"

extern "C" {
#include "mb/pg_wchar.h"
}

namespace pg_gpu::postgres {
namespace {

using Map = kernel::CharacterMap;

std::string_view bytes_of(std::span<const std::uint16_t> numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()};
}

}  // namespace

CharacterEntries all_doubtful() {
  CharacterEntries entries(Map::mapped + 1, doubtful);
  entries[0] = 0;  // No text has this character, so it stands for the end of one.
  return entries;
}

std::string in_utf8(char32_t character) {
  std::array<unsigned char, MAX_MULTIBYTE_CHAR_LEN + 1> bytes{};
  unicode_to_utf8(character, bytes.data());
  return reinterpret_cast<const char*>(bytes.data());
}

std::vector<std::uint32_t> code_points_of(const std::string& text) {
  std::vector<pg_wchar> points(text.size() + 1);
  points.resize(call_postgres([&] {
    return pg_mb2wchar_with_len(text.data(), points.data(), static_cast<int>(text.size()));
  }));
  return points;
}

std::string encode_map(const CharacterEntries& entries, std::uint16_t width,
                       std::span<const std::uint16_t> appendix) {
  std::vector<std::uint16_t> fields;
  std::string pages;
  std::unordered_map<std::string_view, std::uint16_t> numbers;
  const std::vector<std::uint16_t> last_page(Map::page_size, entries.at(Map::mapped));
  for (std::size_t first = 0; first <= Map::mapped; first += Map::page_size) {
    const std::string_view page = bytes_of(
        first == Map::mapped ? last_page : std::span(entries).subspan(first, Map::page_size));
    const auto [found, is_new] = numbers.try_emplace(page, numbers.size());
    if (is_new) pages += page;
    fields.push_back(found->second);
  }
  fields.resize(Map::first_page);
  fields[Map::has_doubts_field] = std::ranges::find(entries, doubtful) != entries.end() ? 1 : 0;
  fields[Map::width_field] = width;
  fields[Map::page_count_field] = numbers.size();
  return std::string(bytes_of(fields)).append(pages).append(bytes_of(appendix));
}

}  // namespace pg_gpu::postgres
