#include <algorithm>
#include <utility>

#include "engine/operators/operators.h"
#include "engine/out_of_core/hash_partitions.h"
#include "engine/out_of_core/operators.h"

namespace pg_gpu::engine::out_of_core {
namespace {

using plan::JoinKind;

// If one side fits a piece, it is joined with each piece of the other. Otherwise this is a Grace
// join; and where partitioning does not help, as with one very common key, a block nested loop.
class PieceJoin {
 public:
  PieceJoin(Workspace& workspace, const plan::Join& join, const Needed& needed, const Visit& visit)
      : workspace_(workspace), join_(join), needed_(needed), visit_(visit) {
    for (const plan::JoinKey& key : join.keys) {
      left_keys_.push_back(key.left);
      right_keys_.push_back(key.right);
    }
  }

  bool run(const JoinSide& left, const JoinSide& right, bool keep_order) {
    const bool left_first = !keep_order && left.estimated_rows < right.estimated_rows;
    HashPartitions first(workspace_, left_first ? left_keys_ : right_keys_, 0);
    first.add((left_first ? left : right).pieces);
    const Pieces& other = (left_first ? right : left).pieces;
    if (const SpilledRows all = first.all(); fits(all)) {
      // With no room beside the joins above, the other side is spilled first, which frees theirs.
      const std::uint64_t room = workspace_.room_for_joins;
      const bool streams = all.weight <= room;
      if (streams) workspace_.room_for_joins -= all.weight;
      const Pieces source = streams ? other : workspace_.pieces_of(workspace_.collect(other));
      const bool goes_on = left_first ? hold_left(all, source) : hold_right(source, all);
      workspace_.room_for_joins = room;
      return goes_on;
    }
    if (keep_order) throw device::out_of_memory("a subquery over sorted rows is too large");
    HashPartitions second(workspace_, left_first ? right_keys_ : left_keys_, 0);
    second.add(other);
    return left_first ? by_partitions(first, second, 0) : by_partitions(second, first, 0);
  }

 private:
  bool fits(const SpilledRows& spilled) const { return spilled.fits(workspace_.piece_weight()); }

  Flow joined(JoinKind kind, Flow left, Flow right, const Needed& needed) {
    plan::Join step = join_;
    step.kind = kind;
    return ranked_join(workspace_.context, step, std::move(left), std::move(right), needed);
  }

  bool hold_right(const Pieces& left, const SpilledRows& right) {
    return left([&](const Flow& piece) {
      const RunMemory::Scope scope(workspace_.context.memory());
      const Flow held = workspace_.load(right);
      const auto make = [&](Flow part) {
        return joined(join_.kind, std::move(part), held, needed_);
      };
      return workspace_.in_parts(piece, left_pace_, make, visit_);
    });
  }

  // `unmet` keeps the left rows that no piece has matched yet.
  bool hold_left(const SpilledRows& left, const Pieces& right) {
    const bool every_match = join_.kind == JoinKind::inner || join_.kind == JoinKind::left;
    SpilledRows unmet = left;
    std::vector<std::optional<plan::Expression>> right_columns;
    const auto make = [&](const Flow& part) {
      std::pair<std::optional<Rows>, std::optional<Flow>> made;
      if (join_.kind != JoinKind::inner) made.first = unmet_by(unmet, part);
      if (join_.kind != JoinKind::anti) {
        made.second = joined(every_match ? JoinKind::inner : JoinKind::semi,
                             workspace_.load(every_match ? left : unmet), part, needed_);
      }
      return made;
    };
    const auto use = [&](auto made) {
      if (made.first) workspace_.spill(unmet = {}, *std::move(made.first));
      return !made.second || visit_(*std::move(made.second));
    };
    const bool goes_on = right([&](const Flow& piece) {
      right_columns = piece.columns;
      return workspace_.in_parts(piece, right_pace_, make, use);
    });
    if (!goes_on || !plan::keeps_unmatched(join_.kind)) return goes_on;
    return workspace_.pieces_of(unmet)([&](Flow piece) {
      for (const auto& column : right_columns) {
        piece.columns.emplace_back();
        if (column) piece.columns.back() = piece.pipeline.add_computed(plan::null(column->type));
      }
      return visit_(std::move(piece));
    });
  }

  Rows unmet_by(const SpilledRows& left, const Flow& right) {
    const RunMemory::Scope scope(workspace_.context.memory());
    Needed of_left = left.present;
    of_left.resize(needed_.size());
    Flow flow = joined(JoinKind::anti, workspace_.load(left), right, of_left);
    flow.keep_only(left.present);
    return workspace_.download(flow);
  }

  bool by_pieces(const SpilledRows& left, const SpilledRows& right) {
    if (fits(right)) return hold_right(workspace_.pieces_of(left), right);
    const Pieces all_right = workspace_.pieces_of(right);
    const std::vector<SpilledRows> pieces =
        fits(left) ? std::vector{left} : left.pieces(workspace_.piece_weight());
    return std::ranges::all_of(
        pieces, [&](const SpilledRows& piece) { return hold_left(piece, all_right); });
  }

  bool by_partitions(HashPartitions& left, HashPartitions& right, int level) {
    if (!left.has_keys() || fits(left.all()) || fits(right.all()))
      return by_pieces(left.all(), right.all());
    const std::uint64_t left_rows = left.all().rows();
    const std::uint64_t right_rows = right.all().rows();
    std::vector<SpilledRows> lefts = left.take_partitions();
    std::vector<SpilledRows> rights = right.take_partitions();
    for (std::size_t first = 0, end = 0; first < lefts.size(); first = end) {
      end = std::max(end_of_piece(lefts, first, workspace_.piece_weight()),
                     end_of_piece(rights, first, workspace_.piece_weight()));
      SpilledRows of_left = take_together(lefts, first, end);
      SpilledRows of_right = take_together(rights, first, end);
      const bool is_stuck = level + 1 == HashPartitions::most_levels ||
                            (of_left.rows() > left_rows / 2 && of_right.rows() > right_rows / 2);
      if (is_stuck || fits(of_left) || fits(of_right)) {
        if (!by_pieces(of_left, of_right)) return false;
        continue;
      }
      HashPartitions next_left(workspace_, left_keys_, level + 1);
      HashPartitions next_right(workspace_, right_keys_, level + 1);
      next_left.add(workspace_.pieces_of(std::exchange(of_left, {})));
      next_right.add(workspace_.pieces_of(std::exchange(of_right, {})));
      if (!by_partitions(next_left, next_right, level + 1)) return false;
    }
    return true;
  }

  Workspace& workspace_;
  const plan::Join& join_;
  const Needed& needed_;
  const Visit& visit_;
  std::vector<plan::Expression> left_keys_;
  std::vector<plan::Expression> right_keys_;
  Pace left_pace_;
  Pace right_pace_;
};

}  // namespace

bool join(Workspace& workspace, const plan::Join& join, const JoinSide& left, const JoinSide& right,
          const Needed& needed, bool keep_order, const Visit& visit) {
  return PieceJoin(workspace, join, needed, visit).run(left, right, keep_order);
}

}  // namespace pg_gpu::engine::out_of_core
