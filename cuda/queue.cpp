#include "queue.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <optional>
#include <vector>

#include "arena.h"
#include "check.h"
#include "combination.h"
#include "interpreter.h"
#include "kernel.h"
#include "kernels/shape.h"
#include "primitives.h"

namespace pg_gpu::cuda {
namespace {

using device::Buffer;
using device::Lifetime;

constexpr std::size_t staging_bytes = std::size_t{8} << 20;

// The two values of Status::cancelled lie here too, since only a copy from pinned memory gets past
// a kernel that fills the GPU.
struct Pinned {
  kernel::u32 flags[2];
  kernel::Status status;
  alignas(256) std::byte staging[staging_bytes];
};

class StreamQueue final : public device::Queue {
 public:
  explicit StreamQueue(Gpu& gpu) : gpu_(gpu), stream_(make_stream()) {
    void* pinned = nullptr;
    check(cudaMallocHost(&pinned, sizeof(Pinned)));
    pinned_.reset(static_cast<Pinned*>(pinned));
    pinned_->flags[0] = 0;
    pinned_->flags[1] = 1;
    const cudaDeviceProp& properties = gpu.properties();
    const std::size_t most_warps =
        properties.multiProcessorCount * properties.maxThreadsPerMultiProcessor / 32;
    next_tiles_ = allocate(most_warps * sizeof(kernel::u32), Lifetime::work);
    status_ = allocate(sizeof(kernel::Status), Lifetime::work);
    clear(status_.data(), status_.size());
    arena_.emplace(gpu, stream());  // Only now, since those two would keep it from starting anew.
    wait();
  }

  Buffer allocate(std::size_t bytes, Lifetime lifetime) override try {
    if (lifetime == Lifetime::host_cache) return gpu_.allocate_on_host(bytes);
    if (lifetime == Lifetime::work) {
      if (auto small = from_arena(bytes)) return *std::move(small);
    }
    return gpu_.allocate(bytes, budget_for(lifetime, gpu_.budgets()), stream(),
                         lifetime == Lifetime::work ? stream() : gpu_.side_stream());
  } catch (...) {
    // Unwinding frees cached buffers that queued work may yet fill, and not in this stream's order.
    cudaStreamSynchronize(stream());
    throw;
  }

  bool favours_packed_bits() const override { return true; }

  Buffer allocate_cleared(std::size_t bytes) override {
    std::optional<Buffer> small = from_arena(bytes);
    return small ? *std::move(small) : Queue::allocate_cleared(bytes);
  }

  void fill(void* memory, std::size_t bytes, std::uint8_t value) override {
    check(cudaMemsetAsync(memory, value, bytes, stream()));
  }

  void upload(void* target, const void* source, std::size_t bytes) override {
    in_slices(bytes, [&](std::size_t offset, std::byte* staged, std::size_t size) {
      std::memcpy(staged, static_cast<const std::byte*>(source) + offset, size);
      check(cudaMemcpyAsync(static_cast<std::byte*>(target) + offset, staged, size,
                            cudaMemcpyDefault, stream()));
    });
  }

  void download(void* target, const void* source, std::size_t bytes) override {
    in_slices(bytes, [&](std::size_t offset, std::byte* staged, std::size_t size) {
      stage(staged, static_cast<const std::byte*>(source) + offset, size);
      downloads_.push_back({static_cast<std::byte*>(target) + offset, nullptr, staged, size});
    });
  }

  void download_into(std::string& target, const Buffer& source) override {
    target.reserve(source.size());
    in_slices(source.size(), [&](std::size_t offset, std::byte* staged, std::size_t size) {
      stage(staged, source.data<std::byte>() + offset, size);
      downloads_.push_back({nullptr, &target, staged, size});
    });
  }

  void copy(const Buffer& target, const Buffer& source) override {
    check(
        cudaMemcpyAsync(target.data(), source.data(), source.size(), cudaMemcpyDefault, stream()));
  }

  void copy_codes(std::span<const kernel::CodeCopy> copies) override {
    launch_code_copies(copies, stream());
  }

  void launch(const device::Kernel& kernel, std::span<const kernel::u64> parameters) override {
    if (running_) wait();
    const auto& own = static_cast<const Kernel&>(kernel);
    running_ = {&own,
                {parameters.begin(), parameters.end()},
                own.blocks_for(device::launch_in(parameters).tiles)};
    start(false);
  }

  void interpret(const kernel::Bytecode& bytecode, std::span<const kernel::u64> parameters,
                 const device::TakeOver& take_over) override {
    if (running_) wait();
    auto layout = InterpreterLayout::of(device::launch_in(parameters), bytecode, gpu_.properties(),
                                        gpu_.budgets().device.limit() / 64);
    const Buffer spilled = allocate(layout.spilled_bytes(), Lifetime::work);
    layout.spilled = spilled.data<kernel::u64>();
    running_ = {nullptr,
                {parameters.begin(), parameters.end()},
                layout.blocks,
                Interpreted{bytecode, layout, spilled, &take_over}};
    start(false);
  }

  // A warp pauses or heeds a cancel only between two of its tiles.
  bool ends_by_itself() override {
    if (running_ &&
        device::launch_in(running_->parameters).tiles > running_->blocks * kernel::block_warps) {
      return false;
    }
    running_.reset();
    return true;
  }

  void for_each_row(const device::RowStep& step, std::uint32_t rows) override {
    launch_row_step(step, rows, stream());
  }

  void combine(const kernel::Combination& step, solver::CostType type) override {
    launch_combination(step, type, stream());
  }

  Buffer sort(std::span<const device::SortWord> key, std::uint32_t rows,
              std::uint32_t wanted) override {
    return sort_rows(*this, stream(), key, rows, wanted);
  }

  void wait() override {
    finish();
    for (const auto& [target, extended, staged, bytes] : downloads_) {
      if (extended != nullptr) {
        extended->append(reinterpret_cast<const char*>(staged), bytes);
      } else {
        std::memcpy(target, staged, bytes);
      }
    }
    downloads_.clear();
    staged_ = 0;
    if (cancelled_) throw device::cancelled();
  }

  void abandon() noexcept override {
    if (!is_used_) return;  // Even that little would wait for a GPU that others keep busy.
    copies_ = {};
    running_.reset();
    cudaMemsetAsync(&status()->faults, 0, sizeof(kernel::Status) - offsetof(kernel::Status, faults),
                    stream());
    if (cudaStreamSynchronize(stream()) == cudaSuccess) staged_ = 0;
    downloads_.clear();
    is_used_ = false;
  }

  kernel::Status* status() override { return status_.data<kernel::Status>(); }
  kernel::Status take_status() override {
    copies_.resets_status = true;
    wait();
    return pinned_->status;
  }
  void cancel() override { set_cancelled(true); }
  void resume() override { set_cancelled(false); }

 private:
  struct Download {
    std::byte* target;
    std::string* extended;  // In place of a target.
    const std::byte* staged;
    std::size_t bytes;
  };

  struct Interpreted {
    kernel::Bytecode bytecode;
    InterpreterLayout layout;
    Buffer spilled;
    const device::TakeOver* take_over;
  };

  struct Running {
    const Kernel* kernel;  // Null for as long as it is interpreted.
    std::vector<kernel::u64> parameters;
    unsigned blocks;
    Interpreted interpreted = {};
  };

  cudaStream_t stream() {
    is_used_ = true;
    return stream_.get();
  }

  std::optional<Buffer> from_arena(std::size_t bytes) {
    if (!arena_) return std::nullopt;
    is_used_ = true;
    return arena_->allocate(bytes, budget_for(Lifetime::work, gpu_.budgets()));
  }

  void start(bool resumes) {
    auto& [compiled, parameters, blocks, interpreted] = *running_;
    kernel::Launch launch = device::launch_in(parameters);
    launch.next_tiles = next_tiles_.data<kernel::u32>();
    launch.resumes = resumes ? 1 : 0;
    if (compiled == nullptr) compiled = static_cast<const Kernel*>((*interpreted.take_over)());
    if (compiled == nullptr) {
      return launch_interpreter(launch, interpreted.bytecode, interpreted.layout, stream());
    }
    std::memcpy(parameters.data(), &launch, sizeof(launch));
    compiled->launch(parameters, blocks, stream());
  }

  // Returns once the running kernel has come to its end, and the small copies are made.
  void finish() {
    if (running_ || copies_.resets_status) {
      copies_.status = status();
      copies_.status_target = &pinned_->status;
    }
    for (;; start(true)) {
      launch_copies(copies_, stream());
      check(cudaStreamSynchronize(stream()));
      if (!running_ || cancelled_ || pinned_->status.paused == 0 || pinned_->status.faults != 0)
        break;
    }
    running_.reset();
    copies_ = {};
  }

  void stage(std::byte* staged, const std::byte* source, std::size_t size) {
    if (size <= SmallCopies::most_bytes) {
      if (copies_.count == SmallCopies::most) finish();
      copies_.copies[copies_.count++] = {staged, source, static_cast<std::uint32_t>(size)};
    } else {
      if (running_) finish();
      check(cudaMemcpyAsync(staged, source, size, cudaMemcpyDefault, stream()));
    }
  }

  template <typename Transfer>
  void in_slices(std::size_t bytes, const Transfer& transfer) {
    // Small enough that copying one slice overlaps the transfer of the one before.
    constexpr std::size_t slice_bytes = staging_bytes / 8;
    for (std::size_t offset = 0; offset < bytes; offset += slice_bytes) {
      const std::size_t size = std::min(slice_bytes, bytes - offset);
      if (staged_ + size > staging_bytes) wait();
      is_used_ = true;
      transfer(offset, pinned_->staging + staged_, size);
      staged_ += (size + 255) / 256 * 256;
    }
  }

  void set_cancelled(bool cancelled) {
    gpu_.select();
    if (cancelled_.exchange(cancelled) == cancelled) return;
    check(cudaMemcpyAsync(&status()->cancelled, &pinned_->flags[cancelled ? 1 : 0],
                          sizeof(kernel::u32), cudaMemcpyHostToDevice, gpu_.side_stream()));
    check(cudaStreamSynchronize(gpu_.side_stream()));
  }

  Gpu& gpu_;
  Stream stream_;
  std::unique_ptr<Pinned, decltype(&cudaFreeHost)> pinned_{nullptr, cudaFreeHost};
  bool is_used_ = false;  // Since it was last abandoned.
  std::size_t staged_ = 0;
  std::vector<Download> downloads_;
  SmallCopies copies_{};
  std::optional<Running> running_;
  Buffer next_tiles_;
  Buffer status_;
  std::optional<Arena> arena_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace

std::unique_ptr<device::Queue> make_stream_queue(Gpu& gpu) {
  gpu.select();
  return std::make_unique<StreamQueue>(gpu);
}

}  // namespace pg_gpu::cuda
