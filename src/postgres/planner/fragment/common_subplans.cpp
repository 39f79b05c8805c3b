#include "postgres/planner/fragment/common_subplans.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <string>

#include "plan/traversal.h"
#include "postgres/common/trees.h"
#include "protocol/encoding.h"

namespace pg_gpu::postgres {
namespace {

using plan::OperatorId;

bool may_have_twins(const plan::Fragment& fragment) {
  std::set<std::pair<std::size_t, std::size_t>> sizes;
  return std::ranges::any_of(fragment.operators, [&](const plan::Operator& each) {
    const auto* groups = std::get_if<plan::Aggregate>(&each.step);
    return groups != nullptr && !sizes.emplace(groups->keys.size(), groups->calls.size()).second;
  });
}

// Numbers the operators so that equal ones get the number of the first: value numbering.
class Twins {
 public:
  explicit Twins(const Requirements& requirements) : requirements_(requirements) {}

  std::vector<OperatorId> find(const plan::Fragment& fragment) && {
    for (const plan::Operator& each : fragment.operators) {
      plan::Fragment alone{{{each.step}}, {}};
      std::visit([&](auto& step) { normalize(step); }, alone.operators[0].step);
      first_.push_back(by_form_.try_emplace(protocol::encode(alone), first_.size()).first->second);
    }
    return std::move(first_);
  }

 private:
  template <typename Step>
  void normalize(Step& step) {
    plan::for_each_child(step, [&](OperatorId& child) { child = first_[child]; });
    plan::for_each_expression(step, [&](plan::Expression& each) { use_first_parameters(each); });
  }

  void use_first_parameters(plan::Expression& expression) const {
    for (plan::Expression& argument : expression.arguments) use_first_parameters(argument);
    if (expression.function != plan::Function::parameter) return;
    const auto& [own, values] = std::tie(expression.index, requirements_.parameter_values);
    // These all have the same placeholder for a value.
    if (requirements_.parameters[own].use == ParameterUse::computed) return;
    std::uint32_t first = 0;
    while (first < own &&
           (!requirements_.parameters[first].is_used_like(requirements_.parameters[own]) ||
            !same_node(values[first], values[own]))) {
      ++first;
    }
    expression.index = first;
  }

  const Requirements& requirements_;
  std::map<std::string, OperatorId> by_form_;
  std::vector<OperatorId> first_;
};

// For each operator, whether only its one parent sees its rows and those beneath, as far as they
// are a twin's. Twins may break ties differently, so another reader could not go on with the
// first's groups.
std::vector<bool> find_own_rows(const plan::Fragment& fragment,
                                const std::vector<OperatorId>& first) {
  const std::vector<int> parents = plan::count_parents(fragment);
  std::vector<bool> is_own;
  for (const plan::Operator& each : fragment.operators) {
    const std::size_t id = is_own.size();
    bool all = parents[id] == 1;
    const auto look_at = [&](OperatorId child) { all = all && is_own[child]; };
    std::visit([&](const auto& step) { plan::for_each_child(step, look_at); }, each.step);
    is_own.push_back(all || first[id] == id);
  }
  return is_own;
}

}  // namespace

std::vector<OperatorId> share_common_aggregates(plan::Fragment& fragment,
                                                const Requirements& requirements) {
  constexpr std::size_t most_parameters = 512;  // Each is compared with all before it.
  std::vector<plan::Operator>& operators = fragment.operators;
  std::vector<OperatorId> yielding(operators.size());
  std::iota(yielding.begin(), yielding.end(), 0);
  if (!may_have_twins(fragment) || requirements.parameters.size() > most_parameters)
    return yielding;

  const std::vector<OperatorId> first = Twins(requirements).find(fragment);
  std::vector<bool> runs(operators.size());
  runs.back() = true;
  for (const plan::ComputedParameter& each : fragment.computed) runs[each.source] = true;
  const std::vector<bool> is_own = find_own_rows(fragment, first);
  const auto read = [&](OperatorId& child) {
    const auto* groups = std::get_if<plan::Aggregate>(&operators[child].step);
    if (groups != nullptr && is_own[groups->child]) child = first[child];
    runs[child] = true;
  };
  for (std::size_t id = operators.size(); id-- > 0;) {
    if (runs[id]) {
      std::visit([&](auto& step) { plan::for_each_child(step, read); }, operators[id].step);
    } else {
      yielding[id] = first[id];
      operators[id].estimated_rows = 0;
    }
  }
  return yielding;
}

}  // namespace pg_gpu::postgres
