#pragma once

// Semi-naive evaluation: each step is a run of ordinary operators over the latest level alone.

#include <functional>
#include <optional>

#include "engine/operators/operators.h"

namespace pg_gpu::engine {

// Gives the rows that come of a level.
using RecursiveStep = std::function<Flow(Flow level)>;

// Throws once it has passed the run's time for a recursion.
Flow recurse(Context& context, const plan::Recursion& recursion, Flow anchor,
             const RecursiveStep& step);

// A join in a recursion's step, of which one side is the same in all steps.
class IteratedJoin {
 public:
  explicit IteratedJoin(bool left_is_fixed) : left_is_fixed_(left_is_fixed) {}

  Flow join(Context& context, const plan::Join& step, Flow left, Flow right, const Needed& needed);

 private:
  bool is_worth_building(const plan::Join& step, const Flow& fixed, const Flow& other) const;

  bool left_is_fixed_;
  int steps_ = 0;
  bool may_fit_ = true;
  std::optional<LastingSide> built_;
};

}  // namespace pg_gpu::engine
