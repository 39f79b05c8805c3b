#include "engine/operators/pivots.h"

#include "codegen/expressions/lower.h"
#include "codegen/expressions/texts.h"
#include "codegen/ir/integers.h"
#include "engine/exec/download.h"
#include "engine/exec/materialize.h"
#include "engine/operators/distinct_values.h"
#include "engine/operators/operators.h"
#include "kernels/characters.h"

namespace pg_gpu::engine {
namespace {

using codegen::Op;
using codegen::Scope;
using plan::Expression;
using plan::Function;

constexpr plan::Type boolean{plan::Kind::boolean};
constexpr plan::Type int64{plan::Kind::int64};

// One row in 32 is sampled, and so about 32 remain for each that is wanted.
constexpr int sample_bits = 5;

// Of these columns, in rows where the last is not NULL.
Table sample_of(Context& context, Flow flow, const std::vector<Expression>& columns) {
  const auto is_drawn = [](Scope& scope) {
    codegen::Block& block = scope.block;
    const codegen::Operand hash = block.compute(Op::mix, {codegen::literal(1), block.source_row()});
    return codegen::boolean(is_zero(
        block,
        block.compute(Op::shift_right_unsigned, {hash, codegen::literal(64 - sample_bits)})));
  };
  flow.add_condition(flow.add_column(boolean, {is_drawn, true}));
  flow.add_condition(plan::negation(plan::is_null(columns.back())));
  flow.estimated_rows /= 1 << sample_bits;
  flow.project(columns, Needed(columns.size(), true));
  return materialize(context, flow);
}

// A text that begins with a doubtful character is no use as a pivot, and is slow to sort.
Table without_doubtful(Context& context, Table sample, plan::Collation collation) {
  Flow flow = Flow::over(std::move(sample));
  const Needed all = flow.present();
  const auto is_sure = [collation, own = flow.columns.back().value()](Scope& scope) {
    const codegen::Value text = lower(scope, own);
    const codegen::Term order =
        order_by_weights(scope, text, text_constant(scope, text.type, ""), collation);
    return codegen::boolean(
        compare(scope.block, order, Function::less, codegen::literal(kernel::undecided)));
  };
  flow.add_condition(flow.add_column(boolean, {is_sure}));
  flow.keep_only(all);
  return materialize(context, flow);
}

// So small that most would have no pivot, or keep most of their rows.
bool has_small_groups(Context& context, const Table& sample, std::uint64_t wanted) {
  std::vector<Expression> keys;
  double possible = 1;
  for (std::size_t i = 0; i + 1 < sample.columns.size(); ++i) {
    const codegen::ColumnLayout& layout = sample.columns[i]->layout;
    keys.push_back(plan::column(i, layout.type));
    possible *= static_cast<double>(
        codegen::Bounds{layout.values.range.min, layout.values.range.max}.size());
  }
  const double most = static_cast<double>(sample.rows) / 2 / static_cast<double>(wanted);
  return !keys.empty() && possible > most &&
         distinct_values(context, keys, Flow::over(sample), sample.rows).rows > most;
}

// The row at that place in each group, whose keys are all but the last column.
Table rows_at(Context& context, const Table& sample, plan::SortKey last, std::uint64_t place) {
  const std::size_t width = sample.columns.size();
  plan::Sort order{0, {}, place, static_cast<std::uint32_t>(width - 1)};
  plan::Window numbering{0, {}, {}, {}, {{plan::WindowFunction::row_number, int64, {}, {}}}};
  for (std::size_t i = 0; i + 1 < width; ++i) {
    numbering.partition.push_back(plan::column(i, sample.columns[i]->layout.type));
    order.keys.push_back({numbering.partition.back()});
  }
  last.value = plan::column(width - 1, last.value.type);
  order.keys.push_back(std::move(last));
  const Needed all(width, true);
  Flow flow = window(context, numbering, sort(context, order, Flow::over(sample), all, UINT64_MAX));
  flow.add_condition(
      plan::predicate(Function::equal,
                      {plan::column(width, int64), flow.add_constant(static_cast<Int128>(place))}));
  flow.keep_only(all);
  return materialize(context, flow);
}

}  // namespace

std::optional<Expression> not_after_pivot(Context& context, Flow& flow,
                                          const std::vector<Expression>& groups,
                                          const plan::SortKey& key, std::uint64_t wanted) {
  const double few_rows = std::max(512.0, 2.0 * context.parallelism());
  const double worthwhile_rows = few_rows + static_cast<double>(wanted) * (2 << sample_bits);
  const bool by_bytes = key.collation == plan::bytewise;
  if (flow.row_bound < worthwhile_rows || (!by_bytes && key.collation.locale == 0))
    return std::nullopt;
  std::vector<Expression> columns = groups;
  columns.push_back(key.value);
  Table sample = sample_of(context, flow, columns);
  if (static_cast<double>(sample.rows) * (1 << sample_bits) < worthwhile_rows ||
      (!by_bytes && context.weights(key.collation) == 0) ||
      has_small_groups(context, sample, wanted)) {
    return std::nullopt;
  }
  if (!by_bytes) sample = without_doubtful(context, std::move(sample), key.collation);
  // Each run draws other texts, so their order is not worth keeping.
  TextOrders::Use* orders = std::exchange(context.text_orders, nullptr);
  Table pivots = rows_at(context, sample, key, wanted);
  context.text_orders = orders;
  if (pivots.rows == 0) return std::nullopt;
  look_up(context, flow, groups, std::move(pivots));

  const auto may_lead = [key, by_bytes, own = flow.bind(key.value),
                         pivot = flow.columns.back().value()](Scope& scope) {
    codegen::Block& block = scope.block;
    codegen::Value earlier = lower(scope, pivot);
    codegen::Value later = lower(scope, own);
    if (key.descending) std::swap(earlier, later);
    const codegen::Flag is_after =
        by_bytes ? compare(block, order_of(block, later, earlier), Function::greater,
                           codegen::literal(0))
                 : compare(block, order_by_weights(scope, later, earlier, key.collation),
                           Function::equal, codegen::literal(1));
    return codegen::boolean(
        block.either(negation(is_after), block.either(earlier.null, later.null)));
  };
  return flow.add_column(boolean, {may_lead});
}

std::optional<Expression> not_after_sample(Context& context, const Flow& flow, plan::SortKey key,
                                           std::uint64_t wanted) {
  const Expression value = key.value;
  if (value.type.kind == plan::Kind::text || value.type.is_opaque()) return std::nullopt;
  const Table sample = sample_of(context, flow, {value});
  if (sample.rows < wanted) return std::nullopt;
  key.value = plan::column(0, value.type);
  const Table first =
      materialize(context, sort(context, {0, {key}}, Flow::over(sample), {true}, wanted));
  const Expression pivot = plan::parameter(context.spare_parameters(1), value.type);
  context.set_parameter(
      pivot.index,
      download(context, without_first(context, first, wanted - 1)).columns[0].value(0));
  const Expression may_lead = plan::predicate(
      key.descending ? Function::greater_equal : Function::less_equal, {value, pivot});
  return key.nulls_first ? plan::predicate(Function::logical_or, {plan::is_null(value), may_lead})
                         : may_lead;
}

std::optional<Expression> not_after_best(Context& context, Flow& flow,
                                         const std::vector<Expression>& groups,
                                         const plan::SortKey& key) {
  constexpr double least_rows_of_a_group = 4;
  const plan::Type type = key.value.type;
  if (!plan::is_whole_number(type.kind) && type.kind != plan::Kind::timestamp) return std::nullopt;
  const plan::AggregateCall best{
      key.descending ? plan::AggregateFunction::max : plan::AggregateFunction::min, type, key.value,
      std::nullopt};
  const double rows = flow.estimated_rows;
  Table pivots = materialize(context, aggregate(context, {0, groups, {best}}, flow, rows / 32));
  if (least_rows_of_a_group * pivots.rows > rows) return std::nullopt;
  const double kept = pivots.rows;
  look_up(context, flow, groups, std::move(pivots));
  flow.estimated_rows = kept;
  const Expression pivot = plan::column(flow.columns.size() - 1, type);
  return plan::predicate(
      Function::logical_or,
      {plan::is_null(key.value), plan::predicate(Function::equal, {key.value, pivot})});
}

}  // namespace pg_gpu::engine
