#include "engine/in_core/pushdown.h"

#include <algorithm>
#include <map>

#include "engine/in_core/lineage.h"
#include "plan/traversal.h"

namespace pg_gpu::engine {
namespace {

using plan::Expression;
using plan::Function;
using plan::OperatorId;

// Each constant takes one of a kernel's few hundred arguments.
constexpr int most_nodes = 48;
constexpr std::size_t most_columns = 4;

// Where a test has been on its way down. PostgreSQL has seen to those that have met no sharing.
enum class Progress : std::uint8_t { none, past_sharing, past_breaker };

struct Test {
  Expression condition;
  Progress progress = Progress::none;
};

// What one reader requires of each column.
using Tests = std::map<std::uint32_t, Test>;

void require(Tests& tests, std::uint32_t column, Test test) {
  plan::for_each_column(test.condition, [&](Expression& each) { each.index = column; });
  const auto [found, is_new] = tests.try_emplace(column, test);
  Test& known = found->second;
  if (is_new || size_of(known.condition) + size_of(test.condition) > most_nodes) return;
  known = {plan::predicate(Function::logical_and, {known.condition, test.condition}),
           std::max(known.progress, test.progress)};
}

// What all readers require between them.
Tests in_common(std::vector<Tests> readers) {
  if (readers.size() == 1) return std::move(readers.front());
  Tests common;
  for (const auto& [column, first] : readers.front()) {
    const auto has_test = [&, own = column](const Tests& tests) { return tests.contains(own); };
    if (!std::ranges::all_of(readers, has_test)) continue;
    Expression any = plan::predicate(Function::logical_or, {});
    for (const Tests& tests : readers) any.arguments.push_back(tests.at(column).condition);
    if (size_of(any) <= most_nodes && common.size() < most_columns)
      common[column] = {std::move(any), Progress::past_sharing};
  }
  return common;
}

class Pushdown {
 public:
  Pushdown(const plan::Fragment& fragment, const std::vector<Need>& needs)
      : fragment_(fragment), needs_(needs), readers_(needs.size()), pushed_(needs.size()) {
    readers_.back().emplace_back();
    for (const plan::ComputedParameter& each : fragment.computed)
      readers_[each.source].emplace_back();
  }

  std::vector<PushedDown> run() && {
    for (OperatorId id = needs_.size(); id-- > 0;) {
      if (!readers_[id].empty()) pass_down(id, in_common(std::move(readers_[id])));
    }
    for (OperatorId id = 0; id < needs_.size(); ++id) {
      for (const OperatorId child : plan::children_of(fragment_.operators[id]))
        pushed_[id].loses_rows = pushed_[id].loses_rows || pushed_[child].loses_rows;
    }
    return std::move(pushed_);
  }

 private:
  // A computed parameter may not be known yet when the shared rows are first wanted.
  bool is_constant(const Expression& value) const {
    return value.function == Function::parameter &&
           std::ranges::count(fragment_.computed, value.index,
                              &plan::ComputedParameter::parameter) == 0;
  }

  // The one column that the condition compares with constants, if that is all it does.
  std::optional<std::uint32_t> tested_column(const Expression& condition) const {
    const std::vector<Expression>& arguments = condition.arguments;
    if (condition.function == Function::logical_and || condition.function == Function::logical_or) {
      const auto first = arguments.empty() ? std::nullopt : tested_column(arguments.front());
      const auto agrees = [&](const Expression& each) { return tested_column(each) == first; };
      return first && std::all_of(arguments.begin() + 1, arguments.end(), agrees) ? first
                                                                                  : std::nullopt;
    }
    const bool compares = condition.function == Function::equal ||
                          condition.function == Function::in_list ||
                          is_ordering(condition.function);
    const auto constant = [&](const Expression& each) { return is_constant(each); };
    if (!compares || std::ranges::count_if(arguments, constant) + 1 != std::ssize(arguments))
      return std::nullopt;
    const Expression& value = *std::ranges::find_if_not(arguments, constant);
    return value.function == Function::column ? std::optional(value.index) : std::nullopt;
  }

  void pass_down(OperatorId id, Tests tests) {
    const std::vector<OperatorId> children = plan::children_of(fragment_.operators[id]);
    std::vector<Tests> passed(children.size());
    for (auto& [column, test] : tests) {
      const std::vector<Passage> passages = passages_of(fragment_, needs_, id, column);
      for (const Passage& passage : passages) {
        Test beneath = test;
        if (passage.breaks_pipeline && test.progress != Progress::none)
          beneath.progress = Progress::past_breaker;
        require(passed[passage.place], passage.column, std::move(beneath));
      }
      if (passages.empty() && test.progress == Progress::past_breaker) {
        pushed_[id].conditions.push_back(std::move(test.condition));
        pushed_[id].loses_rows = true;
      }
    }
    if (const auto* filter = std::get_if<plan::Filter>(&fragment_.operators[id].step)) {
      for (const Expression& condition : filter->conditions) {
        const auto column =
            size_of(condition) <= most_nodes ? tested_column(condition) : std::nullopt;
        if (column) require(passed[0], *column, {condition});
      }
    }
    for (std::size_t i = 0; i < children.size(); ++i)
      readers_[children[i]].push_back(std::move(passed[i]));
  }

  const plan::Fragment& fragment_;
  const std::vector<Need>& needs_;
  std::vector<std::vector<Tests>> readers_;
  std::vector<PushedDown> pushed_;
};

}  // namespace

std::vector<PushedDown> push_down_readers_conditions(const plan::Fragment& fragment,
                                                     const std::vector<Need>& needs) {
  if (std::ranges::none_of(needs, [](const Need& need) { return need.readers > 1; }))
    return std::vector<PushedDown>(needs.size());
  return Pushdown(fragment, needs).run();
}

}  // namespace pg_gpu::engine
