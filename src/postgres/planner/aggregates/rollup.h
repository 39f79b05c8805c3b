#pragma once

#include <vector>

#include "postgres/planner/fragment/fragment_builder.h"

namespace pg_gpu::postgres {

// The aggregates of one node's grouping sets. Where it can, it builds each on the groups of a finer
// set instead of on the rows, as a sum of sums.
class Rollup {
 public:
  explicit Rollup(FragmentBuilder& builder) : builder_(builder) {}

  // As FragmentBuilder::add. The finer sets must come first.
  plan::OperatorId add(const plan::Aggregate& aggregate, double groups, Source source);

 private:
  struct Set {
    plan::Aggregate aggregate;  // As it was asked for.
    plan::OperatorId id;
    Source source;
  };

  static std::optional<plan::Aggregate> built_on(const Set& finer, plan::Aggregate coarser);
  plan::OperatorId add_total(const plan::Aggregate& asked, const plan::Aggregate& built,
                             Source source);

  FragmentBuilder& builder_;
  std::vector<Set> sets_;
};

}  // namespace pg_gpu::postgres
