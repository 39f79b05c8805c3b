#pragma once

// The operators that end a pipeline. Each takes its children's flows, which have at least the
// columns that it reads, and returns its own.

#include "engine/exec/context.h"
#include "engine/exec/flow.h"
#include "engine/operators/join_table.h"

namespace pg_gpu::engine {

// Builds a table of one side, the smaller if the kind allows, and probes it with the other.
Flow join(Context& context, const plan::Join& join, Flow left, Flow right, const Needed& needed);

// Likewise, but it follows the hints that only some rows are wanted, also of some pieces of its
// sides.
Flow ranked_join(Context& context, const plan::Join& step, Flow left, Flow right,
                 const Needed& needed);
// For a join that has a `nearest`.
Flow join_nearest(Context& context, const plan::Join& join, Flow left, Flow right,
                  const Needed& needed);

// One side of a join, as a table that any number of other sides can probe.
struct LastingSide {
  BuiltSide built;
  std::vector<plan::Expression> conditions;
  std::size_t first_column;  // Among the join's.
};

// Only an inner join's left side can be built.
LastingSide build_to_last(Context& context, const plan::Join& join, Flow side, bool is_left,
                          Needed needed);
Flow probe_lasting(Context& context, const plan::Join& join, const LastingSide& side, Flow other);

// The equalities of which a join with no key needs one, if it is worth a table for each.
std::vector<plan::Expression> alternative_keys(const plan::Join& join, const Flow& left,
                                               const Flow& right);
// For an inner, a semi or an anti join.
Flow join_by_alternatives(Context& context, plan::Join step,
                          std::span<const plan::Expression> equalities, Flow left,
                          const Flow& right, const Needed& needed);

Flow aggregate(Context& context, const plan::Aggregate& aggregate, Flow input,
               double estimated_groups);

// Its last step, for expressions over slots.
Flow group(Context& context, const plan::Aggregate& aggregate, const Flow& input,
           double estimated_groups);

// Yields only the first `wanted` rows.
Flow sort(Context& context, const plan::Sort& sort, Flow input, const Needed& needed,
          std::uint64_t wanted);

// Drops the rows that `wanted_of_group` others of their group come before.
Flow keep_leaders(Context& context, const plan::Sort& leading, Flow input);

// Writes the children's rows in one form, each as a chunk. Keeps at least `wanted` of them.
Flow append(Context& context, std::vector<Flow> children, std::uint64_t wanted);

Flow evaluate(Context& context, const plan::Evaluate& evaluate, Flow input);

Flow expand(Context& context, const plan::Expand& step, Flow input, const Needed& needed);

Flow window(Context& context, const plan::Window& window, Flow input);

}  // namespace pg_gpu::engine
