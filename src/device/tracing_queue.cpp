#include "device/tracing_queue.h"

#include <fmt/format.h>

namespace pg_gpu::device {

template <typename Work>
void TracingQueue::time(std::string_view what, std::uint64_t count, const char* unit,
                        const Work& work) {
  queue_.wait();
  const Clock::time_point start = Clock::now();
  work();
  queue_.wait();
  const Milliseconds taken = Clock::now() - start;
  on_device_ += taken;
  lines_ += fmt::format("\n{:8.3f} {:8.3f}  {} {} {}", Milliseconds(start - last_end_).count(),
                        taken.count(), what, count, unit);
  last_end_ = Clock::now();
}

// Waiting for a small transfer would take longer than it does.
template <typename Work>
void TracingQueue::time_if_large(const char* what, std::size_t bytes, const Work& work) {
  constexpr std::size_t large = std::size_t{1} << 20;
  if (bytes < large) return work();
  time(what, bytes, "bytes", work);
}

std::string TracingQueue::report() const {
  const Milliseconds in_engine = Clock::now() - start_ - on_device_;
  return fmt::format("  engine   device{}\n{:8.3f} {:8.3f}  in all", lines_, in_engine.count(),
                     on_device_.count());
}

Buffer TracingQueue::allocate_cleared(std::size_t bytes) {
  Buffer buffer;
  time_if_large("clear", bytes, [&] { buffer = queue_.allocate_cleared(bytes); });
  return buffer;
}

void TracingQueue::fill(void* memory, std::size_t bytes, std::uint8_t value) {
  time_if_large("clear", bytes, [&] { queue_.fill(memory, bytes, value); });
}

void TracingQueue::upload(void* target, const void* source, std::size_t bytes) {
  time_if_large("upload", bytes, [&] { queue_.upload(target, source, bytes); });
}

void TracingQueue::download(void* target, const void* source, std::size_t bytes) {
  time_if_large("download", bytes, [&] { queue_.download(target, source, bytes); });
}

void TracingQueue::launch(const Kernel& kernel, std::span<const kernel::u64> parameters) {
  time("scan", std::uint64_t{launch_in(parameters).tiles} * kernel::tile_rows, "rows",
       [&] { queue_.launch(kernel, parameters); });
}

void TracingQueue::interpret(const kernel::Bytecode& bytecode,
                             std::span<const kernel::u64> parameters, const TakeOver& take_over) {
  time("scan", std::uint64_t{launch_in(parameters).tiles} * kernel::tile_rows, "rows",
       [&] { queue_.interpret(bytecode, parameters, take_over); });
}

void TracingQueue::for_each_row(const RowStep& step, std::uint32_t rows) {
  time(std::visit([](const auto& each) { return each.name; }, step), rows, "rows",
       [&] { queue_.for_each_row(step, rows); });
}

Buffer TracingQueue::sort(std::span<const SortWord> key, std::uint32_t rows, std::uint32_t wanted) {
  Buffer order;
  time("sort", rows, "rows", [&] { order = queue_.sort(key, rows, wanted); });
  annotate(fmt::format(" by {} words, keeping {}", key.size(), wanted));
  return order;
}

}  // namespace pg_gpu::device
