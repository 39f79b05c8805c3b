#pragma once

#include <functional>
#include <vector>

#include "codegen/kernel_writer.h"
#include "engine/engine.h"
#include "engine/flow.h"

namespace pg_gpu::engine {

// Asks the backend to rank texts.
using Ranker = std::function<std::vector<std::uint32_t>(protocol::RankTexts)>;

// Where a launch's rows go; see kernel::Launch.
struct SinkTarget {
  kernel::u64* groups = nullptr;
  std::uint64_t capacity = 0;
  std::uint64_t row_limit = 0;
};

// What the operators of one run work with.
class Context final : public codegen::Environment {
 public:
  // With no `ranker`, texts sort by their bytes under every collation.
  Context(Engine& engine, device::Queue& queue, const protocol::Run& request, Ranker ranker);

  device::Queue& queue() { return queue_; }
  device::Buffer allocate(std::size_t bytes) {
    return queue_.allocate(bytes, device::Lifetime::work);
  }
  device::Buffer allocate_cleared(std::size_t bytes);
  // Until the run ends, since the addresses of its texts may outlive its codes.
  void keep(std::shared_ptr<const codegen::Dictionary> dictionary) {
    kept_.push_back(std::move(dictionary));
  }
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

  bool counts_rows() const { return request_.count_rows; }
  std::vector<std::uint64_t> operator_rows;

  const plan::Value& parameter(std::uint32_t index) const override {
    return request_.parameters.at(index);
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
  device::Queue& queue_;
  const protocol::Run& request_;
  Ranker ranker_;
  std::vector<device::Buffer> placed_;
  std::vector<std::shared_ptr<const codegen::Dictionary>> kept_;
};

}  // namespace pg_gpu::engine
