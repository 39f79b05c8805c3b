#pragma once

#include <map>
#include <stop_token>
#include <vector>

#include "codegen/ir/layout.h"
#include "device/tracing_queue.h"
#include "engine/exec/backend.h"
#include "engine/exec/run_memory.h"
#include "engine/jit/processor.h"
#include "engine/storage/dictionary.h"
#include "engine/storage/text_orders.h"

namespace pg_gpu::engine {

// What the operators of one run work with.
class Context final : public codegen::Environment {
 public:
  Context(Processor& processor, device::Queue& queue, device::MemoryBudget& host,
          const protocol::Run& request, const Backend& backend, std::stop_token cancel);

  const protocol::Run& request() const { return request_; }
  const Backend& backend() const { return backend_; }
  device::Queue& queue() { return queue_; }
  RunMemory& memory() { return memory_; }
  Processor& processor() { return processor_; }
  const std::stop_token& cancel() const { return cancel_; }
  // Null unless the run is traced.
  device::TracingQueue* tracing() { return request_.trace ? &tracing_ : nullptr; }
  // About how many threads' work the device does in the time that one takes for its own.
  std::uint32_t parallelism() const;

  const plan::Value& parameter(std::uint32_t index) const override {
    const auto computed = computed_.find(index);
    return computed != computed_.end() ? computed->second : request_.parameters.at(index);
  }
  void set_parameter(std::uint32_t index, plan::Value value) {
    computed_[index] = std::move(value);
  }
  // The first of that many numbers that no other parameter has.
  std::uint32_t spare_parameters(std::uint32_t count) { return spare_parameter_ -= count; }

  std::uint64_t place(std::span<const std::byte> bytes) override { return memory_.place(bytes); }
  DictionaryVersion::Codes sorted_codes(const codegen::Dictionary& dictionary,
                                        plan::Collation collation) override;
  bool sorts_before(std::string_view left, std::string_view right,
                    plan::Collation collation) override;
  std::uint64_t weights(plan::Collation collation) override;

  std::vector<std::uint64_t> operator_rows;
  protocol::Launches launches;
  // While it is set, a kernel that meets a row in doubt may end the run with `Doubted`.
  bool can_start_over = false;
  TextOrders::Use* text_orders = nullptr;  // Null if the run can use none.

 private:
  Processor& processor_;
  const protocol::Run& request_;
  const Backend& backend_;
  device::TracingQueue tracing_;
  device::Queue& queue_;
  RunMemory memory_;
  std::stop_token cancel_;
  std::map<std::uint32_t, plan::Value> computed_;
  std::map<std::uint64_t, device::Buffer> weights_;  // By locale.
  std::uint32_t spare_parameter_ = UINT32_MAX;
};

}  // namespace pg_gpu::engine
