#include "engine/operators/join_table.h"

#include <algorithm>
#include <bit>
#include <cassert>

#include "codegen/ir/integers.h"
#include "device/failure.h"
#include "engine/exec/materialize.h"

namespace pg_gpu::engine {
namespace {

using kernel::u32;
using kernel::u64;

// A bitmap of this size stays in the cache of each of a GPU's processors.
constexpr u64 cached_bits = u64{1} << 19;

// A dense table is quicker, unless only a hashed one's bitmap would be cached, or it is the larger.
bool prefers_dense(u64 size, u64 rows) {
  return size <= cached_bits || size <= rows * (rows * 16 <= cached_bits ? 32 : 256);
}

// Most probes of a whole table are by a foreign key, and find it. A large bitmap only delays them.
bool is_whole_large_table(const Flow& flow, u64 rows) {
  return rows * 16 > cached_bits && flow.source->visible_rows() == rows &&
         flow.source->chunks.front().segment;
}

// The fewer slots are in use, the sooner a warp's last lane finds its own.
u64 slots_for(u64 rows) {
  constexpr u64 cached_slots = cached_bits / 32;
  const u64 fewest = std::bit_ceil(std::max<u64>(rows, 2) * 2);
  return std::max(fewest, std::min(4 * fewest, cached_slots));
}

class TableBuilder {
 public:
  TableBuilder(Context& context, const Flow& flow, KeyedTable keyed,
               std::shared_ptr<const codegen::JoinKey> key, Probing probing)
      : context_(context),
        probing_(probing),
        keys_(keyed.words.at(0)),
        side_{std::move(keyed.table), {std::move(key)}, {}},
        table_(side_.table),
        count_(side_.rows.rows),
        rows_{keys_.data<u64>(), nullptr, nullptr, context.queue().status()} {
    const u64 size = table_.key->size();
    table_.rows = count_;
    table_.dense =
        prefers_dense(size, count_) && size * sizeof(u32) <= 2 * context.memory().spare_bytes();
    table_.has_bitmap = table_.dense || !is_whole_large_table(flow, count_);
    places_ = table_.dense ? size : slots_for(count_);
    if (!table_.dense && places_ > most_chunk_rows)
      throw device::out_of_memory("a join has too many keys");
  }

  std::optional<BuiltSide> build(bool all_can_match) && {
    const auto columns = static_cast<double>(std::ranges::count_if(
        side_.rows.columns, [](const ColumnPointer& column) { return column != nullptr; }));
    // Moving the rows to their places saves each probe a read, which counts if it misses the cache.
    const bool would_move =
        probing_.rows > 2 * columns * count_ &&
        (columns == 0 || (u64{count_} * 32 > cached_bits && places_ <= 8 * u64{count_}));
    if (!would_move) make_first_rows();
    if (!probing_.any_row_will_do)
      rows_.next_rows =
          hold<u32>(context_.memory().allocate(count_ * sizeof(u32)), table_.next_rows);
    table_.dense ? insert_dense() : insert_hashed();

    const bool unique = count_ <= 1 || !flag_is_raised();
    if (!unique && probing_.can_be_built_instead && has_long_chain()) return std::nullopt;
    table_.unique = unique || probing_.any_row_will_do;
    table_.has_every_key = table_.dense && unique && all_can_match && count_ == places_;
    table_.lies_by_place =
        would_move && (columns == 0 ? table_.unique : unique) && places_ <= most_chunk_rows;
    if (table_.lies_by_place) {
      if (!move_into_slots()) side_.rows = scatter(context_, side_.rows, rows_.places, places_);
    } else if (would_move) {
      make_first_rows();
      run(kernel::NoteFirstRows{rows_});
    }
    if (!table_.unique) run(kernel::LinkRepeated{rows_});
    assert(table_.unique || (!table_.lies_by_place && table_.next_rows != 0));
    assert(table_.dense || std::has_single_bit(places_));
    return std::move(side_);
  }

 private:
  template <typename T>
  T* hold(device::Buffer buffer, std::uint64_t& address) {
    address = buffer.address();
    return side_.arrays.emplace_back(std::move(buffer)).data<T>();
  }

  u32* make_bitmap(u64 bits) {
    return hold<u32>(context_.memory().allocate_cleared((bits / 32 + 1) * sizeof(u32)),
                     table_.bitmap);
  }
  void make_first_rows() {
    rows_.first_rows =
        hold<u32>(context_.memory().allocate(places_ * sizeof(u32)), table_.first_rows);
  }

  void run(const device::RowStep& step) { context_.queue().for_each_row(step, count_); }
  bool flag_is_raised() { return context_.queue().take_status().produced != 0; }

  void insert_dense() { run(kernel::InsertDense{rows_, make_bitmap(places_)}); }

  void insert_hashed() {
    const u64 bits = std::max<u64>(places_ * 8, cached_bits / 2);
    table_.pair_shift = std::countl_zero(places_ / 2 - 1);
    table_.bitmap_shift = std::countl_zero(bits / 32 - 1);
    slots_ = context_.memory().allocate_cleared(places_ * sizeof(u64));
    run(kernel::InsertHashed{rows_, table_.has_bitmap ? make_bitmap(bits) : nullptr,
                             table_.bitmap_shift, hold<u64>(slots_, table_.slots),
                             table_.pair_shift});
  }

  // If the rows fit the bytes that the keys leave free. The widest go on top, so that all are
  // aligned.
  bool move_into_slots() {
    if (table_.dense) return false;
    Table moved{static_cast<u32>(places_), side_.rows.columns};
    std::vector<ColumnPointer*> columns;
    for (ColumnPointer& each : moved.columns) {
      if (each && each->layout.representations.width != 0) return false;
      if (each && each->layout.values.width != 0) columns.push_back(&each);
    }
    std::ranges::sort(columns, std::greater(),
                      [](ColumnPointer* each) { return (*each)->layout.values.width; });
    kernel::GatherRows step{{}, 0, nullptr, 0, rows_.places, moved.rows};
    int key_bytes = sizeof(u64);
    for (ColumnPointer* each : columns) {
      StoredColumn column = **each;
      const std::uint8_t width = column.layout.values.width;
      key_bytes -= width;
      if (8 * key_bytes < static_cast<int>(std::bit_width(table_.key->size()))) return false;
      column.values = slots_.slice(key_bytes, slots_.size() - key_bytes);
      column.stride = sizeof(u64) / width;
      step.arrays[step.array_count++] = {(*each)->values.data(), column.values.data(), width,
                                         column.stride};
      *each = std::make_shared<const StoredColumn>(std::move(column));
    }
    if (columns.empty()) return false;
    run(step);
    table_.key_mask = (u64{1} << 8 * key_bytes) - 1;
    side_.rows = std::move(moved);
    return true;
  }

  // One thread walks a chain, in which time the whole device could build a table of many rows.
  bool has_long_chain() {
    constexpr u32 most_samples = 2048;
    constexpr u32 chance_meetings = 4;
    // The sides were chosen by estimates. If this one's was far too low, the few probing rows would
    // leave most threads idle. They must be cheap to build even if their estimate is as bad.
    constexpr double gross_factor = 8;
    constexpr u32 few_rows = 256;
    constexpr double cheap_rows = 1 << 17;
    if (count_ > few_rows && count_ > gross_factor * probing_.rows &&
        probing_.rows < context_.parallelism() && probing_.most_rows <= cheap_rows) {
      return true;
    }
    const u32 short_chain = probing_.most_rows <= cheap_rows ? 64 : 4096;
    if (count_ <= short_chain) return false;
    const u32 samples = std::min(std::clamp(context_.parallelism(), 64U, most_samples), count_);
    const u32 stride = count_ / samples;
    const double too_long = std::max<double>(probing_.rows / context_.parallelism(), short_chain);
    const double often = chance_meetings + too_long / stride;
    if (often > samples) return false;
    using Tally = kernel::FindCommonKey::Tally;
    const u32 slots = std::bit_ceil(2 * samples);
    const device::Buffer tallies = context_.memory().allocate_cleared(slots * sizeof(Tally));
    context_.queue().for_each_row(
        kernel::FindCommonKey{rows_.places, tallies.data<Tally>(), slots - 1, stride,
                              static_cast<u32>(often), rows_.status},
        samples);
    return flag_is_raised();
  }

  Context& context_;
  Probing probing_;
  device::Buffer keys_;
  device::Buffer slots_;
  BuiltSide side_;
  codegen::JoinTable& table_;
  u32 count_;
  kernel::JoinRows rows_;
  u64 places_ = 0;
};

}  // namespace

std::optional<BuiltSide> build_side(Context& context, const Flow& flow,
                                    const std::vector<plan::Expression>& keys,
                                    std::shared_ptr<const codegen::JoinKey> key, Probing probing) {
  bool all_can_match = true;
  KeyedTable keyed = materialize_with_key(context, flow, [&](codegen::Scope& scope) {
    const auto [written, can_match] = key->write(scope, keys);
    all_can_match = can_match == codegen::always;
    return std::vector{select(scope.block, can_match, written,
                              codegen::literal(static_cast<kernel::i64>(kernel::no_key)))};
  });
  return TableBuilder(context, flow, std::move(keyed), std::move(key), probing)
      .build(all_can_match);
}

}  // namespace pg_gpu::engine
