#include "codegen/pipeline/totals.h"

#include <algorithm>

#include "codegen/expressions/intervals.h"
#include "codegen/expressions/lower.h"
#include "codegen/expressions/texts.h"
#include "codegen/ir/integers.h"
#include "codegen/pipeline/key_packing.h"
#include "column/column.h"

namespace pg_gpu::codegen {
namespace {

using kernel::Merge;
using plan::AggregateFunction;
using plan::Kind;

Term update_of(Block& block, const Flag& counted, const Operand& value) {
  const Operand bits = block.convert(value, Word::i64);
  return {counted == always ? bits : block.compute(Op::select, {counted, bits, literal(0)}),
          bounds_of<std::int64_t>};
}

GroupReader<Term> signed_total(std::size_t word, Bounds bounds) {
  return [word, bounds](const Group& group) {
    return group.scope.block.define(bounds, group.total(word));
  };
}

// Whether PostgreSQL's running sum (or its sum of squares, in an average) overflows depends on the
// order of the rows. With no value past this limit, it cannot.
double safe_magnitude(Kind kind, bool average) {
  if (kind == Kind::float32) return average ? 1e38 : 1e25;
  return average ? 1e135 : 1e290;
}

void fail_if_huge(Block& block, const Value& value, bool average) {
  const double limit = safe_magnitude(value.type.kind, average);
  if (value.term.bounds.magnitude() < column::ordered_bits(limit, value.type.kind)) return;
  const Flag is_huge = compare(block, block.compute(Op::magnitude, {value.term}),
                               plan::Function::greater, float_literal(limit));
  block.fail_if(block.both(is_huge, negation(block.test(Op::is_infinite, {value.term}))),
                kernel::too_wide);
}

}  // namespace

Totals::Totals(Scope& scope, bool grouped, double row_bound)
    : scope_(scope),
      block_(scope.block),
      grouped_(grouped),
      row_bound_(static_cast<Int128>(std::clamp(row_bound, 1.0, most_rows))) {}

std::size_t Totals::word(Merge merge, const Flag& counted, const Operand& value) {
  const Term update = update_of(block_, counted, value);
  for (std::size_t i = 0; i < updates_.size(); ++i) {
    if (merges_[i] == merge && updates_[i] == update) return i;
  }
  merges_.push_back(merge);
  updates_.push_back(update);
  return updates_.size() - 1;
}

bool fits_a_total(const ColumnLayout& layout) {
  const auto size = [](const PartLayout& part) {
    return Bounds{part.range.min, part.range.max}.size();
  };
  return size(layout.values) <= (UInt128{1} << 64) / size(layout.representations);
}

GroupReader<Term> Totals::count(const Flag& counted) {
  // One more, so that a count past the bound can be seen.
  return signed_total(word(Merge::add, counted, literal(1)), {0, row_bound_ + 1});
}

// Zeros are never added to a table, so a word that only some rows count in costs the others
// nothing.
std::vector<std::size_t> Totals::occupancy_words() {
  const auto counts_all = std::ranges::find(updates_, update_of(block_, always, literal(1)));
  if (counts_all != updates_.end() || !nonzero_sum_) return {word(Merge::add, always, literal(1))};
  const auto& [index, term, counted] = *nonzero_sum_;
  const Flag adds = block_.both(counted, within(block_, term, {1, widest.max}));
  if (adds == always) return {index};
  return {index, word(Merge::add, negation(adds), literal(1))};
}

GroupReader<Term> Totals::greatest(const Term& term, const Flag& counted) {
  const Bounds bounds = term.bounds;
  if (bounds.is_point()) return [bounds](const Group&) { return literal(bounds.min); };
  const Ordinals ordinals{bounds};
  const std::size_t index = word(Merge::max, counted, ordinals.of(block_, term, never));
  return [ordinals, index](const Group& group) {
    Block& block = group.scope.block;
    const Bounds numbers{0, ordinals.bounds.max - ordinals.bounds.min};
    Operand number = group.total(index);
    if (word_for(numbers) == Word::i128) number = block.compute(Op::unsigned_to_i128, {number});
    return ordinals.term_at(block, block.define(numbers, number));
  };
}

// A value that could overflow a word is summed in several, each with some of its bits and with room
// for all carries. So no word needs another, and each can be added atomically.
GroupReader<Term> Totals::exact_sum(const Term& term, const Flag& counted) {
  // Only two sizes, or each bound would call for a kernel of its own.
  const int limb_bits =
      63 - (row_bound_ >> 32 == 0 ? 32 : bit_length(static_cast<Int128>(most_rows)));
  const auto summed = [&](const Term& limb) {
    const Bounds bounds = hull(limb.bounds, {0, 0});
    const std::size_t index = word(Merge::add, counted, limb);
    const bool is_best = counted == always && limb.bounds.min > 0;
    if (!nonzero_sum_ || is_best) nonzero_sum_ = {index, limb, counted};
    return signed_total(index, {bounds.min * row_bound_, bounds.max * row_bound_});
  };
  if (term.bounds.magnitude() <= bounds_of<std::int64_t>.max / row_bound_) return summed(term);
  return [low = summed(low_bits(block_, term, limb_bits)),
          high = exact_sum(high_bits(block_, term, limb_bits), counted),
          limb_bits](const Group& group) {
    Block& block = group.scope.block;
    const Term shifted = multiply(block, high(group), literal(Int128{1} << limb_bits));
    return add(block, shifted, low(group));
  };
}

GroupReader<Term> Totals::float_sum(const Value& value, const Flag& counted, bool average) {
  fail_if_huge(block_, value, average);
  const std::size_t index =
      word(Merge::add_float, counted, block_.compute(Op::float_bits, {value.term}));
  const auto total = [index](const Group& group) {
    return group.scope.block.compute(Op::float_of_bits, {group.total(index)});
  };
  if (average) {
    return [total, rows = count(counted)](const Group& group) {
      const Term divisor = rows(group);
      return define_float(group.scope.block, Kind::float64,
                          float_quotient(group.scope.block, total(group), divisor));
    };
  }
  // PostgreSQL's sum starts with the first value, not with 0, so it is -0 if all values are.
  const Flag other = negation(within(block_, stored_form(block_, value), {-1, -1}));
  const Term mark = other == always ? literal(1) : boolean(other).term;
  return [total, any_other = greatest(mark, counted), kind = value.type.kind](const Group& group) {
    Block& block = group.scope.block;
    return define_float(
        block, kind,
        block.compute(Op::select, {any_other(group), total(group), float_literal(-0.0)}));
  };
}

GroupReader<Value> Totals::sum(const plan::AggregateCall& call, const Value& value,
                               const Flag& counted) {
  const plan::Type type = call.type;
  if (plan::is_float(type.kind)) {
    return [type, total = float_sum(value, counted, call.function == AggregateFunction::average)](
               const Group& group) { return make_value(type, total(group), never); };
  }
  if (type.kind == Kind::interval) return interval_sum(value, counted);
  const Flag finite = within(block_, value.term, finite_numerics);
  return
      [type, scale = value.scale,
       total = exact_sum(assume(block_, value.term, finite_numerics), block_.both(counted, finite)),
       special = finite == always ? nullptr
                                  : special_sum(value.term, block_.both(counted, negation(finite))),
       representation = greatest(value.representation, counted)](const Group& group) {
        Block& block = group.scope.block;
        Value result = make_value(
            type, require(block, total(group), bounds_of_kind(type.kind), kernel::too_wide), never);
        if (special) {
          const Term digits = special(group);
          result.term = select(block, compare(block, digits, plan::Function::not_equal, literal(0)),
                               digits, result.term);
        }
        result.scale = scale;
        result.representation = representation(group);
        return result;
      };
}

// Of NaNs and infinities; 0 if there are none.
GroupReader<Term> Totals::special_sum(const Term& digits, const Flag& counted) {
  const std::size_t index =
      word(Merge::add_float, counted,
           block_.compute(Op::float_bits, {block_.compute(Op::stand_in, {digits})}));
  return [index](const Group& group) {
    Block& block = group.scope.block;
    const Term bits = group.total(index);
    const Operand special =
        block.compute(Op::special_digits, {block.compute(Op::float_of_bits, {bits})});
    return block.define({-plan::infinite_digits, plan::nan_digits}, Op::select,
                        {bits, special, literal(0)});
  };
}

GroupReader<Value> Totals::interval_sum(const Value& value, const Flag& counted) {
  const IntervalParts parts = parts_of(block_, value);
  const auto total = [&](const Term& part) -> GroupReader<Term> {
    if (part.bounds.magnitude() == 0) return [](const Group&) { return literal(0); };
    return exact_sum(part, counted);
  };
  return [months = total(parts.months), days = total(parts.days),
          time = total(parts.microseconds)](const Group& group) {
    return interval_of(group.scope.block, {months(group), days(group), time(group)});
  };
}

// The representation rides along as the lowest digit, so that it is the chosen value's own.
GroupReader<Value> Totals::extreme_number(const Value& value, const Term& term, const Flag& counted,
                                          bool least) {
  const Ordinals representations{value.representation.bounds};
  const auto radix = static_cast<Int128>(representations.size());
  const Bounds fits{bounds_of<std::int64_t>.min / radix,
                    (bounds_of<std::int64_t>.max + 1) / radix - 1};
  const Term checked =
      term.bounds.size() > fits.size() ? require(block_, term, fits, kernel::too_wide) : term;
  const Ordinals ordinals{checked.bounds, false, least};
  Term number = ordinals.of(block_, checked, never);
  if (radix > 1) {
    number = add(block_, multiply(block_, number, literal(radix)),
                 representations.of(block_, value.representation, never));
  }
  return [value, representations, radix, ordinals,
          best = greatest(number, counted)](const Group& group) {
    Block& block = group.scope.block;
    Term found = best(group);
    Value result = value;
    result.representation = literal(representations.bounds.min);
    if (radix > 1) {
      result.representation =
          representations.term_at(block, remainder(block, found, literal(radix)));
      found = divide(block, found, literal(radix));
    }
    result.term = from_stored_form(block, value.type.kind, ordinals.term_at(block, found));
    return result;
  };
}

GroupReader<Value> Totals::extreme(const plan::AggregateCall& call, const Value& value,
                                   const Flag& counted) {
  const bool least = call.function == AggregateFunction::min;
  if (value.type.kind != Kind::text || call.function == AggregateFunction::any_value) {
    return extreme_number(value, stored_form(block_, value), counted, least);
  }
  if (value.dictionary) {
    return [collation = call.collation,
            ranked = extreme_number(value, rank_of(scope_, value, call.collation), counted, least)](
               const Group& group) {
      Value result = ranked(group);
      result.term = code_at_rank(group.scope, *result.dictionary, result.term, collation);
      return result;
    };
  }
  if (call.collation != plan::bytewise) throw std::logic_error("a collated text has no ranks");
  const std::size_t index =
      word(least ? Merge::least_text : Merge::greatest_text, counted, value.term);
  return [value, index](const Group& group) {
    return value.with(group.scope.block.define(addresses, group.total(index)), never);
  };
}

GroupReader<Value> Totals::aggregate(const plan::AggregateCall& call, const IsNew& is_new) {
  Flag counted = call.filter ? is_true(block_, lower(scope_, *call.filter)) : always;
  Guard guard(block_, counted);
  const Value value = call.argument ? lower(scope_, *call.argument) : boolean(always);
  counted = block_.both(counted, negation(value.null));
  guard.narrow(counted);
  if (call.distinct) {
    std::vector<Value> values{value.with(value.term, never)};
    for (const plan::Expression& each : call.distinct_with) values.push_back(lower(scope_, each));
    counted = is_new(values, counted);
    guard.narrow(counted);
  }
  if (call.function == AggregateFunction::count) {
    return [rows = count(counted)](const Group& group) {
      return make_value({Kind::int64}, rows(group), never);
    };
  }
  const bool is_sum =
      call.function == AggregateFunction::sum || call.function == AggregateFunction::average;
  const GroupReader<Term> rows = grouped_ && counted == always ? nullptr : count(counted);
  return [rows, read = is_sum ? sum(call, value, counted)
                              : extreme(call, value, counted)](const Group& group) {
    Value result = read(group);
    result.null =
        rows ? compare(group.scope.block, rows(group), plan::Function::equal, literal(0)) : never;
    return result;
  };
}

}  // namespace pg_gpu::codegen
