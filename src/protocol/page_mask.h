#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace pg_gpu::protocol {

// Some pages of a segment: bit p % 64 of word p / 64. It may be short.
using PageMask = std::vector<std::uint64_t>;

inline void add_pages(PageMask& pages, const PageMask& more) {
  if (pages.size() < more.size()) pages.resize(more.size());
  for (std::size_t i = 0; i < more.size(); ++i) pages[i] |= more[i];
}

inline bool has_page(const PageMask& mask, std::size_t page) {
  return page / 64 < mask.size() && (mask[page / 64] >> page % 64 & 1) != 0;
}

// Empty if no page is left.
inline PageMask without(PageMask mask, std::span<const std::uint16_t> pages) {
  for (const std::size_t page : pages) {
    if (page / 64 < mask.size()) mask[page / 64] &= ~(std::uint64_t{1} << page % 64);
  }
  while (!mask.empty() && mask.back() == 0) mask.pop_back();
  return mask;
}

// In ascending order.
inline std::vector<std::uint16_t> pages_below(std::span<const std::uint64_t> mask,
                                              std::size_t end) {
  std::vector<std::uint16_t> pages;
  for (std::size_t i = 0; i < mask.size(); ++i) {
    for (std::uint64_t word = mask[i]; word != 0; word &= word - 1) {
      const std::size_t page = 64 * i + std::countr_zero(word);
      if (page < end) pages.push_back(page);
    }
  }
  return pages;
}

}  // namespace pg_gpu::protocol
