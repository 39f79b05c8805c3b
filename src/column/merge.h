#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "column/selection.h"
#include "plan/fragment.h"

namespace pg_gpu::column {

// Some neighbouring rows of a batch.
struct Stretch {
  const Batch* batch = nullptr;
  std::uint64_t first = 0;
  std::uint64_t rows = 0;
};

// Rows that still lie in their blocks, which it keeps.
struct Selection {
  std::vector<std::shared_ptr<const Batch>> blocks;
  std::vector<Row> rows;  // Empty if it has all of one block, or nothing.

  static Selection all_of(Batch block) {
    return {{std::make_shared<const Batch>(std::move(block))}, {}};
  }
  std::uint64_t size() const {
    return rows.empty() && !blocks.empty() ? blocks[0]->rows : rows.size();
  }
  std::shared_ptr<const Batch> as_batch() const {
    return rows.empty() ? blocks.at(0) : std::make_shared<const Batch>(gather_rows(rows));
  }
};

// Hands out the rows of sorted runs in their common order, holding one block of each.
class Merge {
 public:
  // Below, at or above zero, like strcmp.
  using Collate = std::function<int(std::string_view, std::string_view)>;
  struct Key {
    std::uint32_t column = 0;
    bool descending = false;
    bool nulls_first = false;
    Collate collate = nullptr;  // For texts that do not go by their bytes.

    // Of one that is a column.
    static Key of(const plan::SortKey& key, Collate collate = nullptr) {
      return {key.value.index, key.descending, key.nulls_first, std::move(collate)};
    }
  };
  // A run's next block, which is not empty; nothing at its end.
  using NextBlock = std::function<std::optional<Batch>(std::size_t run)>;

  // Of rows that tie, those of the earlier run come first.
  Merge(std::size_t runs, std::vector<Key> keys, NextBlock next_block);

  // At least one row, unless all have come. Valid until the next call.
  Stretch next(std::uint64_t most_rows);
  // The block that has the next row; null at the end.
  const Batch* peek();
  // The next rows, until they have about so many bytes.
  Selection select(std::uint64_t bytes);

 private:
  struct Run {
    std::shared_ptr<const Batch> block;
    std::uint64_t row = 0;
    std::uint64_t rows = 0;                 // Of the block.
    std::uint64_t row_bytes = 0;            // On average, once its short coded texts are plain.
    std::vector<std::uint64_t> long_bytes;  // Of each row's other coded texts, if there are any.
    std::vector<std::uint64_t> prefixes{
        UINT64_MAX};  // Of the block's rows, made while it is in the caches.
  };
  // A run's first row. If two prefixes differ, they decide the order.
  struct Head {
    std::uint64_t prefix;
    std::size_t run;
  };

  static void note_sizes(Run& run, const Batch& block);
  std::size_t winner();
  void begin_block(std::size_t number);
  Head head_of(std::size_t run) const { return {runs_[run].prefixes[runs_[run].row], run}; }
  bool wins_tie(std::size_t left, std::size_t right) const;
  bool precedes(Head left, Head right) const {
    if (left.prefix == right.prefix) [[unlikely]]
      return wins_tie(left.run, right.run);
    return left.prefix < right.prefix;
  }
  Head play_beneath(std::size_t match);
  std::size_t advance(std::size_t number);

  std::size_t run_count_;
  // With empty ones up to a power of two, so that each row plays as many matches.
  std::vector<Run> runs_;
  std::vector<Key> keys_;
  NextBlock next_block_;
  // A tournament: match `m` is between the winners of `2m` and `2m + 1`, and the runs are numbered
  // on after the matches. The first place is not used.
  std::vector<Head> losers_;
  std::vector<std::shared_ptr<const Batch>> spent_;  // Since the last call.
  std::optional<std::size_t> winner_;                // Once it has begun.
};

}  // namespace pg_gpu::column
