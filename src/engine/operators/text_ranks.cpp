#include "engine/operators/text_ranks.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <unordered_map>

#include "engine/exec/download.h"
#include "engine/exec/materialize.h"
#include "engine/exec/text_order.h"

namespace pg_gpu::engine {
namespace {

using device::Buffer;
using kernel::u32;
using kernel::u64;
using kernel::WeightWords;

// Texts that are alike for longer than this are undecided.
constexpr u32 most_characters = 128;

class Ranker {
 public:
  Ranker(Context& context, const ColumnPointer& texts, u32 rows, plan::Collation collation)
      : context_(context),
        texts_{rows, {texts}},
        codes_(texts->values.data<u64>()),
        collation_(collation),
        starts_(allocate<u32>(rows)) {}

  // False if too many are undecided.
  bool sort_by_weights() {
    const u32 rows = texts_.rows;
    const u32 characters = std::min(texts_.columns[0]->layout.longest_text, most_characters);
    const u32 words = 2 + characters / WeightWords::weights_of_a_word;
    const Buffer weights = allocate<u64>(u64{words} * rows);
    const WeightWords key{weights.data<u64>(), words, rows};
    run(kernel::WeighTexts{codes_, {context_.weights(collation_)}, key});
    std::vector<device::SortWord> sort_words;
    sort_words.reserve(words);
    for (u32 i = 0; i < words; ++i)
      sort_words.push_back({key.all + u64{i} * rows, i == 0 ? 2 : 64});
    order_ = context_.queue().sort(sort_words, rows, rows);

    const Buffer is_mixed = context_.memory().allocate_cleared(rows);
    const Buffer sure_rows = context_.memory().allocate_cleared(sizeof(u64));
    const u32 room = rows / texts_for_an_undecided;
    const Buffer listed = allocate<u32>(room);
    run(kernel::FindRuns{codes_, key, order_.data<u32>(), starts_.data<u32>(),
                         is_mixed.data<kernel::u8>(), sure_rows.data<u64>()});
    run(kernel::ListUndecided{starts_.data<u32>(), is_mixed.data<kernel::u8>(), listed.data<u32>(),
                              room, context_.queue().status()});
    context_.queue().download(&sure_rows_, sure_rows.data(), sizeof sure_rows_);
    const u64 count = context_.queue().take_status().produced;
    if (count > room) return false;
    undecided_ = fetch(listed, count);
    std::ranges::sort(undecided_);
    tied_ = std::ranges::lower_bound(undecided_, sure_rows_) - undecided_.begin();
    return true;
  }

  ColumnPointer rank() {
    const Buffer rows = rows_at(undecided_);
    const column::Column texts = texts_of(rows, undecided_.size());
    constexpr u64 bytes_beside_a_text = 128;
    context_.memory().check_host_bytes(3 * texts.texts.bytes.size() +
                                       undecided_.size() * bytes_beside_a_text);
    std::unordered_map<std::string_view, u32> numbers;
    std::vector<u32> number_of_place;
    std::vector<std::string> distinct;
    std::vector<u64> gaps;  // Before which place each lies.
    for (u32 i = 0, stretch = 0; i < undecided_.size(); ++i) {
      if (i == 0 || undecided_[i] != undecided_[i - 1] + 1) stretch = undecided_[i];
      const auto [found, is_new] = numbers.emplace(texts.text(i).value(), distinct.size());
      number_of_place.push_back(found->second);
      if (!is_new) continue;
      distinct.emplace_back(found->first);
      if (i < tied_) gaps.push_back(stretch);
    }
    const u64 gap = distinct.size();
    const std::vector<u32> own_ranks =
        gap <= 1 ? std::vector<u32>(gap) : context_.backend().rank({collation_, distinct});
    std::vector<u32> doubtful(gap - gaps.size());
    std::iota(doubtful.begin(), doubtful.end(), gaps.size());
    std::ranges::sort(doubtful, {}, [&](u32 number) { return own_ranks.at(number); });
    gaps.resize(gap);
    find_gaps(distinct, doubtful, gaps);

    StoredColumn ranks;
    ranks.layout.type = {plan::Kind::int64};
    ranks.layout.values = {{0, (Int128{texts_.rows} + 1) * (gap + 1),
                            texts_.columns[0]->layout.values.range.has_nulls},
                           sizeof(u64)};
    ranks.values = allocate<u64>(whole_tiles(texts_.rows));
    run(kernel::RankByRuns{codes_, order_.data<u32>(), starts_.data<u32>(), gap,
                           ranks.values.data<u64>()});
    std::vector<kernel::StoreWords::Entry> entries;
    entries.reserve(undecided_.size());
    for (const u32 row : fetch(rows, undecided_.size())) {
      const u32 number = number_of_place[entries.size()];
      entries.push_back({row, 1 + gaps[number] * (gap + 1) + own_ranks.at(number)});
    }
    const Buffer placed = upload(entries);
    context_.queue().for_each_row(
        kernel::StoreWords{placed.data<kernel::StoreWords::Entry>(), ranks.values.data<u64>()},
        entries.size());
    return std::make_shared<const StoredColumn>(std::move(ranks));
  }

 private:
  template <typename T>
  Buffer allocate(u64 count) {
    return context_.memory().allocate(count * sizeof(T));
  }

  template <typename T>
  Buffer upload(const std::vector<T>& values) {
    Buffer buffer = allocate<T>(values.size());
    context_.queue().upload(buffer.data(), values.data(), buffer.size());
    return buffer;
  }

  std::vector<u32> fetch(const Buffer& buffer, std::size_t count) {
    std::vector<u32> values(count);
    context_.queue().download(values.data(), buffer.data(), count * sizeof(u32));
    context_.queue().wait();
    return values;
  }

  void run(const device::RowStep& step) { context_.queue().for_each_row(step, texts_.rows); }

  Buffer rows_at(const std::vector<u32>& places) {
    const auto count = static_cast<u32>(places.size());
    const Buffer placed = upload(places);
    Buffer rows = allocate<u32>(count);
    context_.queue().for_each_row(
        kernel::GatherRows{
            {{order_.data(), rows.data(), sizeof(u32)}}, 1, placed.data<u32>(), 0, nullptr, count},
        count);
    return rows;
  }

  column::Column texts_of(const Buffer& rows, u32 count) {
    return std::move(
        download(context_, gather(context_, texts_, rows.data<u32>(), 0, count)).columns[0]);
  }

  // Of the sure text that so many others come before which are not tied.
  u32 place_of_decided(u32 number) const {
    const auto tied = std::views::iota(u32{0}, tied_);
    const auto is_earlier = [&](u32 i) { return undecided_[i] - i <= number; };
    return number + (std::ranges::partition_point(tied, is_earlier) - tied.begin());
  }

  // Of those of the texts that `doubtful` lists, in their order.
  void find_gaps(const std::vector<std::string>& texts, const std::vector<u32>& doubtful,
                 std::vector<u64>& gaps) {
    const auto come_before = [&](const std::vector<Probe>& probes) {
      std::vector<u32> middles(probes.size());
      std::ranges::transform(probes, middles.begin(), &Probe::item);
      std::ranges::sort(middles);
      middles.erase(std::ranges::unique(middles).begin(), middles.end());
      std::vector<u32> places(middles.size());
      std::ranges::transform(middles, places.begin(),
                             [&](u32 each) { return place_of_decided(each); });
      const column::Column decided = texts_of(rows_at(places), places.size());
      const auto pair_at = [&](std::size_t i) {
        const std::size_t row = std::ranges::lower_bound(middles, probes[i].item) - middles.begin();
        return std::array{decided.text(row).value(),
                          std::string_view(texts[doubtful[probes[i].thing]])};
      };
      return are_in_order(probes.size(), pair_at, collation_, context_.backend());
    };
    const std::vector<u32> before =
        search_together(sure_rows_ - tied_, doubtful.size(), come_before);
    for (std::size_t i = 0; i < before.size(); ++i)
      gaps[doubtful[i]] = before[i] == 0 ? 0 : place_of_decided(before[i] - 1) + 1;
  }

  Context& context_;
  Table texts_;
  const u64* codes_;
  plan::Collation collation_;
  Buffer starts_;
  Buffer order_;
  u64 sure_rows_ = 0;           // They have the first places.
  std::vector<u32> undecided_;  // Their places, in order.
  u32 tied_ = 0;                // How many of those are sure ones.
};

}  // namespace

ColumnPointer rank_texts(Context& context, const ColumnPointer& texts, std::uint32_t rows,
                         plan::Collation collation) {
  const codegen::PartLayout& codes = texts->layout.values;
  if (codes.range.min != 0 || codes.width != sizeof(u64)) return nullptr;
  Ranker ranker(context, texts, rows, collation);
  return ranker.sort_by_weights() ? ranker.rank() : nullptr;
}

}  // namespace pg_gpu::engine
