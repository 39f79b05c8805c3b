#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "engine/exec/context.h"
#include "engine/exec/flow.h"
#include "engine/storage/spilled_rows.h"

namespace pg_gpu::engine::out_of_core {

// Which columns have had NULLs, or more than one value, in a run's pieces with these kinds of
// columns. Later pieces allow for the same: each mixture would otherwise need kernels of its own.
using FormsSeen = std::map<std::vector<plan::Kind>, std::vector<codegen::PartLayout>>;

// Makes one flow of batches, which lasts until the context's scope ends.
class Loader {
 public:
  // The batches have the columns of `form`. With `only`, it loads some of them.
  Loader(Context& context, const SpilledRows& form, const Needed* only);

  void add(const column::Batch& batch);
  std::uint64_t weight() const { return weight_; }
  Flow finish(FormsSeen& seen);

 private:
  struct Loaded {
    std::size_t in_batch;
    std::size_t in_flow;
    std::shared_ptr<GrowingDictionary> dictionary;
  };

  Context& context_;
  std::size_t width_;
  bool ordered_;
  std::vector<Loaded> columns_;
  std::vector<plan::Type> types_;
  std::vector<Chunk> chunks_;
  std::uint64_t weight_ = 0;
};

}  // namespace pg_gpu::engine::out_of_core
