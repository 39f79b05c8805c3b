#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace pg_gpu::postgres {

// A map of fixed size for shared memory, which forgets what has long gone unchanged. Keys are
// hashes. All zeros is an empty one.
template <typename Value, std::size_t size>
class RecentTable {
 public:
  struct Entry {
    std::uint64_t key;
    std::uint64_t changed;  // 0 if it is free.
    Value value;
  };

  const Value* find(std::uint64_t key) const {
    for (const Entry& entry : sets_[key % sets_.size()]) {
      if (entry.key == key && entry.changed != 0) return &entry.value;
    }
    return nullptr;
  }

  Value& operator[](std::uint64_t key) {
    Set& set = sets_[key % sets_.size()];
    auto entry = std::ranges::find(set, key, &Entry::key);
    if (entry == set.end() || entry->changed == 0) {
      entry = std::ranges::min_element(set, {}, &Entry::changed);
      *entry = {key, 0, {}};
    }
    entry->changed = ++changes_;
    return entry->value;
  }

  template <typename Visit>
  void for_each(const Visit& visit) const {
    for (const Set& set : sets_) {
      for (const Entry& entry : set) {
        if (entry.changed != 0) visit(entry.value);
      }
    }
  }

  void clear() { sets_.fill({}); }

 private:
  using Set = std::array<Entry, 8>;

  std::array<Set, size / 8> sets_;
  std::uint64_t changes_;
};

}  // namespace pg_gpu::postgres
