#pragma once

#include <span>

#include "cost/model.h"

namespace pg_gpu::cost {

struct Sample {
  Work work;
  double milliseconds = 0;
};

// No weight is fitted to more than so many times its prior, or to less than that part of it.
inline constexpr double greatest_shift = 100;

// Sets the subject's weights in `model` to those that best explain the samples, newest first. A
// weight of which they say nothing keeps its value in `prior`, times the factor by which the other
// weights have moved together.
void fit(Model& model, const Model& prior, Subject subject, std::span<const Sample> samples);

}  // namespace pg_gpu::cost
