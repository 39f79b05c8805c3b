#include "engine/in_core/late_decompression.h"

#include <algorithm>

#include "plan/traversal.h"

namespace pg_gpu::engine {
namespace {

using plan::Expression;
using plan::OperatorId;

class Planner {
 public:
  Planner(const plan::Fragment& fragment, const std::vector<Need>& needs,
          const std::vector<PushedDown>& pushed, const std::vector<Needed>& inputs)
      : fragment_(fragment), needs_(needs), inputs_(inputs) {
    for (const Need& need : needs) read_.emplace_back(need.columns.size());
    read_all(needs.size() - 1);
    for (const plan::ComputedParameter& each : fragment.computed) read_all(each.source);
    for (OperatorId id = 0; id < needs.size(); ++id) {
      if (needs[id].readers == 0) continue;
      std::visit([&](const auto& step) { note_reading(id, step); }, fragment.operators[id].step);
      for (const Expression& condition : pushed[id].conditions) add_needs(read_[id], condition);
    }
    for (OperatorId id = 0; id < needs.size(); ++id) {
      Needed compressed = std::visit([&](const auto& step) { return compressed_after(step); },
                                     fragment.operators[id].step);
      compressed.resize(needs[id].columns.size());
      Decompression own{compressed, compressed};
      for (std::size_t i = 0; i < compressed.size(); ++i) {
        own.carried[i] = compressed[i] && needs[id].columns[i] && !read_[id][i];
        own.ending[i] = compressed[i] && needs[id].columns[i] && read_[id][i];
      }
      planned.push_back(std::move(own));
    }
  }

  std::vector<Decompression> planned;

 private:
  void read_all(OperatorId id) { read_[id].assign(read_[id].size(), true); }

  // A filter decompresses what it reads by itself.
  static void note_reading(OperatorId /*id*/, const plan::Filter& /*filter*/) {}
  static void note_reading(OperatorId /*id*/, const plan::Limit& /*limit*/) {}

  void note_reading(OperatorId id, const plan::Project& project) {
    for (std::size_t i = 0; i < project.columns.size(); ++i) {
      if (needs_[id].columns[i] && project.columns[i].function != plan::Function::column)
        add_needs(read_[project.child], project.columns[i]);
    }
  }

  void note_reading(OperatorId /*id*/, const plan::Sort& sort) {
    for (const plan::SortKey& key : sort.keys) add_needs(read_[sort.child], key.value);
  }

  void note_reading(OperatorId id, const plan::Join& join) {
    const std::size_t left_width = read_[join.left].size();
    plan::for_each_expression(join, [&](const Expression& each) {
      plan::for_each_column(each, [&](const Expression& column) {
        const bool is_left = column.index < left_width;
        read_[is_left ? join.left : join.right].at(column.index - (is_left ? 0 : left_width)) =
            true;
      });
    });
    for (const plan::JoinKey& key : join.keys) {
      add_needs(read_[join.left], key.left);
      add_needs(read_[join.right], key.right);
    }
    // An aggregate may take a left join's sides apart (group_join.h).
    const bool may_carry = join.kind == plan::JoinKind::inner ||
                           join.kind == plan::JoinKind::semi || join.kind == plan::JoinKind::anti ||
                           join.kind == plan::JoinKind::any;
    for (const OperatorId side : {join.left, join.right}) {
      if (!may_carry ||
          fragment_.operators[id].estimated_rows > fragment_.operators[side].estimated_rows)
        read_all(side);
    }
  }

  void note_reading(OperatorId /*id*/, const auto& step) {
    for (const OperatorId child : plan::children_of(step)) read_all(child);
  }

  Needed compressed_after(const plan::Scan& scan) const { return inputs_[scan.input]; }

  Needed compressed_after(const plan::Project& project) const {
    Needed compressed;
    for (const Expression& each : project.columns) {
      compressed.push_back(each.function == plan::Function::column &&
                           planned[project.child].carried[each.index]);
    }
    return compressed;
  }

  // The others either yield their children's columns first, or get none that are compressed.
  Needed compressed_after(const auto& step) const {
    Needed compressed;
    for (const OperatorId child : plan::children_of(step))
      std::ranges::copy(planned[child].carried, std::back_inserter(compressed));
    return compressed;
  }

  const plan::Fragment& fragment_;
  const std::vector<Need>& needs_;
  const std::vector<Needed>& inputs_;
  std::vector<Needed> read_;  // Of each operator's columns, those whose bytes some parent needs.
};

}  // namespace

std::vector<Decompression> plan_decompression(const plan::Fragment& fragment,
                                              const std::vector<Need>& needs,
                                              const std::vector<PushedDown>& pushed,
                                              const std::vector<Needed>& compressed) {
  const auto has_none = [](const Needed& each) { return std::ranges::count(each, true) == 0; };
  if (std::ranges::all_of(compressed, has_none)) return std::vector<Decompression>(needs.size());
  return Planner(fragment, needs, pushed, compressed).planned;
}

}  // namespace pg_gpu::engine
