#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "engine/exec/context.h"
#include "engine/results/delivery.h"
#include "engine/server/engine.h"
#include "engine/storage/input.h"

namespace pg_gpu::engine {

// One use of the engine, from OpenInputs to the result. It pins what it reads.
class Run {
 public:
  Run(Engine& engine, const protocol::OpenInputs& request);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run();

  const protocol::InputsOpened& opened() const { return opened_; }
  Input& input(std::uint32_t number) { return inputs_.at(number); }

  // For a run that only loads: does now what the next query would have to.
  void settle();
  protocol::Result execute(const protocol::Run& request, const Backend& backend);
  solver::Solution solve(solver::Problem problem);
  protocol::SegmentPatched patch(const protocol::PatchSegment& request);
  void shrink_texts(const protocol::TableKey& key);

  // From any thread.
  void cancel();

 private:
  using Relations = std::vector<std::shared_ptr<const Relation>>;

  void execute_at_once(Processor& processor, device::Queue& queue, const Relations& relations,
                       const protocol::Run& request, const Backend& backend,
                       protocol::Result& result);
  void execute_on_host(Relations relations, const protocol::Run& request, const Backend& backend,
                       protocol::Result& result);
  void execute_in_pieces(const protocol::Run& request, const Backend& backend,
                         protocol::Result& result);
  Delivery delivery_to(const Backend& backend, const protocol::Run& request);

  Engine& engine_;
  std::stop_source cancel_;
  std::shared_ptr<device::Queue> queue_;
  std::shared_ptr<device::Queue> host_queue_;  // Of the CPU co-processor.
  protocol::InputsOpened opened_;
  SpillSpace space_;
  std::deque<Input> inputs_;
};

}  // namespace pg_gpu::engine
