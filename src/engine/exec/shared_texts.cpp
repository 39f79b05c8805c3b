#include "engine/exec/shared_texts.h"

#include <algorithm>

#include "codegen/expressions/lower.h"

namespace pg_gpu::engine {

using codegen::Value;
using plan::Expression;

std::optional<SharedTexts> SharedTexts::of(const Flow& flow, const Expression& slot) {
  const Relation& source = *flow.source;
  if (slot.function != plan::Function::column || slot.index >= source.layouts.size() ||
      !source.layouts[slot.index].is_plain_text() || source.chunks.empty()) {
    return std::nullopt;
  }
  const StoredColumn& first = *source.chunks.front().columns.at(slot.index);
  const auto has_only_that_pool = [&](const Chunk& chunk) {
    const StoredColumn& own = *chunk.columns.at(slot.index);
    return own.shares_texts() && own.has_one_pool() && own.pool().data() == first.pool().data();
  };
  if (!std::ranges::all_of(source.chunks, has_only_that_pool)) return std::nullopt;
  return SharedTexts(slot, source.layouts[slot.index], first.distinct_texts);
}

Expression SharedTexts::address(Flow& flow) const {
  constexpr plan::Type type{plan::Kind::int64};
  const auto read = [type, slot = slot_, bounds = bounds_](codegen::Scope& scope) {
    const Value text = lower(scope, slot);
    return make_value(type, scope.block.define(codegen::Word::i64, bounds, text.term), text.null);
  };
  return flow.pipeline.add_slot(type, {read, false});
}

Expression SharedTexts::text_at(Flow& flow, const Expression& address) const {
  const auto read = [type = slot_.type, longest = longest_text_, address](codegen::Scope& scope) {
    const Value number = lower(scope, address);
    Value text = make_value(
        type, scope.block.define(codegen::Word::i64, codegen::addresses, number.term), number.null);
    text.longest_text = longest;
    return text;
  };
  return flow.pipeline.add_slot(slot_.type, {read, false});
}

double SharedTexts::distinct_texts(const Flow& flow) const {
  return texts_ * std::min(flow.estimated_rows / static_cast<double>(flow.source->all_rows()), 1.0);
}

}  // namespace pg_gpu::engine
