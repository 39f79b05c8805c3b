#include "engine/server/run.h"

#include <chrono>

#include "column/selection.h"
#include "device/failure.h"
#include "engine/exec/download.h"
#include "engine/in_core/executor.h"
#include "engine/out_of_core/executor.h"
#include "engine/solver/solve.h"
#include "engine/storage/patching.h"

namespace pg_gpu::engine {
namespace {

void add_statistics(Context& context, protocol::Result& result) {
  result.operator_rows = std::move(context.operator_rows);
  if (const device::TracingQueue* trace = context.tracing()) result.trace = trace->report();
  result.launches = context.launches;
}

}  // namespace

Run::Run(Engine& engine, const protocol::OpenInputs& request)
    : engine_(engine),
      queue_(engine.processor().borrow_queue()),
      host_queue_(engine.coprocessor() != nullptr ? engine.coprocessor()->borrow_queue() : nullptr),
      space_(engine.device().budgets().host, request.space) {
  for (const protocol::Input& wanted : request.inputs) {
    inputs_.emplace_back(engine.cache(), engine.placement(), engine.text_compression(),
                         engine.memory(), *queue_, space_, wanted, inputs_.size(), opened_);
  }
}

// No kernel may still be reading columns when their pins go.
Run::~Run() {
  queue_->abandon();
  if (host_queue_) host_queue_->abandon();
}

void Run::cancel() {
  cancel_.request_stop();
  if (host_queue_) host_queue_->cancel();
  queue_->cancel();
}

void Run::settle() {
  for (Input& each : inputs_) {
    try {
      each.relation();
    } catch (const device::RunFailure&) {
      queue_->abandon();  // The query will meet that again, if it needs the column.
    }
  }
}

protocol::SegmentPatched Run::patch(const protocol::PatchSegment& request) {
  return patch_segment(engine_.cache(), engine_.placement(), *queue_, request);
}

void Run::shrink_texts(const protocol::TableKey& key) {
  const auto table = engine_.cache().find(key);
  if (!table) return;
  engine_.text_sharing().share(*queue_, table.get());
  engine_.text_compression().compress(*queue_, table.get());
}

protocol::Result Run::execute(const protocol::Run& request, const Backend& backend) {
  protocol::Result result;
  for (const std::uint32_t number : request.unsent_inputs) {
    input(number).expect_more(
        [&backend, number](protocol::BatchSize size) { return backend.more_rows({number, size}); });
  }
  bool may_fit = request.piece_bytes == 0 && request.unsent_inputs.empty();
  Relations relations;
  for (Input& each : inputs_) {
    // It may wait for memory, which a run must not once it holds some.
    relations.push_back(each.relation());
    may_fit = may_fit && each.spilled().blocks.empty();
  }
  const auto at_once = [&] {
    const WorkingMemory::Use use(engine_.memory());
    execute_at_once(engine_.processor(), *queue_, relations, request, backend, result);
  };
  if (request.on_host && host_queue_ && may_fit) {
    execute_on_host(std::move(relations), request, backend, result);
  } else if (!backend.deliver) {
    at_once();
  } else if (!may_fit || !within_memory(*queue_, at_once)) {
    execute_in_pieces(request, backend, result);
  }
  if (backend.deliver && column::memory_of(result.rows) > request.result_bytes) {
    Delivery delivery = delivery_to(backend, request);
    delivery.add(std::exchange(result.rows, {}));
    result.stored = delivery.finish();
  }
  for (Input& each : inputs_) result.input_rows.push_back(each.rows());
  return result;
}

Delivery Run::delivery_to(const Backend& backend, const protocol::Run& request) {
  return {backend, space_, engine_.device().budgets().host, request.result_bytes,
          engine_.threads()};
}

solver::Solution Run::solve(solver::Problem problem) {
  return engine::solve(engine_.processor(), engine_.memory(), *queue_, std::move(problem));
}

void Run::execute_on_host(Relations relations, const protocol::Run& request, const Backend& backend,
                          protocol::Result& result) {
  Coprocessor& host = *engine_.coprocessor();
  const auto started = std::chrono::steady_clock::now();
  for (auto& each : relations) each = host.within_reach(*each, *queue_, *host_queue_);
  result.copying_ms =
      std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - started).count();
  result.on_host = true;
  execute_at_once(host.processor(), *host_queue_, relations, request, backend, result);
}

void Run::execute_at_once(Processor& processor, device::Queue& queue, const Relations& relations,
                          const protocol::Run& request, const Backend& backend,
                          protocol::Result& result) {
  Context context(processor, queue, engine_.device().budgets().host, request, backend,
                  cancel_.get_token());
  std::set<protocol::TableKey> tables;
  protocol::Role role = protocol::no_role;
  for (const Input& each : inputs_) {
    if (!each.wanted().table) continue;
    tables.insert(*each.wanted().table);
    role = each.wanted().role;
  }
  // They lie on the main device, and go when their tables do.
  const bool has_orders = &queue == queue_.get() && !tables.empty();
  TextOrders::Use orders(engine_.text_orders(), queue, role, std::move(tables));
  if (has_orders) context.text_orders = &orders;
  result.rows = download(context, engine::execute(context, request.fragment, relations));
  add_statistics(context, result);
}

void Run::execute_in_pieces(const protocol::Run& request, const Backend& backend,
                            protocol::Result& result) {
  backend.report(protocol::Phase::queued);
  const WorkingMemory::Reservation reservation(engine_.memory(), *queue_);
  backend.report(protocol::Phase::running);
  const std::uint64_t weight = engine_.memory().piece_weight(reservation.bytes());
  Context context(engine_.processor(), *queue_, engine_.device().budgets().host, request, backend,
                  cancel_.get_token());
  context.memory().confine(reservation.bytes(), 6 * weight);
  out_of_core::Workspace workspace(context, space_, weight, request.piece_bytes);
  Delivery delivery = delivery_to(backend, request);
  auto merge_keys = out_of_core::execute(workspace, request.fragment, inputs_, delivery);
  result.stored = delivery.finish();
  result.stored.merge_keys = std::move(merge_keys);
  add_statistics(context, result);
  result.pieces = workspace.pieces_handled();
  result.temporary_bytes = space_.written();
}

}  // namespace pg_gpu::engine
