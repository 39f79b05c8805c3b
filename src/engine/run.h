#pragma once

#include <memory>
#include <vector>

#include "engine/context.h"
#include "engine/input.h"

namespace pg_gpu::engine {

// One use of the engine, from OpenInputs to the result. It pins what it reads.
class Run {
 public:
  Run(Engine& engine, const protocol::OpenInputs& request);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run();

  const std::vector<protocol::MissingSegment>& missing() const { return missing_; }
  Input& input(std::uint32_t number) { return inputs_.at(number); }

  protocol::Result execute(const protocol::Run& request, const Backend& backend);

  // From any thread.
  void cancel() { queue_->cancel(); }

 private:
  Engine& engine_;
  std::shared_ptr<device::Queue> queue_;
  std::vector<protocol::MissingSegment> missing_;
  std::vector<Input> inputs_;
};

}  // namespace pg_gpu::engine
