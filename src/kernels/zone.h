#pragma once

// Time zones, as arrays of plan::ZoneChange.

#include "kernels/text.h"

namespace pg_gpu::kernel {

struct Zone {
  u64 changes;
  u64 count;

  KERNEL_CODE i64 word(u64 index) const { return element<i64>(changes, index); }
};

// Of one row. Its words are not aligned, and an empty one is UTC.
struct ZoneInText {
  Text changes;
  u64 count = changes.length / 16;

  KERNEL_CODE i64 word(u64 index) const { return static_cast<i64>(changes.word(index * 8)); }
};

template <typename Changes>
struct Clocks {
  Changes zone;

  KERNEL_CODE i64 at(u64 change) const { return zone.word(2 * change); }
  KERNEL_CODE i64 offset(u64 change) const { return zone.word(2 * change + 1); }

  KERNEL_CODE u64 in_force(i64 instant) const {
    u64 first = 0;
    for (u64 left = zone.count; left > 1; left -= left / 2) {
      if (at(first + left / 2) <= instant) first += left / 2;
    }
    return first;
  }

  KERNEL_CODE i64 offset_at(i64 instant) const { return offset(in_force(instant)); }

  // Like PostgreSQL, it weighs only the first change since a day before. A time that the clocks
  // skipped gets the earlier offset, and one that they showed twice the later.
  KERNEL_CODE i64 offset_when_showing(i64 local) const {
    const u64 before = in_force(local - 86'400'000'000);
    const u64 after = before + 1 < zone.count ? before + 1 : before;
    return offset(local >= at(after) + offset(after) ? after : before);
  }
};

}  // namespace pg_gpu::kernel
