#include <algorithm>
#include <utility>

#include "codegen/expressions/lower.h"
#include "engine/operators/operators.h"
#include "engine/out_of_core/hash_partitions.h"
#include "engine/out_of_core/operators.h"

namespace pg_gpu::engine::out_of_core {
namespace {

using plan::AggregateCall;
using plan::AggregateFunction;
using plan::Expression;

constexpr plan::Type float64{plan::Kind::float64};

std::vector<Expression> leading_columns(const std::vector<Expression>& keys) {
  std::vector<Expression> columns;
  columns.reserve(keys.size());
  for (const Expression& key : keys) columns.push_back(plan::column(columns.size(), key.type));
  return columns;
}

// What tells a call's rows apart; nothing unless it is DISTINCT.
std::vector<Expression> distinct_values(const AggregateCall& call) {
  if (!call.distinct) return {};
  const Expression any_row = plan::is_null(plan::null({plan::Kind::boolean}));
  std::vector<Expression> values{call.argument.value_or(any_row)};
  values.insert(values.end(), call.distinct_with.begin(), call.distinct_with.end());
  if (call.filter) {
    for (Expression& value : values) value = plan::only_if(*call.filter, value);
  }
  return values;
}

Expression add_quotient(Flow& flow, const Expression& sum, const Expression& count) {
  const auto read = [sum, count](codegen::Scope& scope) {
    const codegen::Value total = lower(scope, sum);
    // An average starts at 0, and a sum with its first value, which may be -0.
    const codegen::Operand from_zero =
        scope.block.compute(codegen::Op::add, {total.term, codegen::float_literal(0)});
    const codegen::Operand mean = float_quotient(scope.block, from_zero, lower(scope, count).term);
    return make_value(float64, define_float(scope.block, float64.kind, mean), total.null);
  };
  return flow.pipeline.add_slot(float64, {read, false});
}

// Each piece is grouped by itself, and then the groups of all pieces are, a partition at a time.
// DISTINCT arguments are first deduplicated by a grouping of their own.
class PieceAggregate {
 public:
  PieceAggregate(Workspace& workspace, const plan::Aggregate& aggregate, double groups_per_row)
      : workspace_(workspace), aggregate_(aggregate), groups_per_row_(groups_per_row) {
    for (AggregateCall call : aggregate.calls) {
      partial_.push_back(call);
      if (call.function != AggregateFunction::average) continue;
      // The average itself stays, since it fails where PostgreSQL's could overflow.
      call.function = AggregateFunction::sum;
      if (call.argument.value().type.kind != float64.kind) {
        call.argument = plan::call(plan::Function::cast, float64, {*call.argument});
      }
      partial_.push_back(call);
      call.function = AggregateFunction::count;
      call.type = {plan::Kind::int64};
      partial_.push_back(call);
    }
    merging_.keys = leading_columns(aggregate.keys);
    for (const AggregateCall& call : partial_) {
      const AggregateFunction function =
          call.function == AggregateFunction::count     ? AggregateFunction::sum
          : call.function == AggregateFunction::average ? AggregateFunction::any_value
                                                        : call.function;
      const Expression value =
          plan::column(aggregate.keys.size() + merging_.calls.size(), call.type);
      merging_.calls.push_back({function, call.type, value, {}, call.collation});
    }
  }

  bool run(const Pieces& input, const Visit& visit) {
    std::vector<std::vector<Expression>> kinds;
    for (const AggregateCall& call : partial_) {
      auto values = distinct_values(call);
      if (std::ranges::count(kinds, values) == 0) kinds.push_back(std::move(values));
    }
    if (kinds.empty()) kinds.emplace_back();
    HashPartitions groups(workspace_, merging_.keys, 0);
    {
      const Pieces rows =
          kinds.size() == 1 ? input : workspace_.pieces_of(workspace_.collect(input));
      for (const auto& kind : kinds) add_partial_groups(groups, rows, kind);
    }
    return merge(groups, 0, [&](Flow merged) { return visit(finished(std::move(merged))); });
  }

 private:
  // Halves the piece until its group table leaves enough memory to process the groups.
  bool group(const Flow& piece, const plan::Aggregate& step, double groups_per_row, Pace& pace,
             const Visit& visit) {
    const auto make = [&](const Flow& part) {
      Flow groups =
          engine::aggregate(workspace_.context, step, part, part.estimated_rows * groups_per_row);
      if (groups.held.front().size() > 8 * workspace_.context.memory().spare_bytes()) {
        throw device::out_of_memory("there are too many groups");
      }
      groups.estimated_rows = std::min(groups.row_bound, part.estimated_rows * groups_per_row);
      return groups;
    };
    return workspace_.in_parts(piece, pace, make, visit);
  }

  // For the calls with these distinct values. The others are NULL in its groups.
  void add_partial_groups(HashPartitions& groups, const Pieces& input,
                          const std::vector<Expression>& values) {
    const std::size_t keys = aggregate_.keys.size();
    plan::Aggregate step{0, values.empty() ? aggregate_.keys : merging_.keys, {}};
    std::vector<bool> is_own;
    for (AggregateCall call : partial_) {
      is_own.push_back(distinct_values(call) == values);
      if (!is_own.back()) continue;
      if (call.distinct)
        call = {call.function, call.type, plan::column(keys, values[0].type), {}, call.collation};
      step.calls.push_back(std::move(call));
    }
    Pace pace;
    const Visit add = [&](const Flow& piece) {
      return group(piece, step, groups_per_row_, pace, [&](Flow partial) {
        for (std::size_t i = 0; i < partial_.size(); ++i) {
          if (is_own[i]) continue;
          partial.columns.insert(partial.columns.begin() + static_cast<std::ptrdiff_t>(keys + i),
                                 partial.pipeline.add_computed(plan::null(partial_[i].type)));
        }
        groups.add(partial);
        return true;
      });
    };
    if (values.empty()) {
      input(add);
      return;
    }
    plan::Aggregate distinct{0, aggregate_.keys, {}};
    distinct.keys.insert(distinct.keys.end(), values.begin(), values.end());
    PieceAggregate(workspace_, distinct, 1).run(input, add);
  }

  bool merge(HashPartitions& groups, int level, const Visit& visit) {
    if (!groups.has_keys() || groups.all().fits(workspace_.piece_weight())) {
      return merge(groups.all(), level, visit);
    }
    std::vector<SpilledRows> partitions = groups.take_partitions();
    for (std::size_t first = 0, end = 0; first < partitions.size(); first = end) {
      end = end_of_piece(partitions, first, workspace_.piece_weight());
      if (!merge(take_together(partitions, first, end), level, visit)) return false;
    }
    return true;
  }

  bool merge(SpilledRows groups, int level, const Visit& visit) {
    // Every level halves the blocks at least, so only colliding keys reach the last. They may still
    // fit the memory.
    if (groups.fits(workspace_.piece_weight()) || level == 4 * HashPartitions::most_levels) {
      const RunMemory::Scope scope(workspace_.context.memory());
      const auto rows = static_cast<double>(groups.rows());
      Flow merged = engine::aggregate(workspace_.context, merging_, workspace_.load(groups), rows);
      merged.estimated_rows = std::min(merged.row_bound, rows);
      return visit(std::move(merged));
    }
    HashPartitions fewer(workspace_, merging_.keys, level + 1);
    workspace_.pieces_of(std::exchange(groups, {}))([&](const Flow& piece) {
      // All at once, unlike `group`: its parts could be as many as the blocks were.
      fewer.add(engine::aggregate(workspace_.context, merging_, piece, piece.estimated_rows));
      return true;
    });
    return merge(fewer, level + 1, visit);
  }

  Flow finished(Flow flow) const {
    const std::size_t keys = aggregate_.keys.size();
    for (std::size_t i = 0; i < aggregate_.calls.size(); ++i) {
      if (aggregate_.calls[i].function != AggregateFunction::average) continue;
      const auto average = flow.columns.begin() + static_cast<std::ptrdiff_t>(keys + i);
      *average = add_quotient(flow, average[1].value(), average[2].value());
      flow.columns.erase(average + 1, average + 3);
    }
    return flow;
  }

  Workspace& workspace_;
  const plan::Aggregate& aggregate_;
  double groups_per_row_;
  std::vector<AggregateCall> partial_;
  plan::Aggregate merging_;
};

}  // namespace

bool aggregate(Workspace& workspace, const plan::Aggregate& aggregate, const Pieces& input,
               double groups_per_row, const Visit& visit) {
  return PieceAggregate(workspace, aggregate, groups_per_row).run(input, visit);
}

}  // namespace pg_gpu::engine::out_of_core
