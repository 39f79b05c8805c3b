#include "column/merge.h"

#include <endian.h>

#include <algorithm>
#include <array>
#include <bit>
#include <compare>
#include <utility>

namespace pg_gpu::column {
namespace {

using plan::Kind;
using std::strong_ordering;

// Of a value that is no text. Floats have two zeros, which are equal.
Int128 ordinal(Int128 stored, Kind kind) {
  return plan::is_float(kind) && stored == -1 ? 0 : stored;
}

// Divides rather than multiplies, which could overflow.
strong_ordering compare_numerics(plan::Decimal left, plan::Decimal right) {
  if (left.scale == right.scale || !plan::is_finite(left.digits) ||
      !plan::is_finite(right.digits)) {
    return left.digits <=> right.digits;
  }
  if (left.scale > right.scale) return 0 <=> compare_numerics(right, left);
  const Int128 factor =
      plan::power_of_ten(std::min(right.scale - left.scale, plan::max_numeric_digits + 1));
  return std::pair(left.digits, Int128{0}) <=>
         std::pair(right.digits / factor, right.digits % factor);
}

strong_ordering compare(const Merge::Key& key, Row left, Row right) {
  const Column& ours = left.batch->columns[key.column];
  const Column& theirs = right.batch->columns[key.column];
  const auto our_value = ours.values[left.number];
  const auto their_value = theirs.values[right.number];
  if (!our_value || !their_value) {
    const strong_ordering order = our_value.has_value() <=> their_value.has_value();
    return key.nulls_first ? order : 0 <=> order;
  }
  const strong_ordering order = [&] {
    const Kind kind = ours.type.kind;
    if (kind == Kind::numeric) {
      return compare_numerics({*our_value, ours.scale}, {*their_value, theirs.scale});
    }
    if (kind != Kind::text) return ordinal(*our_value, kind) <=> ordinal(*their_value, kind);
    const std::string_view our_text = ours.text(left.number).value();
    const std::string_view their_text = theirs.text(right.number).value();
    return (key.collate ? key.collate(our_text, their_text) : our_text.compare(their_text)) <=> 0;
  }();
  return key.descending ? 0 <=> order : order;
}

std::uint64_t leading_bytes(std::string_view text) {
  std::array<char, sizeof(std::uint64_t)> bytes{};
  // A copy of a known size takes one instruction.
  text.size() < bytes.size() ? text.copy(bytes.data(), text.size())
                             : text.copy(bytes.data(), bytes.size());
  return be64toh(std::bit_cast<std::uint64_t>(bytes));
}

std::uint64_t prefix_of(const Merge::Key& key, const Column& column, std::uint64_t row) {
  const auto value = column.values[row];
  if (!value) return key.nulls_first ? 0 : UINT64_MAX;
  const Kind kind = column.type.kind;
  if (kind == Kind::numeric || key.collate) return 1;
  const std::uint64_t prefix =
      kind == Kind::text
          ? leading_bytes(column.text(row).value())
          : std::clamp<Int128>(ordinal(*value, kind), INT64_MIN, INT64_MAX) - INT64_MIN;
  return key.descending ? ~prefix : prefix;
}

// The blocks of all runs together do not fit a core's cache, and the row waits for about as many
// others as there are runs. GCC would drop a call of this, as having no effect.
[[gnu::always_inline]] inline void prefetch_row(const Batch& block, std::uint64_t row) {
  constexpr std::size_t line = 64;
  for (const Column& column : block.columns) {
    __builtin_prefetch(column.values.codes.data() + (row + 1) * column.values.width);
    if (column.type.kind != Kind::text || column.coded) continue;
    const auto offset = static_cast<std::size_t>(column.values[row].value_or(0));
    for (std::size_t ahead = 0; ahead < 3 * line; ahead += line) {
      __builtin_prefetch(column.texts.bytes.data() + offset + ahead);
    }
  }
}

}  // namespace

Merge::Merge(std::size_t runs, std::vector<Key> keys, NextBlock next_block)
    : run_count_(runs),
      runs_(std::bit_ceil(runs)),
      keys_(std::move(keys)),
      next_block_(std::move(next_block)),
      losers_(runs_.size()) {}

void Merge::note_sizes(Run& run, const Batch& block) {
  constexpr std::size_t short_bytes = 64;
  run.row_bytes = memory_of(block) / block.rows + 1;
  run.long_bytes.clear();
  for (const Column& column : block.columns) {
    std::size_t longest = 0;
    for (const std::uint64_t offset : column.dictionary)
      longest = std::max(longest, column.texts.at(offset).size());
    if (longest <= short_bytes) {
      run.row_bytes += longest;
      continue;
    }
    run.long_bytes.resize(block.rows);
    for (std::uint64_t row = 0; row < block.rows; ++row)
      run.long_bytes[row] += column.text(row).value_or("").size();
  }
}

void Merge::begin_block(std::size_t number) {
  Run& run = runs_[number];
  if (run.block) spent_.push_back(std::move(run.block));
  run.row = 0;
  run.prefixes[0] = UINT64_MAX;
  std::optional<Batch> block = next_block_(number);
  if (!block) return;
  run.block = std::make_shared<const Batch>(*std::move(block));
  run.rows = run.block->rows;
  note_sizes(run, *run.block);
  run.prefixes.resize(run.rows);
  if (keys_.empty()) return void(std::ranges::fill(run.prefixes, 0));
  const Key& key = keys_[0];
  const Column& leading = run.block->columns.at(key.column);
  for (std::uint64_t row = 0; row < run.rows; ++row)
    run.prefixes[row] = prefix_of(key, leading, row);
}

[[gnu::noinline]] bool Merge::wins_tie(std::size_t left, std::size_t right) const {
  const Run& ours = runs_[left];
  const Run& theirs = runs_[right];
  if (!ours.block || !theirs.block) return ours.block != nullptr;
  for (const Key& key : keys_) {
    const strong_ordering order =
        compare(key, {&*ours.block, ours.row}, {&*theirs.block, theirs.row});
    if (std::is_neq(order)) return std::is_lt(order);
  }
  return left < right;
}

Merge::Head Merge::play_beneath(std::size_t match) {
  if (match >= runs_.size()) return head_of(match - runs_.size());
  Head winner = play_beneath(2 * match);
  losers_[match] = play_beneath(2 * match + 1);
  if (precedes(losers_[match], winner)) std::swap(losers_[match], winner);
  return winner;
}

std::size_t Merge::winner() {
  if (winner_) return *winner_;
  for (std::size_t run = 0; run < run_count_; ++run) begin_block(run);
  return play_beneath(1).run;
}

// Passes the winner's row, and returns the next winner.
inline std::size_t Merge::advance(std::size_t number) {
  Run& run = runs_[number];
  if (++run.row == run.rows) [[unlikely]]
    begin_block(number);
  auto [prefix, winner] = head_of(number);
  for (std::size_t match = (number + losers_.size()) / 2; match != 0; match /= 2) {
    // Swapped under a mask: a branch would be guessed wrong every other time.
    const auto [other_prefix, other] = losers_[match];
    const std::uint64_t upset =
        -static_cast<std::uint64_t>(precedes({other_prefix, other}, {prefix, winner}));
    const std::uint64_t prefix_change = (other_prefix ^ prefix) & upset;
    const std::size_t change = (other ^ winner) & upset;
    losers_[match] = {other_prefix ^ prefix_change, other ^ change};
    prefix ^= prefix_change;
    winner ^= change;
  }
  return winner;
}

Stretch Merge::next(std::uint64_t most_rows) {
  spent_.clear();
  winner_ = winner();
  Run& run = runs_[*winner_];
  if (!run.block) return {};
  const Stretch stretch{
      run.block.get(), run.row,
      keys_.empty() || run_count_ == 1 ? std::min(most_rows, run.rows - run.row) : 1};
  run.row += stretch.rows - 1;
  winner_ = advance(*winner_);
  if (run.block) prefetch_row(*run.block, run.row);
  return stretch;
}

const Batch* Merge::peek() {
  winner_ = winner();
  return runs_[*winner_].block.get();
}

Selection Merge::select(std::uint64_t bytes) {
  std::vector<Row> rows;
  std::size_t number = winner();
  rows.reserve(bytes / (runs_[number].row_bytes + sizeof(Row)) + 1);
  for (std::uint64_t taken = 0; taken < bytes && runs_[number].block; number = advance(number)) {
    const Run& run = runs_[number];
    rows.emplace_back() = {run.block.get(), run.row};
    taken += run.row_bytes + sizeof(Row) + (run.long_bytes.empty() ? 0 : run.long_bytes[run.row]);
  }
  winner_ = number;
  Selection selection{std::exchange(spent_, {}), std::move(rows)};
  if (selection.rows.empty()) return {};
  for (const Run& run : runs_) {
    if (run.block) selection.blocks.push_back(run.block);
  }
  return selection;
}

}  // namespace pg_gpu::column
