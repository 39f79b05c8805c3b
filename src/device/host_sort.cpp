// A stable radix sort that starts at the most significant digit, so it reads a later word of the
// key only for rows that tie on all before it, and leaves the rows past a limit unsorted.

#include "device/host_sort.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <ranges>
#include <utility>
#include <vector>

namespace pg_gpu::device {
namespace {

using kernel::u32;
using kernel::u64;

constexpr u32 most_inserted = 24;
constexpr int most_digit_bits = 11;
constexpr u32 least_shared_rows = 1 << 15;

struct [[gnu::packed, gnu::aligned(4)]] Entry {
  u64 word;  // The one that its range is being sorted by.
  u32 row;
};

// Entries that tie on all of the key before the word `level`.
struct Range {
  u32 first;
  u32 size;
  u32 level;
};

u32 stripes_of(const Range& range) {
  return std::clamp<u32>(range.size / least_shared_rows, 1,
                         tbb::this_task_arena::max_concurrency());
}

// Calls `visit(stripe, first, end)` for equal parts of the range, in parallel.
template <typename Visit>
void for_each_stripe(const Range& range, const Visit& visit) {
  const u32 stripes = stripes_of(range);
  if (stripes == 1) return visit(0, range.first, range.first + range.size);
  const auto start = [&](u64 stripe) { return range.first + range.size * stripe / stripes; };
  tbb::parallel_for(u32{0}, stripes, [&](u32 i) { visit(i, start(i), start(i + 1)); });
}

class Sorter {
 public:
  Sorter(std::span<const SortWord> key, u32 rows, u32 wanted, void* scratch,
         const std::function<void()>& poll)
      : key_(key),
        wanted_(wanted),
        entries_(static_cast<Entry*>(scratch)),
        spare_(entries_ + rows),
        poll_(poll) {}

  void sort_into(std::span<u32> order, u32 rows) {
    if (wanted_ < rows / 64) {
      rows = take_candidates(rows);
    } else {
      for_each_stripe({0, rows, 0}, [&](u32 /*stripe*/, u32 first, u32 end) {
        for (u32 row = first; row < end; ++row) entries_[row] = {key_[0].values[row], row};
      });
    }
    // As it is for the second of two windows with one order.
    const bool is_sorted = std::is_sorted(
        entries_, entries_ + rows, [&](Entry left, Entry right) { return before(left, right, 0); });
    if (!is_sorted) sort({0, rows, 0});
    for_each_stripe({0, wanted_, 0}, [&](u32 /*stripe*/, u32 first, u32 end) {
      for (u32 place = first; place < end; ++place) order[place] = entries_[place].row;
    });
  }

 private:
  // For a top-N: no row that comes after a sample's Nth can be wanted. Returns how many are left.
  u32 take_candidates(u32 rows) {
    const u64* const words = key_[0].values;
    const auto step = static_cast<u32>(std::sqrt(rows / (wanted_ + 1)));
    Entry* end = spare_;
    for (u64 row = 0; row < rows; row += step) *end++ = {words[row], 0};
    std::nth_element(spare_, spare_ + wanted_, end,
                     [](Entry left, Entry right) { return left.word < right.word; });
    const u64 greatest = spare_[wanted_].word;
    u32 taken = 0;
    for (u32 row = 0; row < rows; ++row) {
      if (words[row] <= greatest) entries_[taken++] = {words[row], row};
    }
    return taken;
  }

  bool before(Entry left, Entry right, u32 level) const {
    if (left.word != right.word) return left.word < right.word;
    for (const SortWord& word : key_.subspan(level + 1)) {
      const u64 left_word = word.values[left.row];
      if (left_word != word.values[right.row]) return left_word < word.values[right.row];
    }
    return false;
  }

  void sort(Range range) {
    while (range.size > 1 && range.first < wanted_) {
      if (range.size <= most_inserted) return sort_by_insertion(range);
      poll_();
      if (const u64 bits = differing_bits(range); bits != 0) {
        range = sort_all_but_largest(range, distribute(range, std::bit_width(bits)));
      } else if (++range.level < key_.size()) {
        load_words(range);
      } else {
        return;
      }
    }
  }

  void sort_by_insertion(const Range& range) {
    Entry* const entries = entries_ + range.first;
    for (u32 i = 1; i < range.size; ++i) {
      const Entry entry = entries[i];
      u32 place = i;
      for (; place != 0 && before(entry, entries[place - 1], range.level); --place)
        entries[place] = entries[place - 1];
      entries[place] = entry;
    }
  }

  u64 differing_bits(const Range& range) const {
    std::atomic<u64> all = 0;
    for_each_stripe(range, [&](u32 /*stripe*/, u32 first, u32 end) {
      u64 bits = 0;
      for (u32 i = first; i < end; ++i) bits |= entries_[i].word ^ entries_[range.first].word;
      all |= bits;
    });
    return all;
  }

  void load_words(const Range& range) {
    const u64* const words = key_[range.level].values;
    for_each_stripe(range, [&](u32 /*stripe*/, u32 first, u32 end) {
      for (u32 i = first; i < end; ++i) entries_[i].word = words[entries_[i].row];
    });
  }

  // Orders the range by the digit just below bit `top`. Returns where each digit's entries end.
  std::vector<u32> distribute(const Range& range, int top) {
    const int bits = std::min<int>({top, most_digit_bits, int(std::bit_width(range.size)) - 1});
    const std::size_t digits = std::size_t{1} << bits;
    const std::size_t stripes = stripes_of(range);
    const auto digit_of = [=](Entry entry) { return entry.word >> (top - bits) & (digits - 1); };
    std::vector<u32> places(stripes * digits);
    for_each_stripe(range, [&](u32 stripe, u32 first, u32 end) {
      u32* const counts = &places[stripe * digits];
      for (u32 i = first; i < end; ++i) ++counts[digit_of(entries_[i])];
    });
    u32 next = range.first;
    for (std::size_t digit = 0; digit < digits; ++digit) {
      for (std::size_t i = digit; i < places.size(); i += digits)
        next += std::exchange(places[i], next);
    }
    for_each_stripe(range, [&](u32 stripe, u32 first, u32 end) {
      u32* const own = &places[stripe * digits];
      for (u32 i = first; i < end; ++i) spare_[own[digit_of(entries_[i])]++] = entries_[i];
    });
    for_each_stripe(range, [&](u32 /*stripe*/, u32 first, u32 end) {
      std::copy(spare_ + first, spare_ + end, entries_ + first);
    });
    places.erase(places.begin(), places.end() - static_cast<std::ptrdiff_t>(digits));
    return places;
  }

  // Returns the largest, which the caller goes on with, so that the recursion stays shallow.
  Range sort_all_but_largest(const Range& range, const std::vector<u32>& ends) {
    const auto bucket = [&](std::size_t digit) {
      const u32 first = digit == 0 ? range.first : ends[digit - 1];
      return Range{first, ends[digit] - first, range.level};
    };
    const auto digits = std::views::iota(std::size_t{0}, ends.size());
    const std::size_t largest =
        std::ranges::max(digits, {}, [&](std::size_t digit) { return bucket(digit).size; });
    const auto sort_bucket = [&](std::size_t digit) {
      if (digit != largest) sort(bucket(digit));
    };
    if (range.size < least_shared_rows) {
      std::ranges::for_each(digits, sort_bucket);
    } else {
      tbb::parallel_for(std::size_t{0}, ends.size(), sort_bucket);
    }
    return bucket(largest);
  }

  std::span<const SortWord> key_;
  u32 wanted_;
  Entry* entries_;
  Entry* spare_;
  const std::function<void()>& poll_;
};

}  // namespace

std::size_t bytes_to_sort(u32 rows) { return 2 * sizeof(Entry) * rows; }

void sort_on_host(std::span<const SortWord> key, u32 rows, std::span<u32> order, void* scratch,
                  const std::function<void()>& poll) {
  Sorter(key, rows, order.size(), scratch, poll).sort_into(order, rows);
}

}  // namespace pg_gpu::device
