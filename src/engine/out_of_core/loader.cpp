#include "engine/out_of_core/loader.h"

#include <algorithm>

#include "engine/storage/conform.h"
#include "engine/storage/storage.h"

namespace pg_gpu::engine::out_of_core {

Loader::Loader(Context& context, const SpilledRows& form, const Needed* only)
    : context_(context), width_(form.present.size()), ordered_(form.ordered) {
  for (std::size_t place = 0, next = 0; place < width_; ++place) {
    if (!form.present[place]) continue;
    if (only == nullptr || only->at(place)) {
      columns_.push_back(
          {next, place, std::make_shared<GrowingDictionary>(device::Lifetime::work, true)});
      types_.push_back(form.types.at(next));
    }
    ++next;
  }
}

void Loader::add(const column::Batch& batch) {
  context_.queue().wait();  // Which throws once the run is cancelled.
  if (batch.rows == 0) return;
  Chunk& chunk = chunks_.emplace_back();
  chunk.rows = batch.rows;
  Storage storage(context_.queue(), device::Lifetime::work, chunk.rows);
  for (const Loaded& each : columns_) {
    chunk.columns.push_back(storage.store(batch.columns.at(each.in_batch), each.dictionary));
  }
  weight_ += weight_of(batch);
}

Flow Loader::finish(FormsSeen& seen) {
  std::vector<plan::Kind> kinds(types_.size());
  std::ranges::transform(types_, kinds.begin(), &plan::Type::kind);
  std::vector<codegen::PartLayout>& least = seen.try_emplace(kinds, kinds.size()).first->second;
  Flow flow = Flow::over(conformed(context_.queue(), types_, chunks_, {}, least));
  for (std::size_t i = 0; i < least.size(); ++i) {
    const codegen::PartLayout& values = flow.source->layouts[i].values;
    least[i].range.has_nulls |= values.range.has_nulls;
    if (values.width != 0) least[i].width = 1;
  }
  context_.memory().keep(flow.source);
  flow.ordered = ordered_;
  std::vector<std::optional<plan::Expression>> columns(width_);
  for (std::size_t i = 0; i < columns_.size(); ++i) columns[columns_[i].in_flow] = flow.columns[i];
  flow.columns = std::move(columns);
  return flow;
}

}  // namespace pg_gpu::engine::out_of_core
