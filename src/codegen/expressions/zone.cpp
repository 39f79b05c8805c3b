#include "codegen/expressions/zone.h"

#include <algorithm>

#include "codegen/expressions/calendar.h"
#include "codegen/expressions/texts.h"
#include "codegen/ir/integers.h"

namespace pg_gpu::codegen {
namespace {

using plan::ZoneChange;

constexpr Bounds listed{plan::first_listed_instant, plan::end_of_listed_instants - 1};

// Moves a time by whole cycles of the calendar, to where the zone's changes are listed.
Term folded(Block& block, const Term& time) {
  const Term cycle = literal(plan::cycle_microseconds);
  Term result = time;
  if (time.bounds.min < listed.min) {
    const Term before = remainder(block, subtract(block, literal(listed.min - 1), time), cycle);
    const Term moved = subtract(block, literal(listed.min + plan::cycle_microseconds - 1), before);
    result = select(block, compare(block, time, plan::Function::less, literal(listed.min)), moved,
                    result);
  }
  if (time.bounds.max > listed.max) {
    const Term after = remainder(block, subtract(block, time, literal(listed.max + 1)), cycle);
    const Term moved = add(block, literal(listed.max + 1 - plan::cycle_microseconds), after);
    result = select(block, compare(block, time, plan::Function::greater, literal(listed.max)),
                    moved, result);
  }
  return assume(block, result, listed);
}

}  // namespace

Zone::Zone(Scope& scope, std::string_view changes)
    : scope_(scope), changes_(changes.size() / sizeof(ZoneChange)) {
  changes.copy(reinterpret_cast<char*>(changes_.data()), changes_.size() * sizeof(ZoneChange));
}

Zone::Zone(Scope& scope, const Value& changes)
    : scope_(scope), address_(text_address(scope.block, changes)) {}

// The kernel searches only the changes that lie within the data's range, which are often a few.
Term Zone::offset(const Term& time, bool is_local) const {
  Block& block = scope_.block;
  if (changes_.size() == 1) return constant(block, changes_[0].offset);
  const Term sought = folded(block, time);
  if (address_) {
    return block.define(Word::i64, {-plan::listing_margin, plan::listing_margin},
                        is_local ? Op::own_offset_when_showing : Op::own_offset_at,
                        {*address_, sought});
  }
  const auto first_after = [&](Int128 instant) {
    return std::partition_point(changes_.begin() + 1, changes_.end(),
                                [&](const ZoneChange& change) { return change.at <= instant; });
  };
  const std::vector<ZoneChange> near(first_after(sought.bounds.min - plan::listing_margin) - 1,
                                     first_after(sought.bounds.max + plan::listing_margin));
  Bounds offsets{near[0].offset, near[0].offset};
  for (const ZoneChange& change : near) offsets = hull(offsets, {change.offset, change.offset});
  Arguments& arguments = block.arguments();
  const Term changes = arguments.word(scope_.environment.place_array(near));
  return block.define(Word::i64, offsets, is_local ? Op::offset_when_showing : Op::offset_at,
                      {changes, arguments.word(near.size()), sought});
}

Term Zone::to_local(const Term& instant) const {
  if (changes_.empty() && !address_) return instant;
  const Term local = add(scope_.block, instant, offset(instant, false));
  return require(scope_.block, local, finite_timestamps, kernel::out_of_range);
}

Term Zone::to_universal(const Term& local) const {
  if (changes_.empty() && !address_) return local;
  const Term instant = subtract(scope_.block, local, offset(local, true));
  return require(scope_.block, instant, finite_timestamps, kernel::out_of_range);
}

}  // namespace pg_gpu::codegen
