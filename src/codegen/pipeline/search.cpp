#include "codegen/pipeline/search.h"

#include <fmt/format.h>

namespace pg_gpu::codegen {

Term first_place_not(Scope& scope, const PlacedColumn& column, const Term& start, const Term& end,
                     const std::function<Flag(const Value&)>& holds) {
  Block& block = scope.block;
  const std::string first = fmt::format("first{}", block.text().size());
  block.line(fmt::format("u32 {} = {};", first, start.text));
  scope.nested(fmt::format("for (u32 end = {1}; {0} < end;)", first, end.text), [&] {
    block.line(fmt::format("const u32 middle = {0} + (end - {0}) / 2;", first));
    const Flag earlier = holds(read_at(block, column, "middle", never));
    block.line(fmt::format("if ({}) {} = middle + 1; else end = middle;", earlier, first));
  });
  return block.define(hull(start.bounds, end.bounds), first);
}

}  // namespace pg_gpu::codegen
