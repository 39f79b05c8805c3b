#include "engine/storage/patch_history.h"

#include <algorithm>

namespace pg_gpu::engine {

using protocol::add_pages;

// This is an exponential histogram: no three entries stand for equally many patches. So it stays
// short, and a run masks the pages of at most twice as many patches as are too new for it.
void PatchHistory::add(std::uint64_t version, protocol::Moment moment,
                       std::span<const std::uint16_t> pages) {
  if (!patches_.empty()) moment = std::max(moment, patches_.back().moment);
  protocol::PageMask& words = patches_.emplace_back(version, moment).pages;
  for (const std::size_t page : pages) {
    words.resize(std::max(words.size(), page / 64 + 1));
    words[page / 64] |= std::uint64_t{1} << page % 64;
  }
  for (auto newest = std::ssize(patches_) - 1;
       newest >= 2 && patches_[newest - 2].count == patches_[newest].count; newest -= 2) {
    add_pages(patches_[newest - 1].pages, patches_[newest - 2].pages);
    patches_[newest - 1].count *= 2;
    patches_.erase(patches_.begin() + newest - 2);
  }
}

protocol::PageMask PatchHistory::newer_than(std::uint64_t version, protocol::Moment moment) const {
  protocol::PageMask pages;
  for (const Patch& patch : patches_) {
    if (patch.version > version || patch.moment > moment) add_pages(pages, patch.pages);
  }
  return pages;
}

}  // namespace pg_gpu::engine
