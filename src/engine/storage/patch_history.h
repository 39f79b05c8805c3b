#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "protocol/moment.h"
#include "protocol/page_mask.h"

namespace pg_gpu::engine {

// Which pages the patches of a segment have replaced. With those masked, its latest version serves
// a run that has asked for an earlier one, or whose snapshot is older than a patch's.
class PatchHistory {
 public:
  // Old patches are merged, and so come to count as somewhat newer than they are.
  void add(std::uint64_t version, protocol::Moment moment, std::span<const std::uint16_t> pages);
  // Empty if there is no such page.
  protocol::PageMask newer_than(std::uint64_t version, protocol::Moment moment) const;
  protocol::Moment latest_moment() const { return patches_.back().moment; }

 private:
  struct Patch {
    std::uint64_t version;
    protocol::Moment moment;
    protocol::PageMask pages;
    std::uint64_t count = 1;  // Of those that were merged into it.
  };

  std::vector<Patch> patches_;  // The oldest first.
};

}  // namespace pg_gpu::engine
