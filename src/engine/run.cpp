#include "engine/run.h"

#include "engine/download.h"
#include "engine/executor.h"

namespace pg_gpu::engine {

Run::Run(Engine& engine, const protocol::OpenInputs& request)
    : engine_(engine), queue_(engine.borrow_queue()) {
  inputs_.reserve(request.inputs.size());
  for (const protocol::Input& wanted : request.inputs) {
    inputs_.emplace_back(engine.cache(), *queue_, wanted, inputs_.size(), missing_);
  }
}

// No kernel may still be reading columns when their pins go.
Run::~Run() { queue_->abandon(); }

protocol::Result Run::execute(const protocol::Run& request, const Backend& backend) {
  protocol::Result result;
  std::vector<std::shared_ptr<const Relation>> relations;
  for (Input& each : inputs_) {
    relations.push_back(each.relation());
    result.input_rows.push_back(relations.back()->visible_rows());
  }
  const auto walk = [&](Context& context) {
    return engine::execute(context, request.fragment, relations);
  };
  Context context(engine_, *queue_, request, backend, walk);
  result.rows = download(context, walk(context));
  result.operator_rows = std::move(context.operator_rows);
  result.trace = context.trace();
  return result;
}

}  // namespace pg_gpu::engine
