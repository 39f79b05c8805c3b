#include "cost/model.h"

#include <algorithm>
#include <numeric>

namespace pg_gpu::cost {

Work& Work::operator+=(const Work& other) {
  for (std::size_t i = 0; i < term_count; ++i) amounts[i] += other.amounts[i];
  return *this;
}

Model Model::prior(DeviceKind kind, unsigned threads) {
  // Threads share the memory's bandwidth, so each further one adds less than the first.
  const double speedup = 1 + 0.6 * (std::max(threads, 1U) - 1);
  Model model;
  std::ranges::transform(terms, model.nanoseconds.begin(), [&](const TermDefinition& term) {
    if (kind == DeviceKind::cuda) return term.on_gpu;
    return term.is_shared_out ? term.on_host / speedup : term.on_host;
  });
  return model;
}

double Model::milliseconds(const Work& work) const {
  return std::transform_reduce(nanoseconds.begin(), nanoseconds.end(), work.amounts.begin(), 0.0) /
         1e6;
}

}  // namespace pg_gpu::cost
