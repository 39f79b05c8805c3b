#include "engine/operators/measured_formula.h"

#include <array>
#include <cmath>
#include <functional>

#include "codegen/expressions/lower.h"
#include "codegen/expressions/numerics.h"
#include "codegen/pipeline/kernel_writer.h"
#include "device/failure.h"
#include "engine/exec/download.h"
#include "engine/exec/materialize.h"
#include "engine/operators/operators.h"
#include "plan/traversal.h"

namespace pg_gpu::engine {
namespace {

using codegen::Scope;
using plan::Expression;
using plan::Function;

constexpr plan::Type int32{plan::Kind::int32};
constexpr plan::Type float64{plan::Kind::float64};

// One row of these aggregates.
column::Batch totals_of(Context& context, Flow flow, std::vector<plan::AggregateCall> calls) {
  const plan::Aggregate totals{0, {}, std::move(calls)};
  return download(context, materialize(context, aggregate(context, totals, std::move(flow), 1)));
}

codegen::NumericRange measure(Context& context, Flow flow, const Expression& call) {
  const auto scale = [call](Scope& scope) {
    const codegen::FloatingNumeric value = lower_floating(scope, call);
    return make_value(int32, value.scale, value.null);
  };
  const auto size = [call](Scope& scope) {
    return approximately(scope.block, lower_floating(scope, call));
  };
  std::vector<plan::AggregateCall> calls;
  for (const Expression& column :
       {flow.add_column(int32, {scale, false}), flow.add_column(float64, {size, false})}) {
    calls.push_back({plan::AggregateFunction::min, column.type, column, {}});
    calls.push_back({plan::AggregateFunction::max, column.type, column, {}});
  }
  const column::Batch found = totals_of(context, std::move(flow), std::move(calls));
  if (!found.columns[0].integer(0)) return {};
  const codegen::Bounds scales{*found.columns[0].integer(0), *found.columns[1].integer(0)};
  const auto unit = static_cast<double>(codegen::scale_factor(static_cast<int>(scales.max)));
  // Outwards, by far more than the floats can have been rounded.
  const auto digits = [&](std::size_t column, double direction) {
    const double near = std::get<double>(found.columns[column].value(0)) * unit;
    const double beyond = near + direction * (std::abs(near) * 1e-9 + 1);
    if (std::abs(beyond) >= static_cast<double>(plan::max_finite_digits)) {
      throw device::unrepresentable("a numeric has too many digits");
    }
    return static_cast<Int128>(beyond);
  };
  return {{digits(2, -1), digits(3, 1)}, scales};
}

// For a scan of all rows, some of which an AND or a COALESCE may keep from the expression.
Expression without_errors(Expression expression) {
  if (expression.function == Function::measured) expression.index = 1;
  for (Expression& argument : expression.arguments) argument = without_errors(std::move(argument));
  return expression;
}

// Inner ones first, whose bounds the outer ones need. Returns how many it has replaced.
int replace_calls(Context& context, const Flow& flow, Expression& expression,
                  const plan::Reached& reached) {
  int replaced = 0;
  for (std::size_t i = 0; i < expression.arguments.size(); ++i) {
    replaced += replace_calls(context, flow, expression.arguments[i],
                              plan::reached_within(expression, i, reached));
  }
  if (!plan::has_floating_scale(expression)) return replaced;
  Expression scanned = expression;
  for (Expression& operand : scanned.arguments) operand = without_errors(reached(operand));
  const auto [digits, scales] = measure(context, flow, scanned);
  const int scale = static_cast<int>(scales.max);
  const std::array<plan::Value, 3> found{plan::Decimal{digits.min, scale},
                                         plan::Decimal{digits.max, scale},
                                         static_cast<std::int64_t>(scales.min)};
  expression = plan::call(Function::measured, expression.type, {expression});
  for (const plan::Value& value : found) {
    const std::uint32_t number = context.spare_parameters(1);
    context.set_parameter(number, value);
    expression.arguments.push_back(plan::parameter(number, {}));
  }
  return replaced + 1;
}

// Whether it only picks among values that were all computed when they were measured.
bool is_measured_throughout(const Expression& value) {
  if (value.function != Function::choose)
    return value.function == Function::measured || value.function == Function::null;
  const std::vector<Expression>& arms = value.arguments;
  return arms.size() == 3 && is_measured_throughout(arms[1]) && is_measured_throughout(arms[2]);
}

}  // namespace

std::optional<Expression> with_measured_bounds(Context& context, const Flow& flow,
                                               Expression formula) {
  try {
    if (replace_calls(context, flow, formula, std::identity()) == 0) return std::nullopt;
    if (!is_measured_throughout(formula) &&
        codegen::describe_value(flow.pipeline, context, formula).risks_width) {
      Flow trial = flow;
      trial.columns = {trial.pipeline.add_computed(formula)};
      const plan::AggregateCall count{
          plan::AggregateFunction::count, {plan::Kind::int64}, plan::column(0, formula.type), {}};
      totals_of(context, std::move(trial), {count});
    }
    return formula;
  } catch (const device::RunFailure& failure) {
    // An operand may fail in a row that an AND would have kept from it. The backend knows.
    using enum protocol::FailureKind;
    if (failure.kind() != unrepresentable && failure.kind() != data_error) throw;
    return std::nullopt;
  }
}

}  // namespace pg_gpu::engine
