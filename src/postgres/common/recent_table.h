#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <tuple>

#include "protocol/role.h"

namespace pg_gpu::postgres {

// A set-associative map of fixed size, for shared memory. Keys are hashes, and each role has its
// own. A full set forgets the entry that has gone unchanged longest, of the role that holds most of
// it. So whatever one role adds, the others keep an even share. All zeros is an empty table.
template <typename Value, std::size_t size>
class RecentTable {
 public:
  const Value* find(protocol::Role role, std::uint64_t key) const {
    for (const Entry& entry : sets_[set_of(role, key)]) {
      if (entry.is(role, key)) return &entry.value;
    }
    return nullptr;
  }

  // Makes the entry if need be.
  Value& at(protocol::Role role, std::uint64_t key) {
    Set& set = sets_[set_of(role, key)];
    auto entry = std::ranges::find_if(set, [&](const Entry& each) { return each.is(role, key); });
    if (entry == set.end()) {
      entry = std::ranges::min_element(set, {}, [&](const Entry& each) {
        const auto held = std::ranges::count(set, each.role, &Entry::role) + (each.role == role);
        return std::tuple(each.changed != 0, -held, each.role != role, each.changed);
      });
      *entry = {key, 0, role, {}};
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
  struct Entry {
    std::uint64_t key;
    std::uint64_t changed;  // 0 if it is free.
    protocol::Role role;
    Value value;

    bool is(protocol::Role of, std::uint64_t wanted) const {
      return key == wanted && role == of && changed != 0;
    }
  };
  using Set = std::array<Entry, 8>;

  std::size_t set_of(protocol::Role role, std::uint64_t key) const {
    return (key + role) % sets_.size();
  }

  std::array<Set, size / 8> sets_;
  std::uint64_t changes_;
};

}  // namespace pg_gpu::postgres
