#include <utility>

#include "engine/operators/operators.h"
#include "engine/out_of_core/operators.h"

namespace pg_gpu::engine::out_of_core {

bool rank(Workspace& workspace, const plan::Evaluate& evaluate, const Pieces& input,
          const Visit& visit) {
  const SpilledRows rows = workspace.collect(input);
  const plan::Expression& argument = evaluate.arguments.at(0);
  const plan::Expression value = plan::column(0, argument.type);
  const SpilledRows distinct = workspace.collect([&](const Visit& spill) {
    return aggregate(workspace, {0, {argument}, {}}, workspace.pieces_of(rows), 1, spill);
  });
  const SpilledRows ranks = workspace.collect([&](const Visit& spill) {
    const RunMemory::Scope scope(workspace.context.memory());
    const plan::Evaluate of_values{0,    evaluate.call,          {value}, evaluate.type, {},
                                   true, evaluate.is_speculative};
    return spill(engine::evaluate(workspace.context, of_values, workspace.load(distinct)));
  });

  Needed needed = rows.present;
  needed.insert(needed.end(), {false, true, true});
  const plan::Join by_value{0, 0, {{argument, value, true}}, {}, plan::JoinKind::any};
  return join(workspace, by_value, {workspace.pieces_of(rows), 1}, {workspace.pieces_of(ranks), 0},
              needed, rows.ordered, [&](Flow piece) {
                piece.columns.erase(piece.columns.begin() + std::ssize(rows.present));
                return visit(std::move(piece));
              });
}

}  // namespace pg_gpu::engine::out_of_core
