#include <algorithm>

#include "codegen/expressions/lower.h"
#include "codegen/ir/integers.h"
#include "codegen/pipeline/kernel_writer.h"
#include "column/builder.h"
#include "device/failure.h"
#include "engine/exec/backend_calls.h"
#include "engine/exec/materialize.h"
#include "engine/exec/nearest_vectors.h"
#include "engine/exec/row_range.h"
#include "engine/exec/text_making.h"
#include "engine/operators/compaction.h"
#include "engine/operators/distinct_values.h"
#include "engine/operators/measured_formula.h"
#include "engine/operators/operators.h"

namespace pg_gpu::engine {
namespace {

using plan::Expression;
using plan::Function;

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

// Runs `asking` to find the distinct arguments, and gives the flow the operator's two columns, with
// the backend's answers to those. Returns false, and adds nothing, if there are none.
bool add_answers(Context& context, const plan::Evaluate& evaluate, Flow& flow, Flow asking,
                 std::uint32_t most_candidates = UINT32_MAX) {
  auto [keys, table, arguments] =
      distinct_arguments(context, evaluate.arguments, std::move(asking));
  if (table.rows == 0) return false;
  check_candidates(table.rows, most_candidates);
  const Answer answer = ask_backend(context, evaluate.call, evaluate.type, arguments);

  table.columns.push_back(answer.values);
  if (answer.failed) table.columns.push_back(answer.failed);
  look_up(context, flow, keys, std::move(table));
  if (!answer.failed) flow.add_column(plan::null(boolean));
  return true;
}

bool reads_or_makes_whole_texts(const Expression& formula) {
  return formula.function >= Function::matches ||
         std::ranges::any_of(formula.arguments, reads_or_makes_whole_texts);
}

// The backend then takes less time over the distinct values than the device would over all rows,
// and its texts come with a dictionary.
bool has_few_arguments(Context& context, const plan::Evaluate& evaluate, const Flow& input) {
  constexpr double rows_for_a_value = 10;  // On one thread of the host.
  double values = 1;
  for (const Expression& argument : evaluate.arguments) {
    const column::Range range =
        codegen::describe(input.pipeline, context, input.bind(argument)).values.range;
    values *= static_cast<double>(codegen::Bounds{range.min, range.max}.size());
  }
  return values * rows_for_a_value * context.parallelism() < input.estimated_rows;
}

// A numeric must leave room for its sum, which the backend's answer might.
bool formula_fits(Context& context, const Flow& input, const Expression& formula) {
  try {
    const codegen::Described described =
        codegen::describe_value(input.pipeline, context, input.bind(formula));
    const codegen::ColumnLayout& layout = described.layout;
    const codegen::Bounds bounds{layout.values.range.min, layout.values.range.max};
    const auto rows = static_cast<Int128>(std::clamp(input.row_bound, 1.0, 1e8));
    return !described.risks_width && bounds.magnitude() <= plan::max_finite_digits / rows;
  } catch (const device::RunFailure& failure) {
    if (failure.kind() != protocol::FailureKind::unrepresentable) throw;
    return false;
  }
}

// Over the input's slots. Each way to narrow the bounds costs more than the one before.
std::optional<Expression> fitted(Context& context, const Expression& formula, Flow& input) {
  const bool is_numeric = formula.type.kind == plan::Kind::numeric;
  if (formula_fits(context, input, formula) ||
      (is_numeric && compact(context, input) && formula_fits(context, input, formula))) {
    return input.bind(formula);
  }
  return with_measured_bounds(context, input, input.bind(formula));
}

// Adds the operator's two columns: the formula's value, which is over slots, but the backend's
// where one of the `doubts` is true.
void add_formula(Context& context, plan::Evaluate evaluate, Flow& flow, const Expression& formula,
                 std::vector<Expression> doubts) {
  const bool may_doubt = codegen::describe_value(flow.pipeline, context, formula).may_doubt;
  // Finding the doubts of a comparison or a slice takes as long as computing it, and few have any.
  if (may_doubt && doubts.empty() && context.can_start_over &&
      !reads_or_makes_whole_texts(formula)) {
    const auto read = [formula](codegen::Scope& scope) {
      const auto [value, doubt] = lower_with_doubt(scope, formula);
      scope.block.fail_if(doubt, kernel::in_doubt);
      return value;
    };
    flow.add_column(evaluate.type, {read});
    flow.add_column(plan::null(boolean));
    return;
  }
  if (may_doubt) {
    const auto read = [formula](codegen::Scope& scope) {
      return codegen::boolean(lower_with_doubt(scope, formula).doubt);
    };
    doubts.push_back(flow.add_column(boolean, {read}));
  }
  if (!doubts.empty()) {
    const Expression doubt =
        flow.add_column(plan::predicate(Function::logical_or, std::move(doubts)));
    for (Expression& argument : evaluate.arguments) argument = plan::only_if(doubt, argument);
    Flow doubtful = flow;
    doubtful.add_condition(doubt);
    doubtful.estimated_rows /= 16;
    if (add_answers(context, evaluate, flow, std::move(doubtful))) {
      const auto settle = [&](std::optional<Expression>& answer, const Expression& otherwise) {
        answer = flow.pipeline.add_computed(plan::call(
            Function::choose, otherwise.type, {flow.bind(doubt), answer.value(), otherwise}));
      };
      settle(flow.columns.end()[-2], formula);
      settle(flow.columns.back(), plan::null(boolean));
      return;
    }
  }
  flow.columns.emplace_back(flow.pipeline.add_computed(formula));
  flow.add_column(plan::null(boolean));
}

// Likewise, and perhaps others before them; or returns false if the device cannot follow the
// formula.
bool try_formula(Context& context, const plan::Evaluate& evaluate, Flow& flow) {
  if (!evaluate.formula) return false;
  Expression formula = *evaluate.formula;
  if (reads_or_makes_whole_texts(formula) && has_few_arguments(context, evaluate, flow))
    return false;
  std::vector<Expression> doubts;
  try {
    Flow with_texts = flow;
    doubts = make_texts(context, with_texts, formula);
    flow = std::move(with_texts);
  } catch (const device::RunFailure& failure) {
    // An operand may fail in a row that an AND would have kept from it. The backend knows.
    using enum protocol::FailureKind;
    if (failure.kind() != unrepresentable && failure.kind() != data_error) throw;
    return false;
  }
  const std::optional<Expression> bound = fitted(context, formula, flow);
  if (!bound) return false;
  add_formula(context, evaluate, flow, *bound, std::move(doubts));
  flow.is_dear = flow.is_dear || evaluate.type.kind == plan::Kind::numeric;
  return true;
}

// Asks for each row, which spares few rows the search for their distinct arguments and the join.
Flow with_answers_for_all(Context& context, const plan::Evaluate& evaluate, Table table) {
  Flow arguments = Flow::over(table);
  arguments.project(evaluate.arguments, Needed(evaluate.arguments.size(), true));
  const Answer answer =
      ask_backend(context, evaluate.call, evaluate.type, materialize(context, arguments));
  table.columns.push_back(answer.values);
  if (answer.failed) table.columns.push_back(answer.failed);
  Flow flow = Flow::over(std::move(table));
  if (!answer.failed) flow.add_column(plan::null(boolean));
  return flow;
}

Flow evaluate_for_neighbours(Context& context, const plan::Evaluate& evaluate,
                             const plan::Neighbours& order, Flow flow) {
  constexpr std::uint64_t few_ties = 256;
  const auto* target = std::get_if<std::string>(&context.parameter(order.target));
  // A distance from NULL is NULL.
  if (target != nullptr) {
    const std::uint64_t wanted = range_of(context, {0, order.offset, order.count}).end;
    auto [table, most] = nearest_candidates(context, flow, evaluate.arguments.at(order.argument),
                                            *target, order, wanted);
    if (table.rows != 0 && table.rows <= most && table.rows / 2 <= std::max(wanted, few_ties))
      return with_answers_for_all(context, evaluate, std::move(table));
    // NULLs and copies of a vector are sent only once. Mostly a few rows show that there are too
    // many others.
    if (table.rows > 2 * most) {
      const Flow some = Flow::over(gather(context, table, nullptr, 0, 2 * most));
      check_candidates(distinct_arguments(context, evaluate.arguments, some).table.rows, most);
    }
    flow = Flow::over(std::move(table));
    if (flow.row_bound != 0 && add_answers(context, evaluate, flow, flow, most)) return flow;
  }
  flow.add_column(plan::null(evaluate.type));
  flow.add_column(plan::null(boolean));
  return flow;
}

}  // namespace

Flow evaluate(Context& context, const plan::Evaluate& evaluate, Flow input) {
  if (evaluate.neighbours)
    return evaluate_for_neighbours(context, evaluate, *evaluate.neighbours, std::move(input));
  if (evaluate.is_speculative && evaluate.arguments.size() == 1) {
    const Expression argument = input.bind(evaluate.arguments.front());
    const codegen::ColumnLayout layout = codegen::describe(input.pipeline, context, argument);
    if (layout.dictionary && layout.dictionary->size() <= most_texts_computed_ahead &&
        layout.longest_text <= longest_text_computed_ahead) {
      return evaluate_for_codes(context, evaluate, std::move(input), argument, layout);
    }
  }
  const std::ptrdiff_t width = std::ssize(input.columns);
  if (!try_formula(context, evaluate, input) && !add_answers(context, evaluate, input, input)) {
    input.add_column(plan::null(evaluate.type));
    input.add_column(plan::null(boolean));
  }
  input.columns.erase(input.columns.begin() + width, input.columns.end() - 2);
  return input;
}

}  // namespace pg_gpu::engine
