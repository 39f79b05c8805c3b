#pragma once

// In a shared pool (storage/text_sharing.h) equal texts have one address. So a column whose rows
// all point there is grouped as integers are, and no text is read.

#include <optional>

#include "engine/exec/flow.h"

namespace pg_gpu::engine {

class SharedTexts {
 public:
  // Nothing unless the slot is such a column of the flow's source.
  static std::optional<SharedTexts> of(const Flow& flow, const plan::Expression& slot);

  // Each adds a slot. The second takes the first's values, in any flow of the same run.
  plan::Expression address(Flow& flow) const;
  plan::Expression text_at(Flow& flow, const plan::Expression& address) const;

  // About the fewest that the flow's rows have.
  double distinct_texts(const Flow& flow) const;

 private:
  SharedTexts(plan::Expression slot, const codegen::ColumnLayout& layout, std::uint32_t texts)
      : slot_(std::move(slot)),
        bounds_{layout.values.range.min, layout.values.range.max},
        longest_text_(layout.longest_text),
        texts_(texts) {}

  plan::Expression slot_;
  codegen::Bounds bounds_;
  std::uint32_t longest_text_;
  std::uint32_t texts_;
};

}  // namespace pg_gpu::engine
