#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <variant>

#include "device/memory.h"
#include "device/program.h"
#include "kernels/bytecode.h"
#include "kernels/combination.h"
#include "kernels/join_table.h"
#include "kernels/row_steps/code_copy.h"
#include "kernels/row_steps/copies.h"
#include "kernels/row_steps/decompression.h"
#include "kernels/row_steps/magnitudes.h"
#include "kernels/row_steps/nearest_vectors.h"
#include "kernels/row_steps/printing.h"
#include "kernels/row_steps/text_ranks.h"
#include "kernels/row_steps/text_sharing.h"
#include "kernels/window.h"
#include "protocol/messages.h"

namespace pg_gpu::device {

// A generated pipeline, compiled and loaded.
class Kernel {
 public:
  virtual ~Kernel() = default;
};

// An interpreted launch asks this about every millisecond or more often, from any thread. If it is
// given the pipeline's kernel, that does the rest.
using TakeOver = std::function<const Kernel*()>;

// The steps that are compiled with the engine, and run once for each row.
using RowStep = std::variant<
    kernel::InsertDense, kernel::InsertHashed, kernel::NoteFirstRows, kernel::LinkRepeated,
    kernel::FindCommonKey, kernel::GatherRows, kernel::MeasureTexts, kernel::CopyTexts,
    kernel::GrowTree, kernel::FindKeyChanges, kernel::FindKeyEdges, kernel::FindDisorder,
    kernel::StoreWords, kernel::NoteMagnitudes, kernel::CollectTexts, kernel::PoolTexts,
    kernel::PointIntoPool, kernel::WeighTexts, kernel::MarkUndecided, kernel::BoundPlaces,
    kernel::MergeTexts, kernel::IndexTexts, kernel::CountIndexed, kernel::FindRanks,
    kernel::ListUnranked, kernel::ReserveRoom, kernel::MeasureCompressed, kernel::DecompressTexts,
    kernel::BoundDistances, kernel::SelectCandidates, kernel::MeasureRows, kernel::PrintRows>;

// One word of every row's sort key, of which only the lowest `bits` can be set.
struct SortWord {
  const kernel::u64* values;
  int bits;
};

// What a kernel::Parameters starts with.
inline kernel::Launch launch_in(std::span<const kernel::u64> parameters) {
  kernel::Launch launch{};
  std::memcpy(static_cast<void*>(&launch), parameters.data(), sizeof launch);
  return launch;
}

// Work for a device, done in order, for one thread at a time. Only `wait` needs to wait.
class Queue {
 public:
  virtual ~Queue() = default;

  virtual Buffer allocate(std::size_t bytes, Lifetime lifetime) = 0;
  // Whether memory is dearer here than the instructions that unpack bits.
  virtual bool favours_packed_bits() const { return false; }
  // Working memory.
  virtual Buffer allocate_cleared(std::size_t bytes) {
    Buffer buffer = allocate(bytes, Lifetime::work);
    clear(buffer.data(), bytes);
    return buffer;
  }
  virtual void fill(void* memory, std::size_t bytes, std::uint8_t value) = 0;
  void clear(void* memory, std::size_t bytes) { fill(memory, bytes, 0); }
  // `source` may be reused at once.
  virtual void upload(void* target, const void* source, std::size_t bytes) = 0;
  // `target` is filled by the next wait, until which `source` must stay as it is.
  virtual void download(void* target, const void* source, std::size_t bytes) = 0;
  // Likewise into an empty string, which need then not be cleared first.
  virtual void download_into(std::string& target, const Buffer& source) {
    target.resize(source.size());
    download(target.data(), source.data(), source.size());
  }

  // Between two buffers of any lifetimes.
  virtual void copy(const Buffer& target, const Buffer& source) = 0;
  // Likewise. They are made in no order, so no two may overlap.
  virtual void copy_codes(std::span<const kernel::CodeCopy> copies) = 0;

  // `parameters` is a kernel::Parameters. Until the next wait, only transfers and launches may
  // follow, and the kernel must live.
  virtual void launch(const Kernel& kernel, std::span<const kernel::u64> parameters) = 0;
  // Likewise, with no kernel. `take_over` must live as one would.
  virtual void interpret(const kernel::Bytecode& bytecode, std::span<const kernel::u64> parameters,
                         const TakeOver& take_over) = 0;
  // Whether the last launch is sure to come to its end with no wait. Then any work may follow.
  virtual bool ends_by_itself() = 0;
  virtual void for_each_row(const RowStep& step, std::uint32_t rows) = 0;
  virtual void combine(const kernel::Combination& step, solver::CostType type) = 0;
  // Row numbers in the order of their keys, most significant word first. Only the first `wanted`
  // need be there.
  virtual Buffer sort(std::span<const SortWord> key, std::uint32_t rows, std::uint32_t wanted) = 0;

  // Throws RunFailure if the queue was cancelled.
  virtual void wait() = 0;
  // Waits for the work, but drops the downloads, whose targets may be gone.
  virtual void abandon() noexcept = 0;

  // In device memory.
  virtual kernel::Status* status() = 0;
  // Waits, and returns what the work has reported there since the last call or `abandon`.
  virtual kernel::Status take_status() = 0;
  // From any thread: makes kernels stop, until `resume`.
  virtual void cancel() = 0;
  virtual void resume() = 0;

  // Working memory comes from there from now on; with null, from the device's budget again.
  void draw_on(MemoryBudget* reserved) { reserved_ = reserved; }
  MemoryBudget& budget_for(Lifetime lifetime, Budgets& budgets) const {
    return lifetime == Lifetime::work && reserved_ != nullptr ? *reserved_ : budgets.of(lifetime);
  }

 private:
  MemoryBudget* reserved_ = nullptr;
};

class Device {
 public:
  virtual ~Device() = default;

  virtual std::string name() const = 0;
  virtual std::string kind() const = 0;
  virtual std::uint32_t host_threads() const { return 0; }
  virtual Budgets& budgets() = 0;
  virtual std::unique_ptr<Queue> make_queue() = 0;

  // Empty if kernels can be compiled and loaded. If not, none of the three below may be called.
  virtual std::string why_no_compiler() const = 0;
  // All but the source that decides what `compile` gives: compiler, options, processor, prelude.
  virtual std::string compiler_identity() const = 0;
  // Returns the binary.
  virtual std::string compile(const std::string& source, const Watch& watch) = 0;
  virtual std::unique_ptr<Kernel> load(const std::filesystem::path& binary) = 0;
};

// The CUDA device is a module of its own, so that the engine starts where CUDA's libraries are not.
// It exports a function of this type and name, which throws unless the GPU can run kernels.
using OpenCudaDevice = Device*(const protocol::EngineSettings& settings, int ordinal);
inline constexpr const char* open_cuda_device_symbol = "pg_gpu_open_cuda_device";

struct OpenedDevice {
  std::unique_ptr<Device> device;
  std::string why_no_gpu = {};  // If `auto` has settled for the host device.
};

// The device that the settings ask for. Throws RunFailure (no_device) with the reason.
OpenedDevice open_device(const protocol::EngineSettings& settings);

}  // namespace pg_gpu::device
