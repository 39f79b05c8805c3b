#include "engine/in_core/recursion.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "device/failure.h"
#include "engine/exec/materialize.h"
#include "engine/operators/compaction.h"
#include "engine/storage/working_memory.h"

namespace pg_gpu::engine {
namespace {

using plan::Expression;

// How much of a step's time counts against the recursion's. Most hierarchies are shallow, and a
// large level is work for PostgreSQL too.
double counted_share(std::uint64_t step, const Table& level) {
  constexpr std::uint64_t untimed_steps = 16;
  constexpr std::uint32_t many_rows = 1024;
  return step < untimed_steps ? 0 : level.rows < many_rows ? 1 : 0.25;
}

// The rows of all levels so far, in their order.
class Levels {
 public:
  Levels(Context& context, const plan::Recursion& recursion)
      : context_(context), recursion_(recursion) {}

  // Returns the new level.
  Table add(Flow flow) {
    if (recursion_.distinct) flow = unseen(std::move(flow));
    Table level = materialize(context_, flow);
    if (level.rows == 0 && !tables_.empty()) return level;
    // It was written into room for all the rows that a join might have had.
    if (!flow.drops_no_rows() && flow.row_bound > 2.0 * whole_tiles(level.rows))
      level = gather(context_, level, nullptr, 0, level.rows);
    rows_ += level.rows;
    tables_.push_back(level);
    recursion_.distinct ? keep_tables_few() : merge_small_tables();
    return level;
  }

  std::uint64_t rows() const { return rows_; }

  Table all() && {
    merge_last(tables_.size());
    return std::move(tables_.front());
  }

 private:
  Flow unseen(Flow flow) {
    const std::size_t width = flow.columns.size();
    plan::Aggregate distinct;
    plan::Join is_new{0, 0, {}, {}, plan::JoinKind::anti};
    for (std::size_t i = 0; i < width; ++i) {
      const Expression column = plan::column(i, flow.columns[i].value().type);
      distinct.keys.push_back(column);
      is_new.keys.push_back({column, column, true});
    }
    constexpr plan::Type int64{plan::Kind::int64};
    if (recursion_.is_ordered) {
      flow = Flow::over(materialize(context_, flow));
      distinct.calls.push_back({plan::AggregateFunction::min, int64, flow.add_row_numbers(), {}});
    }
    const double expected = flow.estimated_rows;
    flow = aggregate(context_, distinct, std::move(flow), expected);
    for (const Table& seen : tables_) {
      const Needed own = flow.present();
      Needed needed = own;
      needed.resize(own.size() + width);
      flow = join(context_, is_new, std::move(flow), Flow::over(seen), needed);
      flow.keep_only(own);
    }
    Needed values(width, true);
    if (recursion_.is_ordered) {
      flow =
          sort(context_, {0, {{plan::column(width, int64)}}}, std::move(flow), values, UINT64_MAX);
    }
    flow.keep_only(values);
    return flow;
  }

  // Each step joins with each table. Their sizes fall geometrically, so no row is copied often.
  void keep_tables_few() {
    constexpr std::uint64_t ratio = 8;
    constexpr std::uint64_t few_rows = 1 << 12;
    std::size_t count = 1;
    for (std::uint64_t rows = tables_.back().rows; count < tables_.size(); ++count) {
      const std::uint64_t earlier = tables_[tables_.size() - 1 - count].rows;
      if (earlier > std::max(ratio * rows, few_rows)) break;
      rows += earlier;
    }
    merge_last(count);
  }

  // A table takes whole tiles, even for one row.
  void merge_small_tables() {
    constexpr std::size_t most_in_a_row = 64;
    small_tables_ = tables_.back().rows < kernel::tile_rows ? small_tables_ + 1 : 0;
    if (small_tables_ == most_in_a_row) merge_last(std::exchange(small_tables_, 0));
  }

  void merge_last(std::size_t count) {
    if (count == 1) return;
    std::vector<Flow> parts;
    for (std::size_t i = tables_.size() - count; i < tables_.size(); ++i)
      parts.push_back(Flow::over(std::move(tables_[i])));
    tables_.resize(tables_.size() - count);
    tables_.push_back(materialize(context_, append(context_, std::move(parts), UINT64_MAX)));
  }

  Context& context_;
  const plan::Recursion& recursion_;
  std::vector<Table> tables_;
  std::size_t small_tables_ = 0;  // At the end.
  std::uint64_t rows_ = 0;
};

// Without the waits for compilers.
double working_ms(const Context& context) {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::milli>(now).count() - context.launches.compiling_ms;
}

}  // namespace

Flow recurse(Context& context, const plan::Recursion& recursion, Flow anchor,
             const RecursiveStep& step) {
  Levels levels(context, recursion);
  Table level = levels.add(std::move(anchor));
  double spent_ms = 0;
  for (std::uint64_t steps = 0; levels.rows() < recursion.wanted; ++steps) {
    // A step may make rows of none, so the first is run in any case.
    if (steps != 0 && level.rows == 0) break;
    if (context.cancel().stop_requested()) throw device::cancelled();
    if (spent_ms > context.request().recursion_ms) {
      throw device::RunFailure(protocol::FailureKind::long_recursion,
                               "a recursion has too many steps");
    }
    const double share = counted_share(steps, level);
    const double started_ms = working_ms(context);
    Flow latest = Flow::over(std::move(level));
    latest.add_row_numbers();
    level = levels.add(step(std::move(latest)));
    spent_ms += share * (working_ms(context) - started_ms);
  }
  Flow all = Flow::over(std::move(levels).all());
  compact(context, all);  // The bounds of a running total or product have grown with each step.
  all.add_row_numbers();
  return all;
}

// A small level is built, and a large fixed side scanned, until those scans have cost about as much
// as a table of that side would.
bool IteratedJoin::is_worth_building(const plan::Join& step, const Flow& fixed,
                                     const Flow& other) const {
  constexpr int scans_for_a_build = 8;
  constexpr double few_rows = 16;
  if (step.nearest || !step.leaders.empty() ||
      (left_is_fixed_ && step.kind != plan::JoinKind::inner)) {
    return false;
  }
  if (step.keys.empty()) return fixed.row_bound <= few_rows;
  return step.kind == plan::JoinKind::any || steps_ > scans_for_a_build ||
         fixed.estimated_rows <= other.estimated_rows;
}

Flow IteratedJoin::join(Context& context, const plan::Join& step, Flow left, Flow right,
                        const Needed& needed) {
  ++steps_;
  const Flow& fixed = left_is_fixed_ ? left : right;
  Flow& other = left_is_fixed_ ? right : left;
  if (!built_ && may_fit_ && is_worth_building(step, fixed, other)) {
    may_fit_ = within_memory(context.queue(), [&] {
      built_ = build_to_last(context, step, fixed, left_is_fixed_, needed);
    });
  }
  return built_ ? probe_lasting(context, step, *built_, std::move(other))
                : ranked_join(context, step, std::move(left), std::move(right), needed);
}

}  // namespace pg_gpu::engine
