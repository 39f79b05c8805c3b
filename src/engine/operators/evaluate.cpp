#include <algorithm>

#include "codegen/expressions/lower.h"
#include "codegen/ir/integers.h"
#include "codegen/pipeline/kernel_writer.h"
#include "column/builder.h"
#include "device/failure.h"
#include "engine/exec/backend_calls.h"
#include "engine/exec/materialize.h"
#include "engine/operators/compaction.h"
#include "engine/operators/measured_formula.h"
#include "engine/operators/operators.h"

namespace pg_gpu::engine {
namespace {

using plan::Expression;

constexpr plan::Type boolean{plan::Kind::boolean};

// Up to here, computing texts that no row has costs less than a scan to find those that some have.
constexpr std::uint32_t most_texts_computed_ahead = 1024;
constexpr std::uint32_t longest_text_computed_ahead = 1024;

// Adds the operator's two columns. `row` says which of the answer's rows is a row's own.
void add_answer(Flow& flow, const Answer& answer, const Expression& row, bool prefilterable) {
  for (const ColumnPointer& column : {answer.values, answer.failed}) {
    if (!column) {
      flow.add_column(plan::null(boolean));
      continue;
    }
    const auto read = [placed = column->placed(), row](codegen::Scope& scope) {
      const codegen::Term index =
          select(scope.block, scope.block.guard, lower(scope, row).term, codegen::literal(0));
      return read_at(scope.block, placed, index, codegen::never);
    };
    flow.add_column(column->layout.type, {read, prefilterable && !column->layout.is_plain_text()});
  }
}

// The answer has a row for NULL, and then one for each code.
Flow evaluate_for_codes(Context& context, const plan::Evaluate& evaluate, Flow input,
                        const Expression& text, const codegen::ColumnLayout& layout) {
  const std::uint32_t size = layout.dictionary->size();
  const auto all_texts = [&] {
    column::ColumnBuilder texts(layout.type);
    texts.append_null();
    for (std::uint32_t code = 0; code < size; ++code)
      texts.append_text(layout.dictionary->text(code));
    return column::Batch{size + 1, {texts.finish()}};
  };
  const Answer answer = ask_backend(context, {evaluate.call, evaluate.type, size + 1, all_texts});

  const auto row = [text](codegen::Scope& scope) {
    const codegen::Value value = lower(scope, text);
    const codegen::Term after = add(scope.block, value.term, codegen::literal(1));
    return make_value({plan::Kind::int32},
                      select(scope.block, value.null, codegen::literal(0), after), codegen::never);
  };
  // The prefilter goes on with rows whose computing has failed, so a code there must be a stored
  // one.
  const bool prefilterable =
      text.function == plan::Function::column && input.pipeline.is_prefilterable(text);
  add_answer(input, answer, input.pipeline.add_slot({plan::Kind::int32}, {row, prefilterable}),
             prefilterable);
  return input;
}

// Runs the flow once to find the distinct arguments, and joins it with their answers.
Flow evaluate_for_distinct(Context& context, const plan::Evaluate& evaluate, Flow input) {
  plan::Aggregate distinct;
  plan::Join join{0, 0, {}, {}, plan::JoinKind::any};
  std::vector<std::size_t> argument_columns;
  for (const Expression& argument : evaluate.arguments) {
    argument_columns.push_back(distinct.keys.size());
    for (const Expression& key : plan::identity_of(argument)) {
      join.keys.push_back({key, plan::column(distinct.keys.size(), key.type), true});
      distinct.keys.push_back(key);
    }
  }
  Table table =
      materialize(context, aggregate(context, distinct, input, input.estimated_rows / 16));
  Table arguments{table.rows, {}};
  for (const std::size_t column : argument_columns)
    arguments.columns.push_back(table.columns[column]);
  const Answer answer = ask_backend(context, evaluate.call, evaluate.type, arguments);

  const std::size_t width = input.columns.size();
  table.columns.insert(table.columns.end(), {answer.values, answer.failed});
  Needed needed(width + table.columns.size());
  needed.end()[-2] = true;
  needed.end()[-1] = answer.failed != nullptr;
  Flow flow = engine::join(context, join, std::move(input), Flow::over(std::move(table)), needed);
  flow.columns.erase(flow.columns.begin() + static_cast<std::ptrdiff_t>(width),
                     flow.columns.end() - 2);
  if (!answer.failed) flow.columns.back() = flow.pipeline.add_computed(plan::null(boolean));
  return flow;
}

// A numeric must leave room for its sum, which the backend's answer might.
bool formula_fits(Context& context, const Flow& input, const Expression& formula) {
  try {
    const auto [layout, is_null, risks_width] =
        codegen::describe_value(input.pipeline, context, input.bind(formula));
    const codegen::Bounds bounds{layout.values.range.min, layout.values.range.max};
    const auto rows = static_cast<Int128>(std::clamp(input.row_bound, 1.0, 1e8));
    return !risks_width && bounds.magnitude() <= plan::max_finite_digits / rows;
  } catch (const device::RunFailure& failure) {
    if (failure.kind() != protocol::FailureKind::unrepresentable) throw;
    return false;
  }
}

// Over the input's slots. Each way to narrow the bounds costs more than the one before.
std::optional<Expression> device_formula(Context& context, const plan::Evaluate& evaluate,
                                         Flow& input) {
  if (!evaluate.formula) return std::nullopt;
  const Expression& formula = *evaluate.formula;
  const bool is_numeric = evaluate.type.kind == plan::Kind::numeric;
  if (formula_fits(context, input, formula) ||
      (is_numeric && compact(context, input) && formula_fits(context, input, formula))) {
    return input.bind(formula);
  }
  return with_measured_bounds(context, input, input.bind(formula));
}

}  // namespace

Flow evaluate(Context& context, const plan::Evaluate& evaluate, Flow input) {
  if (evaluate.is_speculative && evaluate.arguments.size() == 1) {
    const Expression argument = input.bind(evaluate.arguments.front());
    const codegen::ColumnLayout layout = codegen::describe(input.pipeline, context, argument);
    if (layout.dictionary && layout.dictionary->size() <= most_texts_computed_ahead &&
        layout.longest_text <= longest_text_computed_ahead) {
      return evaluate_for_codes(context, evaluate, std::move(input), argument, layout);
    }
  }
  if (const auto formula = device_formula(context, evaluate, input)) {
    input.columns.emplace_back(input.pipeline.add_computed(*formula));
    input.add_column(plan::null(boolean));
    input.is_dear = input.is_dear || evaluate.type.kind == plan::Kind::numeric;
    return input;
  }
  return evaluate_for_distinct(context, evaluate, std::move(input));
}

}  // namespace pg_gpu::engine
