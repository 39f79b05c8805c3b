#pragma once

#include <any>
#include <functional>
#include <map>
#include <stop_token>
#include <vector>

#include "codegen/ir/layout.h"
#include "device/tracing_queue.h"
#include "engine/exec/run_memory.h"
#include "engine/jit/backend.h"
#include "engine/jit/processor.h"
#include "engine/jit/run_kernels.h"
#include "engine/storage/dictionary.h"

namespace pg_gpu::engine {

// What the operators of one run work with.
//
// A kernel's text depends on the results of those before it, so a new query would compile them one
// after another. Instead, a run that must wait for one first has the fragment gone through by a
// second, guessing context. That runs nothing: it is told what the first has learnt so far, goes on
// with estimates, and has every kernel compiled that it meets.
class Context final : public codegen::Environment {
 public:
  // Goes through the whole fragment.
  using Walk = std::function<void(Context&)>;

  Context(Processor& processor, device::Queue& queue, device::MemoryBudget& host,
          const protocol::Run& request, const Backend& backend, std::stop_token cancel, Walk walk);

  const protocol::Run& request() const { return request_; }
  const Backend& backend() const { return backend_; }
  device::Queue& queue() { return queue_; }
  RunMemory& memory() { return memory_; }
  RunKernels& kernels() { return kernels_; }
  // Null unless the run is traced.
  device::TracingQueue* tracing() { return request_.trace ? &tracing_ : nullptr; }
  // About how many threads' work the device does in the time that one takes for its own.
  std::uint32_t parallelism() const;

  std::shared_ptr<const device::Kernel> kernel_for(const std::string& source) {
    return kernels_.get(source, [this] { guess_ahead(); });
  }

  // All that a run finds out from the device or the backend must come through here.
  template <typename Find, typename Guess>
  std::invoke_result_t<Find> learn(const Find& find, const Guess& guess) {
    using Found = std::invoke_result_t<Find>;
    if (!walk_ && !is_guessing_) return find();
    if (!is_guessing_) return std::any_cast<Found>(learnt_.emplace_back(find()));
    if (told_ < learnt_.size()) return std::any_cast<Found>(learnt_[told_++]);
    return guess();
  }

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

  std::vector<std::uint64_t> operator_rows;

 private:
  void guess_ahead();

  Processor& processor_;
  device::MemoryBudget& host_;
  const protocol::Run& request_;
  const Backend& backend_;
  device::TracingQueue tracing_;
  device::Queue& queue_;
  RunMemory memory_;
  RunKernels kernels_;
  std::map<std::uint32_t, plan::Value> computed_;
  std::uint32_t spare_parameter_ = UINT32_MAX;

  Walk walk_;
  bool is_guessing_ = false;
  int guesses_ = 0;
  std::vector<std::any> learnt_;
  std::size_t told_ = 0;
};

}  // namespace pg_gpu::engine
