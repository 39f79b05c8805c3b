#pragma once

#include <functional>
#include <map>
#include <vector>

#include "codegen/kernel_writer.h"
#include "device/tracing_queue.h"
#include "engine/engine.h"
#include "engine/flow.h"

namespace pg_gpu::engine {

// The questions that only the backend can answer.
struct Backend {
  // With none, texts sort by their bytes under every collation.
  std::function<std::vector<std::uint32_t>(protocol::RankTexts)> rank;
  std::function<column::Batch(protocol::Compute)> compute;
};

// Where a launch's rows go; see kernel::Launch.
struct SinkTarget {
  kernel::u64* groups = nullptr;
  std::uint64_t capacity = 0;
  std::uint64_t row_limit = 0;
};

// What the operators of one run work with.
class Context final : public codegen::Environment {
 public:
  Context(Engine& engine, device::Queue& queue, const protocol::Run& request, Backend backend);

  const Backend& backend() const { return backend_; }
  device::Queue& queue() { return queue_; }
  device::Buffer allocate(std::size_t bytes) {
    return queue_.allocate(bytes, device::Lifetime::work);
  }
  device::Buffer allocate_cleared(std::size_t bytes);
  // Until the run ends, since the addresses of texts may outlive the columns that hold them.
  void keep(std::shared_ptr<const void> texts) { kept_.push_back(std::move(texts)); }
  // As much memory as an operator may take merely to save time.
  std::uint64_t spare_bytes();
  // Throws unless the run may keep that much in host memory.
  void check_host_bytes(std::uint64_t bytes) const;

  // Runs a flow's program over at most `most_rows` of its source, and waits. Throws on all faults
  // but those of the sink.
  kernel::Status launch(const Flow& flow, const codegen::Program& program, SinkTarget sink,
                        std::uint64_t most_rows = UINT64_MAX);
  // For steps that report through Queue::status; `read_status` waits.
  void reset_status();
  kernel::Status read_status();

  std::string trace() const { return request_.trace ? tracing_.report() : ""; }

  bool counts_rows() const { return request_.count_rows; }
  std::vector<std::uint64_t> operator_rows;

  const plan::Value& parameter(std::uint32_t index) const override {
    const auto computed = computed_.find(index);
    return computed != computed_.end() ? computed->second : request_.parameters.at(index);
  }
  void set_parameter(std::uint32_t index, plan::Value value) {
    computed_[index] = std::move(value);
  }
  std::uint64_t place(std::span<const std::byte> bytes) override;
  DictionaryVersion::Codes sorted_codes(const codegen::Dictionary& dictionary,
                                        plan::Collation collation) override;
  bool sorts_before(std::string_view left, std::string_view right,
                    plan::Collation collation) override;

 private:
  std::shared_ptr<const device::Kernel> kernel_for(const std::string& source);
  std::vector<std::uint32_t> sort_by_bytes(const codegen::Dictionary& dictionary);
  std::vector<std::uint32_t> sort_in_backend(const codegen::Dictionary& dictionary,
                                             plan::Collation collation);

  Engine& engine_;
  device::TracingQueue tracing_;
  device::Queue& queue_;
  const protocol::Run& request_;
  Backend backend_;
  std::map<std::uint32_t, plan::Value> computed_;
  std::vector<device::Buffer> placed_;
  std::vector<std::shared_ptr<const void>> kept_;
};

}  // namespace pg_gpu::engine
