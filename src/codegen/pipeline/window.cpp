#include "codegen/pipeline/window.h"

#include <algorithm>

#include "codegen/expressions/comparisons.h"
#include "codegen/expressions/lower.h"
#include "codegen/ir/integers.h"
#include "codegen/pipeline/search.h"

namespace pg_gpu::codegen {
namespace {

using plan::FrameEdge;
using plan::Kind;
using plan::WindowFunction;

Term next(Block& block, const Term& term) { return add(block, term, literal(1)); }

Term size_of(Block& block, const WindowRow::Span& span) {
  return subtract(block, span.end, span.start);
}

Value ratio(Block& block, const Term& part, const Term& whole) {
  const Operand share =
      block.compute(Op::select, {compare(block, whole, plan::Function::greater, literal(0)),
                                 float_quotient(block, part, whole), literal(0)});
  return make_value({Kind::float64}, define_float(block, Kind::float64, share), never);
}

}  // namespace

WindowRow::WindowRow(Scope& scope, const WindowRows& rows)
    : scope_(scope),
      block_(scope.block),
      rows_(rows),
      places_{0, rows.rows},
      place_(block_.define(places_, block_.chunk_row())) {}

WindowRow::Span WindowRow::equal_rows(WindowRows::Key key) {
  Arguments& arguments = block_.arguments();
  if (key.words == 0) {
    const Term rows = arguments.word(rows_.rows, "rows");
    return {block_.define(places_, literal(0)), block_.define(places_, rows)};
  }
  const Term edges = arguments.word(key.edges, "edges");
  const Term row = block_.chunk_row();
  return {block_.define(places_, Op::start_of_key, {edges, row}),
          block_.define(places_, Op::end_of_key, {edges, row})};
}

WindowRow::Span WindowRow::frame() {
  const Term start = edge(rows_.frame.start, false);
  return {start, edge(rows_.frame.end, true)};
}

std::vector<WindowRow::Span> WindowRow::frame_parts() {
  using plan::Exclusion;
  const Span whole = frame();
  const auto part = [&](const Term& start, const Term& end) {
    const Term first = greater_of(block_, start, whole.start);
    return Span{first, greater_of(block_, first, lesser_of(block_, end, whole.end))};
  };
  const Exclusion exclusion = rows_.frame.exclusion;
  if (exclusion == Exclusion::nothing)
    return {{whole.start, greater_of(block_, whole.start, whole.end)}};
  const Span own{place_, next(block_, place_)};
  const Span gap = exclusion == Exclusion::own_row ? own : peers();
  std::vector<Span> parts{part(whole.start, gap.start)};
  if (exclusion == Exclusion::other_peers) parts.push_back(part(own.start, own.end));
  parts.push_back(part(gap.end, whole.end));
  return parts;
}

Term WindowRow::edge(const plan::FrameBound& bound, bool is_end) {
  if (bound.edge == FrameEdge::value) return edge_at_value(bound.offset.value(), is_end);
  const Span span = bound.edge == FrameEdge::peers ? peers() : partition();
  if (bound.edge != FrameEdge::rows) return is_end ? span.end : span.start;
  Term place = is_end ? next(block_, place_) : place_;
  if (!bound.offset) return place;
  const Value offset = lower(scope_, *bound.offset);
  block_.fail_if(offset.null, kernel::out_of_range);
  place = add(block_, place, offset.term);
  place =
      select(block_, compare(block_, place, plan::Function::less, span.start), span.start, place);
  place =
      select(block_, compare(block_, place, plan::Function::greater, span.end), span.end, place);
  return assume(block_, place, places_);
}

// A NULL is within any distance of another, and of no value.
Term WindowRow::edge_at_value(const plan::Expression& limit, bool is_end) {
  const plan::SortKey& ordering = rows_.frame.ordering.value();
  const Value bound = lower(scope_, limit);
  const plan::Function less = is_end ? plan::Function::less_equal : plan::Function::less;
  const Span all = partition();
  const Term found =
      first_place_not(scope_, rows_.ordering, all.start, all.end, [&](const Value& other) {
        const Flag earlier =
            compare_values(block_, other, ordering.descending ? mirrored(less) : less, bound);
        return ordering.nulls_first ? block_.either(other.null, earlier)
                                    : block_.both(negation(other.null), earlier);
      });
  return select(block_, bound.null, is_end ? peers().end : peers().start, found);
}

Value WindowRow::positive(const plan::Expression& count) {
  const Value value = lower(scope_, count);
  const Guard present(block_, negation(value.null));
  return value.with(require(block_, value.term, {1, widest.max}, kernel::out_of_range), value.null);
}

// The first buckets take the remainder, a row each.
Value WindowRow::ntile(const Value& buckets) {
  const Term total = size_of(block_, partition());
  const Term index = subtract(block_, place_, partition().start);
  const Term small = divide(block_, total, buckets.term);
  const Term large_buckets = remainder(block_, total, buckets.term);
  const Term in_large = multiply(block_, large_buckets, next(block_, small));
  const Term bucket =
      select(block_, compare(block_, index, plan::Function::less, in_large),
             divide(block_, index, next(block_, small)),
             add(block_, large_buckets, divide(block_, subtract(block_, index, in_large), small)));
  return make_value({Kind::int32}, assume(block_, next(block_, bucket), places_), buckets.null);
}

Value WindowRow::ranking(const plan::WindowCall& call) {
  const auto within_partition = [&](const Term& place) {
    return assume(block_, subtract(block_, place, partition().start), places_);
  };
  switch (call.function) {
    case WindowFunction::row_number:
      return make_value(call.type, next(block_, within_partition(place_)), never);
    case WindowFunction::rank:
      return make_value(call.type, next(block_, within_partition(peers().start)), never);
    case WindowFunction::percent_rank: {
      const Term others = subtract(block_, size_of(block_, partition()), literal(1));
      return ratio(block_, within_partition(peers().start), others);
    }
    case WindowFunction::cume_dist: {
      const Term total = size_of(block_, partition());
      return ratio(block_, within_partition(peers().end), total);
    }
    default: return ntile(positive(call.arguments.at(0)));
  }
}

Value WindowRow::place_in_frame(Term skipped, bool from_end) {
  std::vector<Span> parts = frame_parts();
  if (from_end) std::ranges::reverse(parts);
  Term place = literal(0);
  Flag missing = always;
  for (const Span& part : parts) {
    const Term own = from_end ? subtract(block_, part.end, next(block_, skipped))
                              : add(block_, part.start, skipped);
    place = select(block_, missing, own, place);
    skipped = subtract(block_, skipped, size_of(block_, part));
    missing =
        block_.both(missing, compare(block_, skipped, plan::Function::greater_equal, literal(0)));
  }
  return make_value({Kind::int64}, assume(block_, place, places_), missing);
}

Value WindowRow::chosen_place(const plan::WindowCall& call) {
  const bool is_relative =
      call.function == WindowFunction::lag || call.function == WindowFunction::lead;
  Value distance = make_value({Kind::int32}, literal(1), never);
  if (call.arguments.size() > 1) {
    distance = is_relative ? lower(scope_, call.arguments[1]) : positive(call.arguments[1]);
  }
  if (!is_relative) {
    const Value place = place_in_frame(subtract(block_, distance.term, literal(1)),
                                       call.function == WindowFunction::last_value);
    return place.with(place.term, block_.either(distance.null, place.null));
  }
  const Span span = partition();
  const Term place = call.function == WindowFunction::lag ? subtract(block_, place_, distance.term)
                                                          : add(block_, place_, distance.term);
  const Flag too_early = compare(block_, place, plan::Function::less, span.start);
  const Flag outside =
      block_.either(too_early, compare(block_, place, plan::Function::greater_equal, span.end));
  return make_value({Kind::int64}, assume(block_, place, places_),
                    block_.either(distance.null, outside));
}

Value WindowRow::percentile(const plan::WindowCall& call, const PlacedColumn& column) {
  const Value fraction = lower(scope_, call.arguments.at(1));
  Span values = partition();
  if (column.layout.values.range.has_nulls) {
    values.end = first_place_not(scope_, column, values.start, values.end,
                                 [](const Value& v) { return negation(v.null); });
  }
  const Term count = size_of(block_, values);
  const Flag not_negative =
      compare(block_, fraction.term, plan::Function::greater_equal, literal(0));
  const Flag valid = block_.both(
      not_negative, compare(block_, fraction.term, plan::Function::less_equal, literal(1)));
  block_.fail_if(block_.both(negation(fraction.null), negation(valid)), kernel::out_of_range);
  const Flag missing = block_.either(block_.either(fraction.null, negation(valid)),
                                     compare(block_, count, plan::Function::equal, literal(0)));

  const bool discrete = call.function == WindowFunction::percentile_disc;
  const Operand steps = block_.compute(Op::subtract, {count, literal(discrete ? 0 : 1)});
  const Operand exact = block_.compute(
      Op::select, {missing, literal(0), block_.compute(Op::multiply, {fraction.term, steps})});
  const Term floor = block_.define(places_, exact);
  const Flag whole = compare(block_, floor, plan::Function::equal, exact);
  const auto value_at = [&](const Operand& index) {
    return read_at(block_, column, block_.compute(Op::add, {values.start, index}), missing);
  };
  if (discrete) {
    const Flag steps_back =
        block_.both(whole, compare(block_, floor, plan::Function::greater, literal(0)));
    return value_at(block_.compute(Op::subtract, {floor, steps_back}));
  }
  Value low = value_at(floor);
  Value high = value_at(block_.compute(Op::add, {floor, negation(whole)}));
  if (call.function == WindowFunction::percentile_below) return low;
  if (call.function == WindowFunction::percentile_above) return high;
  const Operand rise =
      block_.compute(Op::multiply, {block_.compute(Op::subtract, {exact, floor}),
                                    block_.compute(Op::subtract, {high.term, low.term})});
  const Operand between =
      block_.compute(Op::select, {whole, low.term, block_.compute(Op::add, {low.term, rise})});
  return low.with(define_float(block_, Kind::float64, between), low.null);
}

Group WindowRow::totals(const std::vector<kernel::TotalTree>& trees,
                        const std::vector<Span>& spans) {
  return {
      scope_, [&block = block_, trees, spans](std::size_t index) {
        const kernel::TotalTree& tree = trees.at(index);
        const Term merge = literal(static_cast<int>(tree.merge));
        Arguments& arguments = block.arguments();
        std::optional<Term> total;
        for (const Span& span : spans) {
          const Term own = block.define(bounds_of<std::int64_t>, Op::tree_total,
                                        {merge, arguments.word(tree.leaves, "leaves"),
                                         arguments.word(tree.branches, "branches"),
                                         arguments.word(tree.rows, "rows"), span.start, span.end});
          total =
              total ? block.define(bounds_of<std::int64_t>, Op::merged, {merge, *total, own}) : own;
        }
        return total.value();
      }};
}

}  // namespace pg_gpu::codegen
