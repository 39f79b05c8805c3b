#include "engine/join_table.h"

#include <algorithm>
#include <bit>

#include "codegen/integers.h"
#include "engine/materialize.h"

namespace pg_gpu::engine {
namespace {

using kernel::u32;
using kernel::u64;

// A bitmap of this size stays in the cache of each of a GPU's processors.
constexpr u64 nearby_bits = u64{1} << 19;

// A dense table is quicker, unless only a hashed one's bitmap would be nearby, or it is the larger.
bool prefers_dense(u64 size, u64 rows) {
  return size <= nearby_bits || size <= rows * (rows * 16 <= nearby_bits ? 32 : 256);
}

// Most probes of a whole table are by a foreign key, and find it. A large bitmap only delays them.
bool is_whole_large_table(const Flow& flow, u64 rows) {
  return rows * 16 > nearby_bits && flow.source->visible_rows() == rows &&
         flow.source->chunks.front().segment;
}

class TableBuilder {
 public:
  TableBuilder(Context& context, const u64* keys, BuiltSide& side)
      : context_(context),
        keys_(keys),
        rows_(side.rows.rows),
        table_(side.table),
        arrays_(side.arrays) {}

  void build_dense(u64 size, bool any_row_will_do) {
    u32* bitmap = make_bitmap(size);
    u32* first_rows = hold<u32>(context_.allocate(size * sizeof(u32)), table_.slots);
    const kernel::InsertDense insert{keys_, bitmap, first_rows,
                                     any_row_will_do ? nullptr : make_links(),
                                     context_.queue().status()};
    insert_all(insert);
    if (!table_.unique && !any_row_will_do) {
      context_.queue().for_each_row(kernel::LinkRepeated{insert}, rows_);
    }
  }

  void build_hashed() {
    const u64 slots = std::bit_ceil(std::max<u64>(rows_, 1) * 2);
    const u64 bits = std::max<u64>(slots * 8, nearby_bits / 2);
    table_.slot_shift = std::countl_zero(slots - 1);
    table_.bitmap_shift = std::countl_zero(bits / 32 - 1);
    insert_all(kernel::InsertHashed{
        keys_, table_.has_bitmap ? make_bitmap(bits) : nullptr, table_.bitmap_shift,
        hold<kernel::JoinSlot>(context_.allocate_cleared(slots * sizeof(kernel::JoinSlot)),
                               table_.slots),
        table_.slot_shift, make_links(), context_.queue().status()});
  }

 private:
  template <typename T>
  T* hold(device::Buffer buffer, std::uint64_t& address) {
    address = buffer.address();
    return arrays_.emplace_back(std::move(buffer)).data<T>();
  }

  u32* make_bitmap(u64 bits) {
    return hold<u32>(context_.allocate_cleared((bits / 32 + 1) * sizeof(u32)), table_.bitmap);
  }
  u32* make_links() {
    return hold<u32>(context_.allocate(u64{rows_} * sizeof(u32)), table_.next_rows);
  }

  void insert_all(const device::RowStep& step) {
    context_.queue().for_each_row(step, rows_);
    table_.unique = rows_ <= 1 || context_.queue().take_status().produced == 0;
  }

  Context& context_;
  const u64* keys_;
  u32 rows_;
  codegen::JoinTable& table_;
  std::vector<device::Buffer>& arrays_;
};

}  // namespace

BuiltSide build_side(Context& context, const Flow& flow, const std::vector<plan::Expression>& keys,
                     std::shared_ptr<const codegen::JoinKey> key, bool any_row_will_do,
                     double probes) {
  bool all_can_match = true;
  KeyedTable keyed = materialize_with_key(context, flow, [&](codegen::Scope& scope) {
    const auto [written, can_match] = key->write(scope, keys);
    all_can_match = can_match == codegen::always;
    return std::vector{select(scope.block, can_match, written,
                              codegen::literal(static_cast<kernel::i64>(kernel::no_key)))};
  });

  const u64 size = key->size();
  BuiltSide side{std::move(keyed.table), {std::move(key)}, {}};
  codegen::JoinTable& table = side.table;
  table.rows = side.rows.rows;
  table.dense = prefers_dense(size, table.rows) && size * sizeof(u32) <= 2 * context.spare_bytes();
  TableBuilder builder(context, keyed.words.at(0).data<u64>(), side);
  if (table.dense) {
    builder.build_dense(size, any_row_will_do);
  } else {
    table.has_bitmap = !is_whole_large_table(flow, table.rows);
    builder.build_hashed();
  }
  if (context.is_guessing()) table.unique = flow.row_bound <= static_cast<double>(size);
  table.has_every_key = table.dense && table.unique && all_can_match && table.rows == size;
  // This saves each probe one of its two reads, where those are not from the nearest cache.
  table.lies_by_key = table.dense && table.unique && table.rows * 32 > nearby_bits &&
                      size <= std::min(8 * table.rows, most_chunk_rows) &&
                      probes > 4.0 * static_cast<double>(table.rows);
  if (table.lies_by_key) side.rows = scatter(context, side.rows, keyed.words[0].data<u64>(), size);
  table.unique = table.unique || any_row_will_do;
  return side;
}

}  // namespace pg_gpu::engine
