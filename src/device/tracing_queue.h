#pragma once

#include <chrono>
#include <string>

#include "device/device.h"

namespace pg_gpu::device {

// Times the work of another queue, by waiting for each step. For pg_gpu.trace.
class TracingQueue final : public Queue {
 public:
  explicit TracingQueue(Queue& queue) : queue_(queue) {}

  // A line for each step: the engine's own time before it, the device's time, and what it was.
  std::string report() const;
  // Adds to the last line.
  void annotate(const std::string& text) { lines_ += text; }

  Buffer allocate(std::size_t bytes, Lifetime lifetime) override {
    return queue_.allocate(bytes, lifetime);
  }
  Buffer allocate_cleared(std::size_t bytes) override;
  void fill(void* memory, std::size_t bytes, std::uint8_t value) override;
  void upload(void* target, const void* source, std::size_t bytes) override;
  void download(void* target, const void* source, std::size_t bytes) override;
  void copy(const Buffer& target, const Buffer& source) override { queue_.copy(target, source); }
  void copy_codes(std::span<const kernel::CodeCopy> copies) override { queue_.copy_codes(copies); }
  void launch(const Kernel& kernel, std::span<const kernel::u64> parameters) override;
  void interpret(const kernel::Bytecode& bytecode, std::span<const kernel::u64> parameters,
                 const TakeOver& take_over) override;
  bool ends_by_itself() override { return queue_.ends_by_itself(); }
  void for_each_row(const RowStep& step, std::uint32_t rows) override;
  void combine(const kernel::Combination& step, solver::CostType type) override {
    queue_.combine(step, type);
  }
  Buffer sort(std::span<const SortWord> key, std::uint32_t rows, std::uint32_t wanted) override;
  void wait() override { queue_.wait(); }
  void abandon() noexcept override { queue_.abandon(); }
  kernel::Status* status() override { return queue_.status(); }
  kernel::Status take_status() override { return queue_.take_status(); }
  void cancel() override { queue_.cancel(); }
  void resume() override { queue_.resume(); }

 private:
  using Clock = std::chrono::steady_clock;
  using Milliseconds = std::chrono::duration<double, std::milli>;

  template <typename Work>
  void time(std::string_view what, std::uint64_t count, const char* unit, const Work& work);
  template <typename Work>
  void time_if_large(const char* what, std::size_t bytes, const Work& work);

  Queue& queue_;
  std::string lines_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_end_ = start_;
  Milliseconds on_device_{};
};

}  // namespace pg_gpu::device
