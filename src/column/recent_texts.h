#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

namespace pg_gpu::column {

// The codes of some short texts. In a column of few texts it finds nearly all, with no loop and no
// branch that depends on which one it is.
class RecentTexts {
 public:
  static constexpr std::size_t longest = 32;

  // Calls `code_of` if the text is not among them.
  template <typename CodeOf>
  std::int64_t find(std::string_view text, CodeOf code_of) {
    if (entries_.empty()) entries_.resize(std::size_t{1} << index_bits);
    const Words words = words_of(text);
    const std::uint64_t mixed = (words[0] + text.size()) * 0x9e3779b97f4a7c15 +
                                (words[1] ^ words[2] << 1 ^ words[3] << 2) * 0xd6e8feb86659fd93;
    Entry& entry = entries_[mixed >> (64 - index_bits)];
    std::uint64_t differences = entry.size ^ text.size();
#pragma GCC unroll 4
    for (std::size_t i = 0; i < words.size(); ++i) differences |= entry.words[i] ^ words[i];
    if (differences != 0) entry = {words, text.size(), code_of()};
    return entry.code;
  }

 private:
  static constexpr int index_bits = 8;

  using Words = std::array<std::uint64_t, longest / sizeof(std::uint64_t)>;

  struct Entry {
    Words words{};
    std::size_t size = SIZE_MAX;
    std::int64_t code = 0;
  };

  template <typename Word>
  static Word read(std::string_view text, std::size_t offset) {
    Word word = 0;
    std::memcpy(&word, &text[std::min(offset, text.size() - sizeof word)], sizeof word);
    return word;
  }

  // They cover all bytes, and overlap so as to read none beyond.
  template <typename Word>
  static Words read_all(std::string_view text) {
    return {read<Word>(text, 0), read<Word>(text, sizeof(Word)), read<Word>(text, 2 * sizeof(Word)),
            read<Word>(text, 3 * sizeof(Word))};
  }

  static Words words_of(std::string_view text) {
    if (text.size() >= sizeof(std::uint64_t)) return read_all<std::uint64_t>(text);
    if (text.size() >= sizeof(std::uint16_t)) return read_all<std::uint16_t>(text);
    return {text.empty() ? 0U : read<std::uint8_t>(text, 0)};
  }

  std::vector<Entry> entries_;
};

}  // namespace pg_gpu::column
