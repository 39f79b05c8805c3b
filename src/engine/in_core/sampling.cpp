#include "engine/in_core/sampling.h"

#include <algorithm>

#include "engine/exec/download.h"
#include "engine/exec/materialize.h"
#include "engine/operators/operators.h"

namespace pg_gpu::engine {

std::uint64_t estimate_rows(Context& context, Flow flow) {
  constexpr std::uint64_t sample_rows = 1 << 18;
  const std::uint64_t all_rows = flow.source->all_rows();
  if (all_rows == 0) return 0;
  auto sample = std::make_shared<Relation>();
  sample->layouts = flow.source->layouts;
  sample->chunks = flow.source->chunks;
  for (Chunk& chunk : sample->chunks) {
    chunk.rows = std::min<std::uint64_t>(chunk.rows, chunk.rows * sample_rows / all_rows + 1);
  }
  flow.source = sample;

  const plan::Aggregate count{
      0, {}, {{plan::AggregateFunction::count, {plan::Kind::int64}, {}, {}}}};
  const Table counted = materialize(context, aggregate(context, count, std::move(flow), 1));
  const std::int64_t passed = download(context, counted).columns[0].integer(0).value();
  // None in the sample is no proof of none at all.
  return (2 * passed + 1) * all_rows / (2 * sample->all_rows());
}

}  // namespace pg_gpu::engine
