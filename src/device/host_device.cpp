#include "device/host_device.h"

#include <dlfcn.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "device/combination.h"
#include "device/failure.h"
#include "device/host_compiler.h"
#include "device/host_distances.h"
#include "device/host_interpreter.h"
#include "device/host_sort.h"
#include "device/limits.h"

namespace pg_gpu::device {
namespace {

using kernel::u32;
using kernel::u64;

// Enough work to be worth a thread, and little enough to share out evenly and to stop soon.
constexpr u32 tiles_per_share = 32;
constexpr u32 rows_per_share = tiles_per_share * kernel::tile_rows;

constexpr std::size_t huge_page = std::size_t{2} << 20;
constexpr std::size_t least_mapped = std::size_t{128} << 10;

void* map_memory(std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  return memory == MAP_FAILED ? nullptr : memory;
}

void* allocate_memory(std::size_t bytes) {
  void* memory = nullptr;
  return posix_memalign(&memory, bytes >= huge_page ? huge_page : 64, in_whole_words(bytes)) == 0
             ? memory
             : nullptr;
}

class HostKernel final : public Kernel {
 public:
  explicit HostKernel(const std::filesystem::path& path)
      : library_(dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL), dlclose) {
    void* entry = library_ ? dlsym(library_.get(), "pg_gpu_pipeline") : nullptr;
    if (entry == nullptr) throw std::runtime_error(dlerror());
    entry_ = reinterpret_cast<Entry*>(entry);
  }

  void run(const u64* parameters, u64* next_tile) const {
    entry_(parameters, next_tile, tiles_per_share);
  }

 private:
  using Entry = void(const u64* parameters, u64* next_tile, u32 share);

  std::unique_ptr<void, int (*)(void*)> library_;
  Entry* entry_;
};

class HostDevice final : public Device {
 public:
  HostDevice(const protocol::EngineSettings& settings, MemoryLimits limits)
      : mimics_gpu_(settings.host_mimic_gpu),
        threads_(static_cast<int>(thread_limit(settings, machine::resources()))),
        budgets_(limits, mimics_gpu_) {
    try {
      compiler_.emplace(settings);
    } catch (const std::exception& error) {
      why_no_compiler_ = error.what();
    }
  }

  std::string name() const override { return "host"; }
  std::string kind() const override { return "host"; }
  std::uint32_t host_threads() const override { return threads_.max_concurrency(); }
  Budgets& budgets() override { return budgets_; }
  std::unique_ptr<Queue> make_queue() override;

  std::string why_no_compiler() const override { return why_no_compiler_; }
  std::string compiler_identity() const override { return compiler_->identity(); }
  std::string compile(const std::string& source, const Watch& watch) override {
    return compiler_->compile(source, watch);
  }
  std::unique_ptr<Kernel> load(const std::filesystem::path& binary) override {
    return std::make_unique<HostKernel>(binary);
  }

  bool mimics_gpu() const { return mimics_gpu_; }

  // Work too small to share stays on the caller's thread, and waits behind nobody's.
  template <typename Work>
  void on_threads(std::uint64_t rows, const Work& work) {
    if (rows <= rows_per_share) {
      work();
    } else {
      threads_.execute(work);
    }
  }

 private:
  std::optional<HostCompiler> compiler_;
  std::string why_no_compiler_;
  bool mimics_gpu_;
  tbb::task_arena threads_;
  Budgets budgets_;
};

// Does all its work at once.
class HostQueue : public Queue {
 public:
  explicit HostQueue(HostDevice& device) : device_(device) {}

  Buffer allocate(std::size_t bytes, Lifetime lifetime) override {
    MemoryBudget& budget = budget_for(lifetime, device_.budgets());
    budget.take(bytes);
    // Cached columns would keep malloc from giving back the memory around them.
    const bool is_mapped = lifetime != Lifetime::work && bytes >= least_mapped;
    void* memory = is_mapped ? map_memory(bytes) : allocate_memory(bytes);
    if (memory == nullptr) {
      budget.give_back(bytes);
      throw out_of_memory("the host is out of memory");
    }
    // Large arrays are read at random and written once: huge pages save on both.
    if (bytes >= huge_page) madvise(memory, bytes, MADV_HUGEPAGE);
    const auto release = [&budget, bytes, is_mapped](std::byte* block) {
      if (is_mapped) {
        munmap(block, bytes);
      } else {
        std::free(block);
      }
      budget.give_back(bytes);
    };
    return {std::shared_ptr<std::byte>(static_cast<std::byte*>(memory), release), bytes};
  }

  // Fresh pages are slow to get, so all threads ask for some.
  void fill(void* memory, std::size_t bytes, std::uint8_t value) override {
    const auto fill_page = [=](std::size_t first) {
      std::memset(static_cast<std::byte*>(memory) + first, value,
                  std::min(huge_page, bytes - first));
    };
    if (bytes <= huge_page) return fill_page(0);
    device_.on_threads(bytes,
                       [&] { tbb::parallel_for(std::size_t{0}, bytes, huge_page, fill_page); });
  }
  void upload(void* target, const void* source, std::size_t bytes) override {
    std::copy_n(static_cast<const std::byte*>(source), bytes, static_cast<std::byte*>(target));
  }
  void download(void* target, const void* source, std::size_t bytes) override {
    upload(target, source, bytes);
  }
  void copy(const Buffer& target, const Buffer& source) override {
    upload(target.data(), source.data(), source.size());
  }
  void copy_codes(std::span<const kernel::CodeCopy> copies) override {
    for (const kernel::CodeCopy& each : copies) {
      if (each.shift == 0 && each.source_bits == each.target_bits && each.source_bits % 8 == 0) {
        const std::size_t width = each.target_bits / 8;
        upload(static_cast<std::byte*>(each.target) + each.target_row * width,
               static_cast<const std::byte*>(each.source) + each.source_row * width,
               each.rows * width);
      } else {
        each(0, 1);
      }
    }
  }

  void launch(const Kernel& kernel, std::span<const u64> parameters) override {
    share_tiles(launch_in(parameters).tiles, [&](u64* next_tile) {
      static_cast<const HostKernel&>(kernel).run(parameters.data(), next_tile);
    });
  }

  void interpret(const kernel::Bytecode& bytecode, std::span<const u64> parameters,
                 const TakeOver& take_over) override {
    const kernel::Launch launch = launch_in(parameters);
    share_tiles(launch.tiles, [&](u64* next_tile) {
      const Kernel* kernel = nullptr;
      interpret_on_host(launch, bytecode, {next_tile, tiles_per_share}, device_.mimics_gpu(),
                        [&] { return (kernel = take_over()) == nullptr; });
      if (kernel != nullptr)
        static_cast<const HostKernel*>(kernel)->run(parameters.data(), next_tile);
    });
  }

  void for_each_row(const RowStep& step, u32 rows) override {
    std::visit([&](const auto& each) { share_rows(rows, each); }, step);
  }

  void combine(const kernel::Combination& step, solver::CostType type) override {
    throw_if_cancelled();
    device_.on_threads(UINT64_MAX, [&] { combine_on_host(step, type); });
  }

  Buffer sort(std::span<const SortWord> key, u32 rows, u32 wanted) override {
    const Buffer scratch = allocate(bytes_to_sort(rows), Lifetime::work);
    Buffer order = allocate(wanted * sizeof(u32), Lifetime::work);
    device_.on_threads(rows, [&] {
      sort_on_host(key, rows, {order.data<u32>(), wanted}, scratch.data(),
                   [&] { throw_if_cancelled(); });
    });
    return order;
  }

  bool ends_by_itself() override {
    wait();
    return true;
  }

  void wait() override { throw_if_cancelled(); }
  void abandon() noexcept override { reset_status(); }

  kernel::Status* status() override { return &status_; }
  kernel::Status take_status() override {
    wait();
    const kernel::Status reported{0, status_.faults, status_.produced, 0};
    reset_status();
    return reported;
  }
  void cancel() override { kernel::atomic_exchange(&status_.cancelled, 1); }
  void resume() override { kernel::atomic_exchange(&status_.cancelled, 0); }

 private:
  void reset_status() {
    status_.faults = 0;
    status_.produced = 0;
  }

  void throw_if_cancelled() const {
    if (kernel::load_shared(&status_.cancelled) != 0) throw cancelled();
  }

  template <typename Work>
  void share_tiles(u32 tiles, const Work& work) {
    u64 next_tile = 0;
    const u32 workers = std::min(device_.host_threads(), (tiles - 1) / tiles_per_share + 1);
    device_.on_threads(u64{tiles} * kernel::tile_rows, [&] {
      tbb::parallel_for(u32{0}, workers, [&](u32 /*worker*/) { work(&next_tile); });
    });
  }

  template <typename Step>
  void share_rows(u32 rows, const Step& step) {
    const auto share = [&](const tbb::blocked_range<u32>& range) {
      throw_if_cancelled();
      for (u32 row = range.begin(); row < range.end(); ++row) step(row);
    };
    device_.on_threads(rows, [&] {
      tbb::parallel_for(tbb::blocked_range<u32>(0, rows, rows_per_share), share,
                        tbb::simple_partitioner());
    });
  }

  // A vector is as much work as many other rows.
  void share_rows(u32 rows, const kernel::BoundDistances& step) {
    const u32 weight = step.dimensions / 32 + 1;
    const auto share = [&](const tbb::blocked_range<u32>& range) {
      throw_if_cancelled();
      bound_distances_on_host(step, range.begin(), range.end(), device_.mimics_gpu());
    };
    device_.on_threads(u64{rows} * weight, [&] {
      tbb::parallel_for(tbb::blocked_range<u32>(0, rows, rows_per_share / weight + 1), share,
                        tbb::simple_partitioner());
    });
  }

  HostDevice& device_;
  kernel::Status status_{};
};

// Takes a GPU's liberties, so that tests without one catch code that leans on the host's habits.
class MimicQueue final : public HostQueue {
 public:
  using HostQueue::HostQueue;

  Buffer allocate(std::size_t bytes, Lifetime lifetime) override {
    const Buffer buffer = HostQueue::allocate(bytes, lifetime);
    const auto spoil = [buffer](std::byte* memory) {
      constexpr std::size_t most_spoilt = 1 << 16;
      std::fill_n(memory, std::min(buffer.size(), most_spoilt), std::byte{0xa5});
    };
    spoil(buffer.data());
    return {std::shared_ptr<std::byte>(buffer.data(), spoil), bytes,
            lifetime == Lifetime::host_cache};
  }

  void download(void* target, const void* source, std::size_t bytes) override {
    downloads_.push_back({target, source, bytes});
  }

  bool favours_packed_bits() const override { return true; }

  void wait() override {
    for (const Download& each : std::exchange(downloads_, {})) {
      upload(each.target, each.source, each.bytes);
    }
    HostQueue::wait();
  }

  void abandon() noexcept override {
    downloads_.clear();
    HostQueue::abandon();
  }

 private:
  struct Download {
    void* target;
    const void* source;
    std::size_t bytes;
  };

  std::vector<Download> downloads_;
};

std::unique_ptr<Queue> HostDevice::make_queue() {
  if (mimics_gpu_) return std::make_unique<MimicQueue>(*this);
  return std::make_unique<HostQueue>(*this);
}

}  // namespace

std::unique_ptr<Device> open_host_device(const protocol::EngineSettings& settings,
                                         MemoryLimits limits) {
  return std::make_unique<HostDevice>(settings, limits);
}

}  // namespace pg_gpu::device
