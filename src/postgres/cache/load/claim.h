#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "postgres/cache/directory/directory.h"

namespace pg_gpu::postgres {

// The sole right to load the next version of a segment. While it lasts, the follower collects that
// version's dirty pages, and other queries go on with the current version or the heap.
class Claim {
 public:
  // Never waits. Fails if another process is at it or has reloaded `old_version` (0 for none)
  // meanwhile, if the table's segments have another span, or if the directory has no room.
  Claim(const protocol::TableKey& table, std::uint32_t segment, std::uint32_t span,
        std::uint64_t old_version, bool is_pinned, protocol::Role role);
  // Fails if there is no current version, or another process is at it.
  struct ToPatch {};
  Claim(ToPatch /*purpose*/, const protocol::TableKey& table, std::uint32_t segment);
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim();

  explicit operator bool() const { return version_ != 0; }
  std::uint64_t version() const { return version_; }
  std::uint32_t span() const { return span_; }

  // What a patch starts from. Every change that is not in these bits will be in the new version's.
  const std::pair<Version, Contents>& base() const { return base_.value(); }

  // Makes the version the current one, unless its entry was dropped meanwhile.
  void publish(const Contents& contents, const PageSet& unusable_pages);
  // The same for a patch that has replaced no page, and so has left the engine at its base.
  void keep_base(const Contents& contents, const PageSet& unusable_pages);

 private:
  Segment* claimed_segment(const Directory& directory) const;
  void publish_as(std::uint64_t number, const Contents& contents, const PageSet& unusable_pages);

  protocol::TableKey table_;
  std::uint32_t segment_;
  std::uint32_t span_ = 0;
  std::uint64_t version_ = 0;
  std::optional<std::pair<Version, Contents>> base_;
};

// Waits for the end of the claim that another process has on the segment now, if any. Returns false
// if that takes too long. Throws PostgresError.
bool await_claim(const protocol::TableKey& table, std::uint32_t segment);

}  // namespace pg_gpu::postgres
