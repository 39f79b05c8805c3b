#include "engine/run.h"

#include "device/failure.h"
#include "engine/download.h"
#include "engine/executor.h"
#include "engine/pieces/executor.h"
#include "engine/solver/solve.h"

namespace pg_gpu::engine {

Run::Run(Engine& engine, const protocol::OpenInputs& request)
    : engine_(engine),
      queue_(engine.borrow_queue()),
      space_(engine.device().budgets().host, request.space) {
  for (const protocol::Input& wanted : request.inputs) {
    inputs_.emplace_back(engine, *queue_, space_, wanted, inputs_.size(), missing_);
  }
}

// No kernel may still be reading columns when their pins go.
Run::~Run() { queue_->abandon(); }

void Run::settle() {
  for (Input& each : inputs_) {
    try {
      each.relation();
    } catch (const device::RunFailure&) {
      queue_->abandon();  // The query will meet that again, if it needs the column.
    }
  }
}

protocol::Result Run::execute(const protocol::Run& request, const Backend& backend) {
  protocol::Result result;
  for (const std::uint32_t number : request.unsent_inputs) {
    input(number).expect_more(
        [&backend, number](protocol::BatchSize size) { return backend.more_rows({number, size}); });
  }
  bool may_fit = request.piece_bytes == 0 && request.unsent_inputs.empty();
  for (Input& each : inputs_) {
    each.relation();  // It may wait for memory, which a run must not once it holds some.
    may_fit = may_fit && each.stowed().blocks.empty();
  }
  const auto at_once = [&] { execute_at_once(request, backend, result); };
  if (!backend.deliver) {
    at_once();
  } else if (!may_fit || !within_memory(*queue_, at_once)) {
    execute_in_pieces(request, backend, result);
  }
  for (Input& each : inputs_) result.input_rows.push_back(each.rows());
  return result;
}

solver::Solution Run::solve(solver::Problem problem) {
  return engine::solve(engine_, *queue_, std::move(problem));
}

void Run::execute_at_once(const protocol::Run& request, const Backend& backend,
                          protocol::Result& result) {
  std::vector<std::shared_ptr<const Relation>> relations;
  relations.reserve(inputs_.size());
  for (Input& each : inputs_) relations.push_back(each.relation());
  const auto walk = [&](Context& context) {
    return engine::execute(context, request.fragment, relations);
  };
  const WorkingMemory::Use use(engine_.memory());
  Context context(engine_, *queue_, request, backend, walk);
  result.rows = download(context, walk(context));
  result.operator_rows = std::move(context.operator_rows);
  result.trace = context.trace();
  result.compilations = context.compilations;
}

void Run::execute_in_pieces(const protocol::Run& request, const Backend& backend,
                            protocol::Result& result) {
  backend.report(protocol::Phase::queued);
  const WorkingMemory::Reservation reservation(engine_.memory(), *queue_);
  backend.report(protocol::Phase::running);
  const std::uint64_t weight = engine_.memory().piece_weight(reservation.bytes());
  Context context(engine_, *queue_, request, backend, nullptr);
  context.work_in_pieces(reservation.bytes(), 6 * weight);
  pieces::Workspace workspace(context, space_, weight, request.piece_bytes);
  pieces::Delivery delivery(backend, space_, request.merge_bytes);
  result.merge_keys = pieces::execute(workspace, request.fragment, inputs_, delivery);
  result.operator_rows = std::move(context.operator_rows);
  result.trace = context.trace();
  result.compilations = context.compilations;
  result.pieces = workspace.pieces_handled();
  result.temporary_bytes = space_.written();
}

}  // namespace pg_gpu::engine
