#include "column/text_index.h"

#include <algorithm>
#include <utility>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace pg_gpu::column {
namespace {

// Room enough that a few texts seldom collide, which would cost a mispredicted branch a row.
constexpr std::size_t first_slot_count = 256;

}  // namespace

std::uint32_t TextIndex::add(std::string_view text, TextPool& pool) {
  if (offsets_.size() * 2 >= slots_.size()) grow();
  const auto hash = static_cast<std::uint32_t>(XXH3_64bits(text.data(), text.size()));
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t place = hash & mask;; place = (place + 1) & mask) {
    Slot& slot = slots_[place];
    if (slot.number == vacant) {
      offsets_.push_back(pool.append(text));
      slot = {hash, static_cast<std::uint32_t>(offsets_.size() - 1)};
      return slot.number;
    }
    if (slot.hash == hash && pool.at(offsets_[slot.number]) == text) return slot.number;
  }
}

void TextIndex::grow() {
  const std::size_t count = std::max(first_slot_count, slots_.size() * 2);
  for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(count))) {
    if (slot.number == vacant) continue;
    std::size_t place = slot.hash & (count - 1);
    while (slots_[place].number != vacant) place = (place + 1) & (count - 1);
    slots_[place] = slot;
  }
}

}  // namespace pg_gpu::column
