#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "protocol/page_mask.h"

namespace pg_gpu::postgres {

// A table is cached in segments that span this many heap pages, or fewer if it has large vectors.
inline constexpr std::uint32_t segment_pages = 4096;

// Pages of one segment, numbered from its start.
class PageSet {
 public:
  std::uint32_t size() const { return size_; }

  bool contains(std::uint32_t page) const { return (words_[page / 64] & bit(page)) != 0; }

  void insert(std::uint32_t page) {
    if (contains(page)) return;
    words_[page / 64] |= bit(page);
    ++size_;
  }

  void insert_range(std::uint32_t begin, std::uint32_t end) {
    for (std::uint32_t page = begin; page < end; ++page) insert(page);
  }

  void insert_all(const PageSet& other) {
    size_ = 0;
    for (std::size_t i = 0; i < words_.size(); ++i) {
      words_[i] |= other.words_[i];
      size_ += std::popcount(words_[i]);
    }
  }

  std::uint32_t count_below(std::uint32_t end) const {
    if (size_ == 0) return 0;
    std::uint32_t count = 0;
    for (std::uint32_t i = 0; i * 64 < end; ++i) count += std::popcount(word_below(i, end));
    return count;
  }

  std::vector<std::uint16_t> below(std::uint32_t end) const {
    return protocol::pages_below(words_, end);
  }

  // Empty if there is no such page.
  protocol::PageMask words_below(std::uint32_t end) const {
    std::vector<std::uint64_t> words;
    if (count_below(end) == 0) return words;
    for (std::uint32_t i = 0; i * 64 < end; ++i) words.push_back(word_below(i, end));
    return words;
  }

 private:
  static std::uint64_t bit(std::uint32_t page) { return std::uint64_t{1} << (page % 64); }

  std::uint64_t word_below(std::uint32_t index, std::uint32_t end) const {
    return index < end / 64 ? words_[index] : words_[index] & (bit(end) - 1);
  }

  std::array<std::uint64_t, segment_pages / 64> words_{};
  std::uint32_t size_ = 0;
};

}  // namespace pg_gpu::postgres
