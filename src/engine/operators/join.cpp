#include <algorithm>
#include <cassert>
#include <cmath>

#include "codegen/expressions/lower.h"
#include "codegen/ir/integers.h"
#include "codegen/pipeline/kernel_writer.h"
#include "codegen/pipeline/row_output.h"
#include "engine/exec/launch.h"
#include "engine/exec/materialize.h"
#include "engine/operators/join_sides.h"
#include "engine/operators/join_table.h"
#include "engine/operators/operators.h"
#include "engine/operators/sorted_side.h"
#include "plan/traversal.h"

namespace pg_gpu::engine {
namespace {

using plan::Expression;
using plan::Function;
using plan::JoinKind;

constexpr plan::Type boolean{plan::Kind::boolean};

struct Side {
  Flow flow;
  std::size_t first_column;      // Among the join's.
  std::vector<Expression> keys;  // Over the flow's slots.
};

std::optional<Expression> over_side(const Expression& expression, const Side& side) {
  return engine::over_side(expression, side.first_column, side.flow.columns.size());
}

std::vector<Inequality> inequalities_of(const plan::Join& join, const Side& build,
                                        const Side& probe) {
  std::vector<Inequality> found;
  for (const Expression& test : join.conditions) {
    if (!is_ordering(test.function) || test.arguments[0].type.kind == plan::Kind::text) continue;
    for (const int place : {0, 1}) {
      const auto built = over_side(test.arguments[place], build);
      const auto probing = over_side(test.arguments[1 - place], probe);
      if (built && probing)
        found.push_back({*built, place == 0 ? test.function : mirrored(test.function), *probing});
    }
  }
  return found;
}

// All that a pair of rows must meet once the table has found it.
std::vector<Expression> conditions_of(const plan::Join& join, const codegen::JoinKey& key,
                                      std::size_t left_columns) {
  if (key.is_exact()) return join.conditions;
  std::vector<Expression> conditions;
  for (const plan::JoinKey& pair : join.keys) {
    const Expression right = shifted(pair.right, left_columns);
    conditions.push_back(pair.nulls_match ? plan::same(pair.left, right)
                                          : plan::predicate(Function::equal, {pair.left, right}));
  }
  conditions.insert(conditions.end(), join.conditions.begin(), join.conditions.end());
  return conditions;
}

// The build side with only those of the join's columns that are needed.
Flow needed_of(Side build, const Needed& needed) {
  const auto first = needed.begin() + static_cast<std::ptrdiff_t>(build.first_column);
  build.flow.keep_only({first, first + std::ssize(build.flow.columns)});
  return std::move(build.flow);
}

// A dimension often has far more keys than its facts use, as a calendar has more years. Without
// those, its table is smaller, and its size tells how many probes will find something.
void keep_within(Flow& build, const Expression& key, column::Range& keys, codegen::Bounds sought) {
  const codegen::Bounds common = clamp({keys.min, keys.max}, sought);
  if (2 * common.size() > codegen::Bounds{keys.min, keys.max}.size()) return;
  const auto is_sought = [key, common](codegen::Scope& scope) {
    const codegen::Value value = lower(scope, key);
    return codegen::boolean(within(scope.block, value.term, common), value.null);
  };
  const bool prefilterable =
      key.function == Function::column && build.pipeline.is_prefilterable(key);
  build.pipeline.add_step(
      codegen::Condition{build.pipeline.add_slot(boolean, {is_sought, prefilterable})});
  keys = {common.min, common.max, keys.has_nulls};
}

bool wants_one_match(JoinKind kind) { return kind != JoinKind::inner && kind != JoinKind::left; }

// Makes the probing side's flow that of the join.
void add_probe(Context& context, JoinKind kind, Side& probe, const Side& build,
               const SortedSide& found, const std::vector<Expression>& conditions) {
  const auto& [built, sought] = found;
  Flow& flow = probe.flow;
  const codegen::JoinTable& table = built.table;
  flow.pipeline.add_step(codegen::Probe{table, kind, sought, {}});
  flow.held.insert(flow.held.end(), built.arrays.begin(), built.arrays.end());
  const double fewest_copies = plan::keeps_unmatched(kind) ? 1 : 0;
  if (!table.unique && !wants_one_match(kind)) {
    const double copies = std::max<double>(table.rows, fewest_copies);
    flow.row_bound *= copies;
    flow.fan_out *= copies;
  }
  if (table.rows == 0 && !plan::keeps_unmatched(kind) && !context.request().count_rows)
    flow.known_empty = true;

  std::vector<std::optional<Expression>> joined;
  Flow::Joined probed{flow.pipeline.steps().size() - 1, built.rows.rows,
                      plan::keeps_unmatched(kind)};
  const bool has_plain_text = std::ranges::any_of(
      built.rows.columns,
      [](const ColumnPointer& each) { return each && each->layout.is_plain_text(); });
  for (const ColumnPointer& column : built.rows.columns) {
    joined.emplace_back();
    if (!column) continue;
    joined.back() = flow.pipeline.add_joined_column(flow.hold(*column));
    if (has_plain_text) probed.columns.emplace(joined.back()->index, column->placed());
  }
  if (has_plain_text) flow.joined.push_back(std::move(probed));
  const auto place =
      build.first_column < probe.first_column ? flow.columns.begin() : flow.columns.end();
  flow.columns.insert(place, joined.begin(), joined.end());
  for (const Expression& condition : conditions)
    flow.pipeline.add_match_condition(flow.bind(condition));
}

// Builds a table of one side, and makes the other's flow that of the join, whose kind here speaks
// of the probing side as the left one. Returns the rows of the table; or, if it `may_decline`,
// nothing where the other side had better be built, and then leaves both as they were.
std::optional<Table> build_and_add_probe(Context& context, const plan::Join& join, JoinKind kind,
                                         Side& probe, const Side& build, Needed needed,
                                         bool may_decline = false) {
  const bool has_marks = kind != join.kind;  // So the rows that meet nothing are wanted too.
  Flow written = build.flow;
  double sought_keys = INFINITY;
  std::vector<codegen::JoinKey::Part> parts;
  for (std::size_t i = 0; i < join.keys.size(); ++i) {
    codegen::JoinKey::Part& part = parts.emplace_back();
    part.built = codegen::describe(build.flow.pipeline, context, build.keys[i]);
    part.nulls_match = join.keys[i].nulls_match;
    const bool is_counted = plan::is_whole_number(part.built.type.kind) && !part.nulls_match;
    if (!part.built.dictionary && !is_counted) continue;
    const codegen::ColumnLayout probing =
        codegen::describe(probe.flow.pipeline, context, probe.keys[i]);
    part.probing_dictionary = probing.dictionary;
    if (!is_counted) continue;
    const codegen::Bounds sought{probing.values.range.min, probing.values.range.max};
    if (!has_marks) keep_within(written, build.keys[i], part.built.values.range, sought);
    if (join.keys.size() == 1) sought_keys = static_cast<double>(sought.size());
  }
  const auto key = std::make_shared<const codegen::JoinKey>(parts);
  const std::vector<Expression> conditions =
      conditions_of(join, *key, std::max(probe.first_column, build.first_column));
  for (const Expression& condition : conditions) add_needs(needed, condition);
  written = needed_of({std::move(written), build.first_column, {}}, needed);
  const auto inequalities =
      join.keys.empty() ? inequalities_of(join, build, probe) : std::vector<Inequality>();
  SortedSide found{{}, probe.keys};
  if (inequalities.empty()) {
    const double probes = has_marks ? 0 : probe.flow.estimated_rows;
    auto side = build_side(context, written, build.keys, key,
                           {probes, wants_one_match(kind) && conditions.empty(),
                            may_decline && !join.keys.empty(), probe.flow.row_bound});
    if (!side) return std::nullopt;
    found.built = *std::move(side);
  } else {
    found = sort_side(context, std::move(written), probe.flow, inequalities);
  }
  add_probe(context, kind, probe, build, found, conditions);
  if (kind == JoinKind::inner || kind == JoinKind::semi) {
    const auto rows = static_cast<double>(found.built.table.rows);
    probe.flow.correction *=
        build.flow.correction * std::max(rows / std::max(build.flow.estimated_rows, 1.0), 1.0);
    if (conditions.empty() && found.built.table.unique)
      probe.flow.rows_by_ranges = probe.flow.estimated_rows * std::min(rows / sought_keys, 1.0);
  }
  return found.built.rows;
}

// A semi or an anti join whose left side is the smaller: the right side marks the rows that it
// meets.
Flow join_by_marks(Context& context, const plan::Join& join, Side& left, Side& right,
                   const Needed& needed) {
  Table rows = build_and_add_probe(context, join, JoinKind::inner, right, left, needed).value();
  StoredColumn marks;  // NULL in the rows that were not met.
  marks.layout.type = boolean;
  marks.layout.values = {{1, 1, true}, 1};
  marks.values = context.memory().allocate_cleared(whole_tiles(rows.rows + 1));
  codegen::KernelWriter writer(right.flow.pipeline, context);
  writer.mark_match(marks.values.address());
  launch(context, right.flow,
         writer.finish(codegen::RowOutput(writer.scope().block).write({}, true)), {});

  rows.columns.resize(needed.size());
  rows.columns.push_back(std::make_shared<const StoredColumn>(std::move(marks)));
  Flow flow = Flow::over(std::move(rows));
  const Expression unmet = plan::is_null(plan::column(needed.size(), boolean));
  flow.add_condition(join.kind == JoinKind::anti ? unmet : plan::negation(unmet));
  return flow;
}

// A left join whose left side is far the smaller is an inner join, and the left rows whose numbers
// that lacks. The right side then probes: it needs no large table, and has rows enough to share
// out.
Flow join_in_two_parts(Context& context, plan::Join pairs, Flow left, Flow right, Needed needed) {
  const std::size_t left_columns = left.columns.size();
  const auto after_left = [&](auto& all) {
    return all.begin() + static_cast<std::ptrdiff_t>(left_columns);
  };
  left = Flow::over(materialize(context, left));
  const Expression number = left.add_row_numbers();
  needed.insert(after_left(needed), true);
  for (Expression& condition : pairs.conditions) {
    plan::for_each_column(condition, [&](Expression& column) {
      if (column.index >= left_columns) ++column.index;
    });
  }
  pairs.kind = JoinKind::inner;
  Flow met = join(context, pairs, left, std::move(right), needed);

  Needed of_left(needed.begin(), after_left(needed));
  of_left.resize(left.columns.size() + met.columns.size());
  Flow numbers = met;
  numbers.estimated_rows = INFINITY;
  Flow unmet = join(context, {0, 0, {{number, number}}, {}, JoinKind::anti}, std::move(left),
                    std::move(numbers), of_left);
  unmet.columns.resize(needed.size());
  for (std::size_t i = left_columns + 1; i < needed.size(); ++i) {
    if (needed[i])
      unmet.columns[i] = unmet.pipeline.add_computed(plan::null(met.columns[i].value().type));
  }

  std::vector<Flow> parts{std::move(met), std::move(unmet)};
  for (Flow& part : parts) {
    part.keep_only(needed);
    part.columns.erase(after_left(part.columns));
  }
  return append(context, std::move(parts), UINT64_MAX);
}

}  // namespace

Flow join_nearest(Context& context, const plan::Join& join, Flow left, Flow right,
                  const Needed& needed) {
  const std::size_t left_columns = left.columns.size();
  Side build{std::move(right), left_columns, {}};
  Side probe{std::move(left), 0, {}};
  std::vector<plan::JoinKey> keys = join.keys;
  if (join.nearest.value().sorts_left) {
    std::swap(build, probe);
    for (plan::JoinKey& key : keys) std::swap(key.left, key.right);
  }
  Needed written = needed;
  for (const plan::JoinKey& key : keys) add_needs(written, shifted(key.right, build.first_column));
  for (const Expression& condition : join.conditions) add_needs(written, condition);
  const SortedSide found = sort_side(context, needed_of(build, written), probe.flow,
                                     inequalities_of(join, build, probe), keys, join.nearest);
  add_probe(context, join.kind, probe, build, found, join.conditions);
  return std::move(probe.flow);
}

// It takes no notice of the probing side's ranges and dictionaries, which will change.
LastingSide build_to_last(Context& context, const plan::Join& join, Flow side, bool is_left,
                          Needed needed) {
  assert(!is_left || join.kind == JoinKind::inner);
  const std::size_t left_columns =
      is_left ? side.columns.size() : needed.size() - side.columns.size();
  const std::size_t first_column = is_left ? 0 : left_columns;
  std::vector<Expression> keys;
  std::vector<codegen::JoinKey::Part> parts;
  for (const plan::JoinKey& pair : join.keys) {
    keys.push_back(side.bind(is_left ? pair.left : pair.right));
    parts.push_back({codegen::describe(side.pipeline, context, keys.back()), {}, pair.nulls_match});
  }
  const auto key = std::make_shared<const codegen::JoinKey>(parts);
  std::vector<Expression> conditions = conditions_of(join, *key, left_columns);
  for (const Expression& condition : conditions) add_needs(needed, condition);
  const Probing probing{.any_row_will_do = wants_one_match(join.kind) && conditions.empty()};
  const Flow written = needed_of({std::move(side), first_column, {}}, needed);
  return {build_side(context, written, keys, key, probing).value(), std::move(conditions),
          first_column};
}

Flow probe_lasting(Context& context, const plan::Join& join, const LastingSide& side, Flow other) {
  const bool is_left = side.first_column == 0;
  SortedSide found{side.built, {}};
  auto& [built, sought] = found;
  for (const plan::JoinKey& key : join.keys)
    sought.push_back(other.bind(is_left ? key.right : key.left));
  Side probe{std::move(other), is_left ? built.rows.columns.size() : 0, {}};
  add_probe(context, join.kind, probe, {{}, side.first_column, {}}, found, side.conditions);
  return std::move(probe.flow);
}

Flow join(Context& context, const plan::Join& join, Flow left_flow, Flow right_flow,
          const Needed& needed) {
  const std::vector<Expression> alternatives = alternative_keys(join, left_flow, right_flow);
  if (join.kind == JoinKind::left &&
      (!alternatives.empty() || left_flow.estimated_rows * 64 < right_flow.estimated_rows)) {
    return join_in_two_parts(context, join, std::move(left_flow), std::move(right_flow), needed);
  }
  if (!alternatives.empty())
    return join_by_alternatives(context, join, alternatives, std::move(left_flow), right_flow,
                                needed);
  const std::size_t left_columns = left_flow.columns.size();
  Side left{std::move(left_flow), 0, {}};
  Side right{std::move(right_flow), left_columns, {}};
  for (const plan::JoinKey& key : join.keys) {
    left.keys.push_back(left.flow.bind(key.left));
    right.keys.push_back(right.flow.bind(key.right));
  }
  const bool left_is_smaller = left.flow.estimated_rows < right.flow.estimated_rows;
  if (join.kind == JoinKind::inner) {
    Side& smaller = left_is_smaller ? left : right;
    Side& larger = left_is_smaller ? right : left;
    if (build_and_add_probe(context, join, join.kind, larger, smaller, needed, true))
      return std::move(larger.flow);
    build_and_add_probe(context, join, join.kind, smaller, larger, needed);
    return std::move(smaller.flow);
  }
  const bool needs_right = std::find(needed.begin() + static_cast<std::ptrdiff_t>(left_columns),
                                     needed.end(), true) != needed.end();
  const bool filters = join.kind == JoinKind::semi || join.kind == JoinKind::anti;
  if (left_is_smaller && filters && !needs_right && !join.keys.empty()) {
    return join_by_marks(context, join, left, right, needed);
  }
  if (build_and_add_probe(context, join, join.kind, left, right, needed,
                          join.kind == JoinKind::left)) {
    return std::move(left.flow);
  }
  return join_in_two_parts(context, join, std::move(left.flow), std::move(right.flow), needed);
}

}  // namespace pg_gpu::engine
