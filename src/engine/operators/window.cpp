#include "codegen/pipeline/window.h"
#include "codegen/expressions/lower.h"

#include "codegen/ir/integers.h"
#include "codegen/pipeline/sort_key.h"
#include "device/failure.h"
#include "engine/exec/backend_calls.h"
#include "engine/exec/materialize.h"
#include "engine/operators/operators.h"
#include "engine/operators/text_ranks.h"

namespace pg_gpu::engine {
namespace {

using codegen::Scope;
using codegen::Value;
using codegen::WindowRow;
using plan::Expression;
using plan::WindowFunction;
using Spans = std::vector<WindowRow::Span>;

bool is_percentile(WindowFunction function) {
  return function >= WindowFunction::percentile_disc &&
         function <= WindowFunction::percentile_above;
}

bool reads_other_rows(WindowFunction function) {
  using enum WindowFunction;
  return function == lag || function == lead || function == first_value || function == last_value ||
         function == nth_value || is_percentile(function);
}

std::vector<plan::SortKey> as_keys(Context& context, Flow& flow,
                                   const std::vector<Expression>& values) {
  std::vector<plan::SortKey> keys;
  keys.reserve(values.size());
  for (const Expression& value : values) keys.push_back({value});
  rank_texts(context, flow, keys);
  return keys;
}

// Writes the sorted rows out, and gives the flow over them a slot for each call.
class WindowBuilder {
 public:
  WindowBuilder(Context& context, plan::Window window, Flow input)
      : context_(context), window_(std::move(window)), width_(input.columns.size()) {
    std::vector<plan::SortKey> partition = as_keys(context, input, window_.partition);
    std::vector<plan::SortKey> peers = as_keys(context, input, window_.peers);
    for (plan::WindowCall& call : window_.calls) {
      texts_by_rank_.push_back(rank_texts(context, input, call.aggregate));
      if (reads_other_rows(call.function))
        call.arguments[0] = input.add_column(call.arguments.at(0));
    }
    if (auto& ordering = window_.frame.ordering)
      ordering->value = input.add_column(ordering->value);

    KeyedTable keyed = materialize_with_key(context, input, [&](Scope& scope) {
      std::vector<codegen::Term> words = key_words(scope, input, partition);
      rows_->partition.words = words.size();
      for (const codegen::Term& word : key_words(scope, input, peers)) words.push_back(word);
      rows_->peers.words = words.size();
      return words;
    });
    table_ = keyed.table;
    flow_ = Flow::over(table_);
    rows_->rows = table_.rows;
    const std::uint64_t key_arrays = place_words(context, keyed);
    find_edges(key_arrays, rows_->partition);
    if (peers.empty()) {
      rows_->peers = rows_->partition;
    } else {
      find_edges(key_arrays, rows_->peers);
    }
    // A source's columns are the first slots, so the window's expressions need no binding.
    rows_->frame = window_.frame;
    if (window_.frame.ordering) rows_->ordering = placed(window_.frame.ordering->value);
  }

  Flow finish() && {
    std::vector<Expression> results;
    results.reserve(window_.calls.size());
    for (const plan::WindowCall& call : window_.calls) {
      const ColumnPointer& texts = texts_by_rank_[results.size()];
      const Expression result = result_of(call);
      results.push_back(texts ? value_at(flow_.hold(*texts), result) : result);
    }
    flow_.columns.resize(width_);
    flow_.columns.insert(flow_.columns.end(), results.begin(), results.end());
    return std::move(flow_);
  }

 private:
  static std::vector<codegen::Term> key_words(Scope& scope, const Flow& input,
                                              std::vector<plan::SortKey> keys) {
    if (keys.empty()) return {};
    for (plan::SortKey& key : keys) key.value = input.bind(key.value);
    return codegen::sort_words(scope, keys);
  }

  void find_edges(std::uint64_t key_arrays, codegen::WindowRows::Key& key) {
    using kernel::KeyEdges;
    if (key.words == 0) return;
    const std::uint32_t count = (table_.rows + KeyEdges::rows - 1) / KeyEdges::rows;
    const device::Buffer& edges =
        flow_.held.emplace_back(context_.memory().allocate(count * sizeof(KeyEdges)));
    key.edges = edges.address();
    context_.queue().for_each_row(
        kernel::FindKeyChanges{key_arrays, key.words, table_.rows, edges.data<KeyEdges>()},
        count * (KeyEdges::rows / kernel::FindKeyChanges::rows_of_a_call));
    const std::uint32_t span = count > 256 ? 64 : 1;
    kernel::FindKeyEdges step{key_arrays, key.words, table_.rows, edges.data<KeyEdges>(),
                              span,       true};
    context_.queue().for_each_row(step, (count + span - 1) / span);
    step.is_first_pass = false;
    if (span > 1) context_.queue().for_each_row(step, count);
  }

  codegen::PlacedColumn placed(const Expression& column) const {
    return table_.columns.at(column.index)->placed();
  }

  template <typename Read>
  Expression slot(plan::Type type, Read read) {
    const auto in_row = [rows = rows_, read = std::move(read)](Scope& scope) {
      WindowRow row(scope, *rows);
      return read(scope, row);
    };
    return flow_.pipeline.add_slot(type, {in_row, false});
  }

  Expression result_of(const plan::WindowCall& call) {
    switch (call.function) {
      case WindowFunction::aggregate:
        return aggregated(call.aggregate, [](Scope&, WindowRow& row) { return row.frame_parts(); });
      case WindowFunction::dense_rank: return dense_rank();
      case WindowFunction::assemble: return assembled(call);
      default: break;
    }
    if (is_percentile(call.function)) {
      return slot(call.type, [call, column = placed(call.arguments[0])](Scope&, WindowRow& row) {
        return row.percentile(call, column);
      });
    }
    if (reads_other_rows(call.function)) return value_of_other_row(call);
    return slot(call.type, [call](Scope&, WindowRow& row) { return row.ranking(call); });
  }

  Expression value_of_other_row(const plan::WindowCall& call) {
    const Expression place = slot(
        {plan::Kind::int64}, [call](Scope&, WindowRow& row) { return row.chosen_place(call); });
    Expression value = value_at(placed(call.arguments[0]), place);
    if (call.arguments.size() < 3) return value;
    const Expression has_distance = plan::negation(plan::is_null(call.arguments[1]));
    const Expression takes_default =
        plan::predicate(plan::Function::logical_and, {plan::is_null(place), has_distance});
    return flow_.pipeline.add_computed(
        plan::call(plan::Function::choose, call.type, {takes_default, call.arguments[2], value}));
  }

  Expression value_at(const codegen::PlacedColumn& column, const Expression& place) {
    return slot(column.layout.type, [column, place](Scope& scope, WindowRow&) {
      const Value found = lower(scope, place);
      return read_at(scope.block, column, found.term, found.null);
    });
  }

  template <typename PlaceOf>
  Expression place(PlaceOf place_of) {
    return slot({plan::Kind::int64}, [place_of](Scope&, WindowRow& row) {
      return make_value({plan::Kind::int64}, place_of(row), codegen::never);
    });
  }

  Expression first_peer() {
    return place([](WindowRow& row) { return row.peers().start; });
  }

  Expression is_own(const Expression& other) {
    return plan::predicate(plan::Function::equal, {other, place(std::mem_fn(&WindowRow::place))});
  }

  Expression dense_rank() {
    const plan::AggregateCall groups{
        plan::AggregateFunction::count, {plan::Kind::int64}, std::nullopt, is_own(first_peer())};
    return aggregated(groups, [](Scope& scope, WindowRow& row) {
      const codegen::Term start = row.partition().start;
      return Spans{{start, add(scope.block, row.place(), codegen::literal(1))}};
    });
  }

  // The flow with other columns, given as slots.
  Flow with_columns(const std::vector<Expression>& slots) const {
    Flow flow = flow_;
    flow.columns.clear();
    for (const Expression& each : slots)
      flow.columns.emplace_back(flow.pipeline.add_computed(each));
    return flow;
  }

  using SpanOf = std::function<Spans(Scope&, WindowRow&)>;

  Expression aggregated(const plan::AggregateCall& call, const SpanOf& span_of) {
    return aggregator(call)(span_of);
  }

  // Gives the call's value for any spans, from one set of trees.
  std::function<Expression(const SpanOf&)> aggregator(const plan::AggregateCall& call) {
    codegen::GroupReader<Value> read;
    std::vector<kernel::Merge> merges;
    const KeyedTable leaves = materialize_with_key(context_, with_columns({}), [&](Scope& scope) {
      codegen::Totals totals(scope, false, table_.rows);
      read = totals.aggregate(call);
      merges = totals.merges();
      return totals.updates();
    });
    std::vector<kernel::TotalTree> trees;
    trees.reserve(merges.size());
    for (std::size_t i = 0; i < merges.size(); ++i)
      trees.push_back(grow(merges[i], leaves.words[i]));
    return [this, read, trees, type = call.type](const SpanOf& span_of) {
      return slot(type, [read, trees, span_of](Scope& scope, WindowRow& row) {
        return read(row.totals(trees, span_of(scope, row)));
      });
    };
  }

  kernel::TotalTree grow(kernel::Merge merge, const device::Buffer& leaves) {
    const device::Buffer branches = context_.memory().allocate(table_.rows * sizeof(kernel::u64));
    flow_.held.insert(flow_.held.end(), {leaves, branches});
    const kernel::TotalTree tree{merge, leaves.address(), branches.address(), table_.rows};
    for (std::uint32_t end = table_.rows; end > 1; end = (end + 1) / 2) {
      context_.queue().for_each_row(kernel::GrowTree{tree, (end + 1) / 2}, end / 2);
    }
    return tree;
  }

  // A FILTER or a DISTINCT may leave few rows that count, and the backend need not see the others.
  Expression assembled(const plan::WindowCall& call) {
    constexpr std::uint32_t few_rows = 1024;
    const plan::Frame& frame = window_.frame;
    const bool peers_agree =
        frame.start.edge != plan::FrameEdge::rows && frame.end.edge != plan::FrameEdge::rows;
    const Expression own = place(std::mem_fn(&WindowRow::place));
    Expression answering = peers_agree ? first_peer() : own;
    const Expression is_wanted = is_own(answering);
    Expression start = place([](WindowRow& row) { return row.frame().start; });
    Expression end = place([](WindowRow& row) { return row.frame().end; });
    const Expression& counts = call.arguments.back();
    const bool sends_all =
        !peers_agree || table_.rows <= few_rows || counts.function == plan::Function::parameter;
    const Expression is_sent = plan::predicate(plan::Function::logical_or, {is_wanted, counts});
    if (!sends_all) {
      const auto count_sent = aggregator({plan::AggregateFunction::count, own.type, {}, is_sent});
      for (Expression* each : {&answering, &start, &end}) {
        *each = count_sent([before = *each](Scope& scope, WindowRow&) {
          return Spans{{codegen::literal(0), lower(scope, before).term}};
        });
      }
    }
    std::vector<Expression> arguments = call.arguments;
    arguments.insert(arguments.end(), {start, end, is_wanted});
    Flow sent = with_columns(arguments);
    if (!sends_all) {
      sent.columns.insert(sent.columns.end(), {own, is_sent});
      sent.add_condition(plan::column(arguments.size() + 1, is_sent.type));
      const plan::Sort in_order{0, {{plan::column(arguments.size(), own.type)}}};
      sent = sort(context_, in_order, std::move(sent), Needed(arguments.size(), true), UINT64_MAX);
    }
    const Answer answer = ask_backend(context_, call.call, call.type, materialize(context_, sent));
    if (answer.failed) {
      throw device::RunFailure(protocol::FailureKind::data_error, "an aggregate raises an error");
    }
    return value_at(answer.values->placed(), answering);
  }

  Context& context_;
  plan::Window window_;
  std::size_t width_;
  std::shared_ptr<codegen::WindowRows> rows_ = std::make_shared<codegen::WindowRows>();
  std::vector<ColumnPointer> texts_by_rank_;  // For each call; null unless it yields a rank.
  Table table_;
  Flow flow_;
};

}  // namespace

Flow window(Context& context, const plan::Window& window, Flow input) {
  return WindowBuilder(context, window, std::move(input)).finish();
}

}  // namespace pg_gpu::engine
