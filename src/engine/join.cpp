#include <algorithm>
#include <bit>

#include "engine/materialize.h"
#include "engine/operators.h"

namespace pg_gpu::engine {
namespace {

using device::Buffer;
using kernel::u32;
using kernel::u64;
using plan::Expression;

constexpr plan::Type boolean{plan::Kind::boolean};

// Builds the arrays of kernels/join_table.h, and has a flow hold them.
class TableBuilder {
 public:
  TableBuilder(Context& context, const KeyedTable& rows, Flow& holder)
      : context_(context),
        keys_(rows.words.at(0).data<u64>()),
        rows_(rows.table.rows),
        holder_(holder) {}

  codegen::JoinTable build(std::shared_ptr<const codegen::JoinKey> key) {
    const u64 size = key->size();
    table_.key = std::move(key);
    table_.rows = rows_;
    // At this density a dense bitmap is about as large as a hashed table would be.
    table_.dense = size <= std::max<u64>(u64{1} << 16, u64{rows_} * 256) &&
                   size * sizeof(u32) <= 2 * context_.spare_bytes();
    if (table_.dense) {
      build_dense(size);
    } else {
      build_hashed();
    }
    return table_;
  }

 private:
  template <typename T>
  T* hold(Buffer buffer, std::uint64_t& address) {
    address = buffer.address();
    return holder_.held.emplace_back(std::move(buffer)).data<T>();
  }

  u32* make_bitmap(u64 bits) {
    return hold<u32>(context_.allocate_cleared((bits / 32 + 1) * sizeof(u32)), table_.bitmap);
  }
  u32* make_links() {
    return hold<u32>(context_.allocate(u64{rows_} * sizeof(u32)), table_.next_rows);
  }

  void insert_all(const device::RowStep& step) {
    context_.reset_status();
    context_.queue().for_each_row(step, rows_);
    table_.unique = context_.read_status().produced == 0;
  }

  void build_dense(u64 size) {
    u32* bitmap = make_bitmap(size);
    u32* first_rows = hold<u32>(context_.allocate(size * sizeof(u32)), table_.slots);
    kernel::InsertDense insert{keys_, bitmap, first_rows, nullptr, context_.queue().status()};
    table_.unique = rows_ <= size;
    if (table_.unique) insert_all(insert);
    if (table_.unique) return;
    context_.queue().clear(first_rows, size * sizeof(u32));
    insert.next_rows = make_links();
    context_.queue().for_each_row(insert, rows_);
  }

  void build_hashed() {
    const u64 slots = std::bit_ceil(u64{rows_} * 2 + 2);
    const u64 bits = std::max<u64>(slots * 8, u64{1} << 16);
    table_.slot_shift = std::countl_zero(slots - 1);
    table_.bitmap_shift = std::countl_zero(bits - 1);
    insert_all(kernel::InsertHashed{
        keys_, make_bitmap(bits), table_.bitmap_shift,
        hold<kernel::JoinSlot>(context_.allocate_cleared(slots * sizeof(kernel::JoinSlot)),
                               table_.slots),
        table_.slot_shift, make_links(), context_.queue().status()});
  }

  Context& context_;
  const u64* keys_;
  u32 rows_;
  Flow& holder_;
  codegen::JoinTable table_;
};

// One side of a join.
struct Side {
  Flow flow;
  std::size_t first_column;  // Among the join's.
  std::vector<Expression> keys;

  std::vector<Expression> bound_keys() const {
    std::vector<Expression> bound;
    bound.reserve(keys.size());
    for (const Expression& key : keys) bound.push_back(flow.bind(key));
    return bound;
  }
};

Expression shifted(Expression expression, std::size_t columns) {
  if (expression.function == plan::Function::column) expression.index += columns;
  for (Expression& argument : expression.arguments)
    argument = shifted(std::move(argument), columns);
  return expression;
}

// Also drops the rows that have a NULL in their key.
std::shared_ptr<const codegen::JoinKey> choose_key(Context& context, Side& build) {
  std::vector<codegen::ColumnLayout> layouts;
  for (const Expression& key : build.keys) {
    layouts.push_back(codegen::describe(build.flow.pipeline, context, build.flow.bind(key)));
    if (!layouts.back().values.range.has_nulls) continue;
    const Expression is_null = plan::call(plan::Function::is_null, boolean, {key});
    build.flow.add_condition(plan::call(plan::Function::logical_not, boolean, {is_null}));
  }
  return std::make_shared<const codegen::JoinKey>(layouts);
}

// Makes the probe side's flow the join's.
void add_probe(Context& context, Side& probe, const Side& build, const KeyedTable& rows,
               std::shared_ptr<const codegen::JoinKey> key) {
  Flow& flow = probe.flow;
  const codegen::JoinTable table = TableBuilder(context, rows, flow).build(std::move(key));
  flow.pipeline.add_step(codegen::Probe{table, probe.bound_keys()});
  if (!table.unique) flow.row_bound *= static_cast<double>(table.rows);
  if (table.rows == 0 && !context.counts_rows()) flow.known_empty = true;

  std::vector<std::optional<Expression>> joined;
  for (const ColumnPointer& column : rows.table.columns) {
    joined.emplace_back();
    if (!column) continue;
    joined.back() = flow.pipeline.add_joined_column(
        column->layout, {column->values.address(), column->display_scales.address()});
    flow.held.push_back(column->values);
  }
  const auto place =
      build.first_column < probe.first_column ? flow.columns.begin() : flow.columns.end();
  flow.columns.insert(place, joined.begin(), joined.end());
}

}  // namespace

Flow join(Context& context, const plan::Join& join, Flow left, Flow right, const Needed& needed) {
  const std::size_t left_columns = left.columns.size();
  Side probe{std::move(left), 0, {}};
  Side build{std::move(right), left_columns, {}};
  for (const plan::JoinKey& key : join.keys) {
    probe.keys.push_back(key.left);
    build.keys.push_back(key.right);
  }
  if (probe.flow.estimated_rows < build.flow.estimated_rows) std::swap(probe, build);

  const auto key = choose_key(context, build);
  std::vector<Expression> conditions;
  for (const plan::JoinKey& pair : key->is_exact() ? std::vector<plan::JoinKey>() : join.keys) {
    conditions.push_back(
        plan::call(plan::Function::equal, boolean, {pair.left, shifted(pair.right, left_columns)}));
  }
  conditions.insert(conditions.end(), join.conditions.begin(), join.conditions.end());

  Needed carried = needed;
  for (const Expression& condition : conditions) add_needs(carried, condition);
  const std::vector<Expression> build_keys = build.bound_keys();
  const auto first = carried.begin() + static_cast<std::ptrdiff_t>(build.first_column);
  build.flow.keep_only({first, first + std::ssize(build.flow.columns)});
  const KeyedTable rows = materialize_with_key(context, build.flow, [&](codegen::Scope& scope) {
    return std::vector{key->write(scope, build_keys).key};
  });

  add_probe(context, probe, build, rows, key);
  for (const Expression& condition : conditions) probe.flow.add_condition(condition);
  return std::move(probe.flow);
}

}  // namespace pg_gpu::engine
