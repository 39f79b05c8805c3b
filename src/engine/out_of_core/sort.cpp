// First each piece is sorted into a run, and then the runs are merged. The device does that too, by
// sorting a window that moves through them.

#include <algorithm>
#include <utility>

#include "codegen/ir/integers.h"
#include "column/selection.h"
#include "engine/exec/materialize.h"
#include "engine/operators/operators.h"
#include "engine/out_of_core/operators.h"

namespace pg_gpu::engine::out_of_core {
namespace {

using plan::Expression;

constexpr plan::Type boolean{plan::Kind::boolean};
constexpr plan::Type int64{plan::Kind::int64};
constexpr std::uint64_t runs_merged_at_once = 64;

struct SortedRun {
  SpilledRows rows;
  SpilledRows heads;  // The first row of each block.
  std::uint64_t heaviest_block = 0;
};

// Adds a column with each row's place in a flow that has just been loaded, plus `first`.
Expression add_places(Flow& flow, std::uint64_t first) {
  const auto read = [first, rows = flow.source->all_rows()](codegen::Scope& scope) {
    const codegen::Term place = scope.block.define({0, rows}, scope.block.source_row());
    return make_value(int64, add(scope.block, place, codegen::constant(scope.block, first)),
                      codegen::never);
  };
  return flow.add_column(int64, {read, false});
}

Expression add_is_last(Flow& flow) {
  const auto read = [last = flow.source->all_rows() - 1](codegen::Scope& scope) {
    const codegen::Term place = scope.block.arguments().word(last);
    return codegen::boolean(
        scope.block.test(codegen::Op::equal, {scope.block.source_row(), place}));
  };
  return flow.add_column(boolean, {read, false});
}

class ExternalSort {
 public:
  ExternalSort(Workspace& workspace, plan::Sort sort, Needed needed, std::uint64_t wanted)
      : workspace_(workspace),
        context_(workspace.context),
        sort_(std::move(sort)),
        kept_(std::move(needed)),
        wanted_(wanted) {
    // A text's key can be many times its size.
    const auto texts = std::ranges::count(
        sort_.keys, plan::Kind::text, [](const plan::SortKey& key) { return key.value.type.kind; });
    window_weight_ = 2 * workspace.piece_weight() / (1 + texts);
    for (plan::SortKey key : sort_.keys) {
      if (key.value.function != plan::Function::column) {
        computed_.push_back(key.value);
        key.value = plan::column(kept_.size(), key.value.type);
        kept_.push_back(true);
      }
      kept_.at(key.value.index) = true;
      keys_.push_back(std::move(key));
    }
  }

  bool run(const Pieces& input, const Visit& visit, const OfferRun& offer = nullptr) {
    std::vector<SortedRun> runs = make_runs(input, offer);
    if (runs.empty()) return true;
    for (;;) {
      std::vector<std::vector<SortedRun>> groups = groups_to_merge(std::exchange(runs, {}));
      if (groups.size() == 1) return merge(std::move(groups.front()), visit);
      for (std::vector<SortedRun>& group : groups) {
        SortedRun& longer = runs.emplace_back();
        Pace pace;
        merge(std::move(group), [&](const Flow& piece) {
          return workspace_.download_in_parts(piece, pace, [&](const Rows& rows) {
            extend(longer, rows);
            return true;
          });
        });
      }
    }
  }

 private:
  std::vector<SortedRun> make_runs(const Pieces& input, const OfferRun& offer) {
    plan::Sort step = sort_;
    step.keys = keys_;
    const auto sorted = [&](Flow part) {
      for (const Expression& key : computed_) part.add_column(key);
      return workspace_.download(engine::sort(context_, step, std::move(part), kept_, wanted_));
    };
    std::vector<SortedRun> runs;
    Pace pace;
    input([&](const Flow& piece) {
      return workspace_.in_parts(piece, pace, sorted, [&](Rows rows) {
        if (offer && (rows.batch.rows == 0 || offer(rows.batch))) return true;
        if (runs.empty() || rows.batch.rows != 0) extend(runs.emplace_back(), rows);
        return true;
      });
    });
    return runs;
  }

  void extend(SortedRun& run, const Rows& rows) {
    SpilledRows added;
    workspace_.spill(added, rows, window_weight_ / 2 / runs_merged_at_once);
    std::vector<std::uint32_t> firsts;
    for (std::uint32_t first = 0; const SpilledRows::Block& block : added.blocks) {
      firsts.push_back(std::exchange(first, first + block->rows()));
      run.heaviest_block = std::max(run.heaviest_block, block->weight());
    }
    run.rows.add(added);
    workspace_.spill(run.heads, {rows.present, select_rows(rows.batch, firsts)});
  }

  // A block of each run must leave half of the window free.
  std::vector<std::vector<SortedRun>> groups_to_merge(std::vector<SortedRun> runs) const {
    std::vector<std::vector<SortedRun>> groups(1);
    for (std::uint64_t weight = 0; SortedRun & run : runs) {
      weight += run.heaviest_block;
      if (groups.back().size() >= 2 && weight > window_weight_ / 2) {
        groups.emplace_back();
        weight = run.heaviest_block;
      }
      groups.back().push_back(std::move(run));
    }
    return groups;
  }

  // All their blocks, in the order of their first rows.
  SpilledRows blocks_in_order(std::vector<SortedRun> runs) {
    SpilledRows blocks;
    SpilledRows heads;
    for (const SortedRun& run : runs) {
      blocks.add(run.rows);
      heads.add(run.heads);
    }
    if (runs.size() == 1) return blocks;
    runs.clear();
    const Pieces numbered = [&](const Visit& visit) {
      std::uint64_t first = 0;
      return workspace_.pieces_of(heads)([&](Flow piece) {
        add_places(piece, std::exchange(first, first + piece.source->all_rows()));
        return visit(std::move(piece));
      });
    };
    plan::Sort step{0, keys_};
    step.keys.push_back({plan::column(kept_.size(), int64)});
    Needed number(kept_.size());
    number.push_back(true);

    SpilledRows ordered = blocks.without_rows();
    const auto take = [&](Flow sorted) {
      sorted.keep_only(number);
      const column::Batch numbers = workspace_.download(sorted).batch;
      for (std::size_t i = 0; i < numbers.rows; ++i) {
        ordered.add(blocks.blocks.at(numbers.columns[0].integer(i).value()));
      }
      return true;
    };
    if (heads.rows() <= 2 * kernel::tile_rows || heads.fits(window_weight_)) {
      const RunMemory::Scope scope(context_.memory());
      Flow all = workspace_.load(heads);
      add_places(all, 0);
      take(engine::sort(context_, step, std::move(all), number, UINT64_MAX));
    } else {
      ExternalSort(workspace_, step, number, UINT64_MAX).run(numbered, take);
    }
    return ordered;
  }

  // The window holds the next blocks, and as a sentinel the first row of the block after them. No
  // unread row sorts before the sentinel, so the rows that do are final. At most a block of each
  // run stays behind.
  bool merge(std::vector<SortedRun> runs, const Visit& visit) {
    const bool is_sorted = runs.size() == 1;
    SpilledRows blocks = blocks_in_order(std::move(runs));
    const Visit hand_on = [&](Flow piece) {
      piece.ordered = true;
      return visit(std::move(piece));
    };
    if (is_sorted) return workspace_.pieces_of(blocks)(hand_on);

    SpilledRows window = blocks.without_rows();
    std::size_t next = 0;
    for (std::uint64_t handed_on = 0; handed_on < wanted_;) {
      for (bool is_first = true;
           next < blocks.blocks.size() && (is_first || window.weight < window_weight_);
           is_first = false) {
        window.add(std::exchange(blocks.blocks[next++], nullptr));
      }
      const RunMemory::Scope scope(context_.memory());
      if (next == blocks.blocks.size()) {
        return hand_on(engine::sort(context_, {0, keys_}, workspace_.load(window), kept_,
                                    wanted_ - handed_on));
      }
      const std::size_t ahead = std::min(next + runs_merged_at_once, blocks.blocks.size());
      for (std::size_t i = next; i < ahead; ++i) blocks.blocks[i]->read_ahead();
      workspace_.spill(window, {window.present, slice_rows(*blocks.blocks[next]->read(), 0, 1)});
      Table final_rows = sort_window(window);
      handed_on += final_rows.rows;
      if (!hand_on(Flow::over(std::move(final_rows)))) return false;
    }
    return true;
  }

  // Returns the rows before the window's last one, and leaves it those after.
  Table sort_window(SpilledRows& window) {
    Flow flow = workspace_.load(std::exchange(window, window.without_rows()));
    plan::Sort step{0, keys_};
    const Expression is_last = add_is_last(flow);
    step.keys.push_back({is_last});
    const Needed present = flow.present();
    Flow sorted = engine::sort(context_, step, std::move(flow), present, UINT64_MAX);
    Table table = sorted.table.value();
    table.columns.pop_back();

    sorted.add_condition(is_last);
    sorted.add_row_numbers();
    Needed place(present.size());
    place.push_back(true);
    sorted.keep_only(place);
    const auto before =
        static_cast<std::uint32_t>(workspace_.download(sorted).batch.columns[0].integer(0).value());

    const Table after = without_first(context_, table, before + 1);
    workspace_.spill(window, workspace_.download(Flow::over(after)), UINT32_MAX);
    table.rows = before;
    return table;
  }

  Workspace& workspace_;
  Context& context_;
  plan::Sort sort_;
  Needed kept_;  // The needed columns and the keys, some of which are `computed_` and follow them.
  std::vector<Expression> computed_;
  std::vector<plan::SortKey> keys_;
  std::uint64_t wanted_;
  std::uint64_t window_weight_;
};

}  // namespace

bool sort(Workspace& workspace, const plan::Sort& sort, const Pieces& input, const Needed& needed,
          std::uint64_t wanted, const Visit& visit, const OfferRun& offer) {
  return ExternalSort(workspace, sort, needed, wanted).run(input, visit, offer);
}

}  // namespace pg_gpu::engine::out_of_core
