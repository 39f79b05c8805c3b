#pragma once

// A run that does not fit the memory goes through its fragment in pieces. Each piece is a flow, for
// the same operators as in any run; what must wait for later pieces is spilled on the host.

#include <algorithm>
#include <functional>
#include <optional>

#include "device/failure.h"
#include "engine/exec/context.h"
#include "engine/exec/flow.h"
#include "engine/out_of_core/loader.h"
#include "engine/storage/spilled_rows.h"

namespace pg_gpu::engine::out_of_core {

// Takes a piece, which is valid only meanwhile. False if it wants no more.
using Visit = std::function<bool(Flow)>;
// Hands out an operator's rows, in their order if they have one, and at least one piece.
// Returns what the last visit did.
using Pieces = std::function<bool(const Visit&)>;

// How many of a source's rows some work can take at a time, as far as it has found out.
class Pace {
 public:
  explicit Pace(std::uint64_t most_rows = UINT64_MAX) : most_rows_(most_rows) {}

  std::uint64_t rows() const { return std::min(rows_, most_rows_); }
  void failed_at(std::uint64_t rows);
  void succeeded();

 private:
  std::uint64_t most_rows_;
  std::uint64_t rows_ = UINT64_MAX;
  int successes_ = 0;
};

class Workspace {
 public:
  // With a `forced_weight`, for tests, pieces are that small even where larger ones would fit.
  Workspace(Context& run, SpillSpace& space, std::uint64_t piece_weight,
            std::uint64_t forced_weight);

  Context& context;

  // What may be loaded at once, with room left to work on it.
  std::uint64_t piece_weight() const { return piece_weight_; }
  std::uint64_t pieces_handled() const { return pieces_handled_; }
  // What the sides that joins hold beside a piece may still weigh.
  std::uint64_t room_for_joins;
  FormsSeen forms_seen;

  // Until the context's scope ends. With `only`, some of the columns.
  Flow load(const SpilledRows& spilled, const Needed* only = nullptr);
  Pieces pieces_of(const SpilledRows& spilled, const Needed* only = nullptr);

  Rows download(const Flow& flow, std::uint64_t limit = UINT64_MAX);
  void spill(SpilledRows& spilled, Rows rows) {
    this->spill(spilled, std::move(rows), piece_weight_ / 4);
  }
  void spill(SpilledRows& spilled, Rows rows, std::uint64_t block_weight) {
    spilled.add(space_, std::move(rows), block_weight);
  }
  // Hands a flow's rows to `use`, as many at a time as fit.
  bool download_in_parts(const Flow& flow, Pace& pace, const std::function<bool(Rows)>& use);
  SpilledRows collect(const Pieces& pieces);

  // Calls `use(make(flow))`; or, if `make` runs out of memory, does so for parts of the flow, in
  // their order. So `make` must change nothing.
  template <typename Make, typename Use>
  bool in_parts(const Flow& flow, Pace& pace, const Make& make, const Use& use);

 private:
  Flow part_of(const Flow& flow, std::uint64_t first, std::uint64_t count);

  SpillSpace& space_;
  std::uint64_t piece_weight_;
  std::uint64_t most_rows_;
  std::uint64_t pieces_handled_ = 0;
};

template <typename Make, typename Use>
bool Workspace::in_parts(const Flow& flow, Pace& pace, const Make& make, const Use& use) {
  const std::uint64_t total = flow.source->all_rows();
  for (std::uint64_t first = 0;;) {
    const std::uint64_t count = std::min({pace.rows(), most_rows_, total - first});
    const RunMemory::Scope scope(context.memory());
    std::optional<std::invoke_result_t<Make, Flow>> made;
    try {
      const Flow part = count == total ? flow : part_of(flow, first, count);
      // A part of a part is mostly masked, and cuts within cuts would multiply the empty ones.
      if (part.source->visible_rows() == 0 && first + count < total) {
        first += count;
        continue;
      }
      made.emplace(make(part));
    } catch (const device::RunFailure& failure) {
      if (!failure.is_out_of_memory() || count <= 1) throw;
      context.queue().abandon();
      pace.failed_at(count);
      continue;
    }
    if (count == pace.rows()) pace.succeeded();
    ++pieces_handled_;
    if (!use(*std::move(made))) return false;
    first += count;
    if (first == total) return true;
  }
}

}  // namespace pg_gpu::engine::out_of_core
