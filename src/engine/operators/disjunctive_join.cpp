// A join on `a = b OR c = d` is one keyed join for each equality.

#include "engine/operators/join_sides.h"
#include "engine/operators/operators.h"
#include "plan/disjunction.h"

namespace pg_gpu::engine {
namespace {

using plan::Expression;
using plan::JoinKind;

std::optional<plan::JoinKey> as_key(const Expression& equality, const Flow& left,
                                    const Flow& right) {
  for (const int place : {0, 1}) {
    const auto of_left = over_side(equality.arguments[place], 0, left.columns.size());
    const auto of_right =
        over_side(equality.arguments[1 - place], left.columns.size(), right.columns.size());
    if (of_left && of_right) return plan::JoinKey{*of_left, *of_right};
  }
  return std::nullopt;
}

}  // namespace

std::vector<Expression> alternative_keys(const plan::Join& join, const Flow& left,
                                         const Flow& right) {
  constexpr double few_pairs = 1 << 16;
  if (!join.keys.empty() || !join.is_selective || join.kind == JoinKind::any ||
      left.row_bound * right.row_bound <= few_pairs) {
    return {};
  }
  return plan::alternative_keys(join.conditions, [&](const Expression& equality) {
    return as_key(equality, left, right).has_value();
  });
}

Flow join_by_alternatives(Context& context, plan::Join step, std::span<const Expression> equalities,
                          Flow left, const Flow& right, const Needed& needed) {
  const JoinKind kind = step.kind;
  const std::size_t left_columns = left.columns.size();
  Needed all_of_left = left.present();
  all_of_left.resize(needed.size());
  std::vector<Flow> parts;
  for (const Expression& equality : equalities) {
    step.keys = {as_key(equality, left, right).value()};
    step.kind = kind;
    const bool is_last = &equality == &equalities.back();
    if (kind != JoinKind::anti || is_last) {
      parts.push_back(join(context, step, left, right, needed));
      parts.back().keep_only(needed);
    }
    // What this key has matched must not come again.
    if (kind == JoinKind::inner) {
      step.conditions.push_back(plan::is_null(plan::only_if(equality, equality)));
    } else if (!is_last) {
      step.kind = JoinKind::anti;
      left = join(context, step, std::move(left), right, all_of_left);
      left.columns.resize(left_columns);
    }
  }
  return append(context, std::move(parts), UINT64_MAX);
}

}  // namespace pg_gpu::engine
