#include "engine/operators/text_ranks.h"

#include <algorithm>

#include "codegen/expressions/lower.h"
#include "codegen/expressions/texts.h"
#include "codegen/pipeline/kernel_writer.h"
#include "codegen/pipeline/sort_key.h"
#include "device/failure.h"
#include "engine/exec/materialize.h"
#include "engine/exec/text_sorting.h"

namespace pg_gpu::engine {
namespace {

using device::Buffer;
using kernel::u32;
using kernel::u64;
using plan::Expression;

constexpr plan::Type rank_type{plan::Kind::int64};

// Fewer are sorted about as soon as an order would be found for them.
constexpr u32 least_rows_for_an_order = 1024;
constexpr u32 sampled_rows = 256;
// Extending an order takes time for all its texts, which a few rows would not repay.
constexpr u32 most_texts_for_a_row = 64;
constexpr std::size_t most_pools = 32;

class Ranker {
 public:
  Ranker(Context& context, const StoredColumn& texts, u32 rows, plan::Collation collation)
      : context_(context),
        queue_(context.queue()),
        codes_(texts.values.data<u64>()),
        rows_(rows),
        longest_text_(texts.layout.longest_text),
        collation_(collation),
        // The operator of another type may be a user's, which may change.
        orders_(rows >= least_rows_for_an_order && collation.less_than == 0 ? context.text_orders
                                                                            : nullptr),
        ranks_(context.memory().allocate_cleared(whole_tiles(rows) * sizeof(u32))) {}

  // Returns one that has all the texts, once each row has its rank there.
  OrderPointer rank() {
    OrderPointer old = likeliest_order();
    u32 unranked = old ? find_ranks(*old) : rows_;
    if (old && unranked == 0) {
      orders_->touch(old);
      return old;
    }
    if (old && old->sorted.size / most_texts_for_a_row > rows_) {
      old = nullptr;
      unranked = rows_;
      queue_.clear(ranks_.data(), ranks_.size());
    }
    OrderPointer order = extended(old, list_unranked(unranked));
    find_ranks(*order);
    return order;
  }

  const Buffer& ranks() const { return ranks_; }

 private:
  // The one with the most of a sample, if that is a fair share.
  OrderPointer likeliest_order() {
    if (orders_ == nullptr) return nullptr;
    std::vector<OrderPointer> candidates = orders_->candidates(collation_);
    if (candidates.empty()) return nullptr;
    std::ranges::sort(candidates, {}, [](const OrderPointer& each) { return each->sorted.size; });
    struct Counts {
      u64 lacking;
      u64 found;
    };
    std::vector<Counts> counts(candidates.size());
    const Buffer counted = context_.memory().allocate_cleared(counts.size() * sizeof(Counts));
    for (std::size_t i = 0; i < counts.size(); ++i) {
      queue_.for_each_row(kernel::CountIndexed{codes_, rows_ / sampled_rows, candidates[i]->index(),
                                               counted.data<u64>() + 2 * i},
                          sampled_rows);
    }
    queue_.download(counts.data(), counted.data(), counted.size());
    queue_.wait();
    const auto best = std::ranges::max_element(counts, {}, &Counts::found);
    return best->found * 8 >= best->lacking ? candidates[best - counts.begin()] : nullptr;
  }

  // Returns how many rows have a text that the order lacks.
  u32 find_ranks(const TextOrder& order) {
    queue_.for_each_row(
        kernel::FindRanks{codes_, order.index(), ranks_.data<u32>(), queue_.status()}, rows_);
    return queue_.take_status().produced;
  }

  TextList list_unranked(u32 most) {
    const u32 slots = TextOrder::slots_for(most);
    const Buffer seen = context_.memory().allocate_cleared(slots * sizeof(u64));
    const Buffer listed = context_.memory().allocate((u64{most} + 1) * sizeof(u64));
    queue_.for_each_row(kernel::ListUnranked{codes_,
                                             {seen.data<u64>(), nullptr, slots},
                                             ranks_.data<u32>(),
                                             listed.data<u64>(),
                                             queue_.status()},
                        rows_);
    return {listed, static_cast<u32>(queue_.take_status().produced)};
  }

  OrderPointer extended(const OrderPointer& old, const TextList& added) {
    TextOrder order = old ? *old : TextOrder();
    const u64 size = u64{order.sorted.size} + added.size;
    if (size > most_chunk_rows) throw device::out_of_memory("there are too many texts");
    const bool is_kept =
        orders_ != nullptr && added.size != 0 && copy_into_pool(added, size, order, old);
    order.sorted = merge_texts(context_, order.sorted,
                               sort_texts(context_, added, longest_text_, collation_), collation_);
    if (is_kept) {
      const Buffer codes = orders_->allocate(size * sizeof(u64));
      queue_.copy(codes, order.sorted.codes.slice(0, codes.size()));
      order.sorted.codes = codes;
      if (order.pools.size() > most_pools) join_pools(order, old);
    }
    const u64 table_bytes = TextOrder::table_bytes(size);
    order.table =
        is_kept ? orders_->allocate(table_bytes) : context_.memory().allocate(table_bytes);
    queue_.clear(order.table.data(), table_bytes);
    queue_.for_each_row(kernel::IndexTexts{order.sorted.data(), order.index()}, size);
    auto finished = std::make_shared<const TextOrder>(std::move(order));
    if (is_kept) {
      queue_.wait();
      orders_->keep(collation_, finished, old);
    }
    return finished;
  }

  // Gives the order a further pool, and points the texts there; unless the cache has no room for
  // that and for the arrays of `size` texts.
  bool copy_into_pool(const TextList& texts, u64 size, TextOrder& order, const OrderPointer& old) {
    const Buffer sizes = context_.memory().allocate(texts.size * sizeof(u32));
    queue_.for_each_row(kernel::MeasureTexts{texts.data(), sizes.data<u32>()}, texts.size);
    const ReservedRoom room = reserve_room(context_, sizes, texts.size);
    if (!orders_->make_room(room.bytes + size * sizeof(u64) + TextOrder::table_bytes(size), old))
      return false;
    const Buffer& pool = order.pools.emplace_back(orders_->allocate(room.bytes));
    queue_.for_each_row(kernel::CopyTexts{texts.data(), room.offsets.data<kernel::i64>(),
                                          pool.data<kernel::u8>(), texts.data()},
                        texts.size);
    return true;
  }

  void join_pools(TextOrder& order, const OrderPointer& old) {
    if (copy_into_pool(order.sorted, order.sorted.size, order, old))
      order.pools = {order.pools.back()};
  }

  Context& context_;
  device::Queue& queue_;
  const u64* codes_;
  u32 rows_;
  u32 longest_text_;
  plan::Collation collation_;
  TextOrders::Use* orders_;  // Null if none is to be used or kept.
  Buffer ranks_;
};

// Replaces the text by its rank, and returns the texts by their ranks.
ColumnPointer replace_by_rank(Context& context, Flow& flow, Expression& text,
                              plan::Collation collation) {
  const auto address = [bound = flow.bind(text)](codegen::Scope& scope) {
    codegen::Value value = lower(scope, bound);
    value.term = text_address(scope.block, value);
    value.dictionary = nullptr;
    return value;
  };
  flow.add_column(text.type, {address});
  Table table = store(context, flow);
  const ColumnPointer texts = table.columns.back();
  Ranker ranker(context, *texts, table.rows, collation);
  const OrderPointer order = ranker.rank();

  StoredColumn ranks;
  ranks.layout.type = rank_type;
  ranks.layout.values = {
      {0, std::max(order->sorted.size, 1U) - 1, texts->layout.values.range.has_nulls}, sizeof(u32)};
  ranks.values = ranker.ranks();
  table.columns.back() = std::make_shared<const StoredColumn>(std::move(ranks));
  flow = Flow::over(std::move(table), flow);
  const plan::Type type =
      std::exchange(text, plan::column(flow.columns.size() - 1, rank_type)).type;
  return std::make_shared<const StoredColumn>(
      column_of(order->sorted, type, texts->layout.longest_text));
}

}  // namespace

bool must_be_ranked(Context& context, const Flow& flow, const plan::SortKey& key) {
  if (key.value.type.kind != plan::Kind::text) return false;
  const auto layout = codegen::describe(flow.pipeline, context, flow.bind(key.value));
  return !codegen::has_sort_words(layout, key.collation);
}

bool must_be_ranked(Context& context, const Flow& flow, const plan::AggregateCall& call) {
  if (call.collation == plan::bytewise || !call.argument) return false;
  // Comparing texts under a collation is leakproof, but another type's operator may not be.
  const bool is_confined = context.request().fragment.hides_rows && call.argument->type.is_opaque();
  return is_confined ||
         codegen::describe(flow.pipeline, context, flow.bind(*call.argument)).is_plain_text();
}

void rank_texts(Context& context, Flow& flow, std::vector<plan::SortKey>& keys) {
  for (plan::SortKey& key : keys) {
    if (must_be_ranked(context, flow, key))
      replace_by_rank(context, flow, key.value, std::exchange(key.collation, plan::bytewise));
  }
}

ColumnPointer rank_texts(Context& context, Flow& flow, plan::AggregateCall& call) {
  if (!must_be_ranked(context, flow, call)) return nullptr;
  Expression& text = call.argument.value();
  if (call.filter) text = plan::only_if(*call.filter, text);
  call.type = rank_type;
  return replace_by_rank(context, flow, text, std::exchange(call.collation, plan::bytewise));
}

}  // namespace pg_gpu::engine
