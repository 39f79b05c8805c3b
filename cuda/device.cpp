#include "device/device.h"

#include <array>

#include "check.h"
#include "device/draft.h"
#include "device/files.h"
#include "gpu.h"
#include "interpreter.h"
#include "kernel.h"
#include "queue.h"

namespace pg_gpu::cuda {
namespace {

std::string spelled(int version) {
  return std::to_string(version / 1000) + '.' + std::to_string(version % 1000 / 10);
}

// Within one major version an older driver often works, so this only explains a failure.
std::string note_on_driver() {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0 || driver >= CUDART_VERSION) {
    return "";
  }
  return "; the driver, for CUDA " + spelled(driver) + ", is older than the toolkit, " +
         spelled(CUDART_VERSION);
}

class CudaDevice final : public device::Device {
 public:
  CudaDevice(const protocol::EngineSettings& settings, int ordinal)
      : gpu_(ordinal, settings),
        capability_(gpu_.properties().major * 10 + gpu_.properties().minor) {
    constexpr int oldest_capability = 75;
    if (capability_ < oldest_capability) throw std::runtime_error("the GPU is older than Turing");
    prepare_interpreter(gpu_.properties());
    const std::unique_ptr<device::Queue> queue = make_queue();
    // Whether driver, toolkit and GPU suit each other shows only when kernels run. Taking the
    // status runs one that was compiled with the engine.
    queue->take_status();
    try {
      try_compiler(*queue);
    } catch (const std::exception& error) {
      why_no_compiler_ =
          std::string("NVRTC does not work (") + error.what() + note_on_driver() + ")";
    }
  }

  std::string name() const override { return gpu_.properties().name; }
  std::string kind() const override { return "cuda"; }
  device::Budgets& budgets() override { return gpu_.budgets(); }
  std::unique_ptr<device::Queue> make_queue() override { return make_stream_queue(gpu_); }

  std::string why_no_compiler() const override { return why_no_compiler_; }
  std::string compiler_identity() const override { return compiler_identity_; }
  std::string compile(const std::string& source, const device::Watch& watch) override {
    return device::run_compiler({compiler_program_, std::to_string(capability_)}, source, watch);
  }
  std::unique_ptr<device::Kernel> load(const std::filesystem::path& binary) override {
    gpu_.select();
    return std::make_unique<Kernel>(device::read_file(binary),
                                    gpu_.properties().multiProcessorCount);
  }

 private:
  void try_compiler(device::Queue& queue) {
    compiler_identity_ = device::run_program({compiler_program_, std::to_string(capability_)}, "",
                                             device::briefly(compiler_program_));
    const Kernel trial(
        compile("extern \"C\" __global__ void pg_gpu_pipeline(pg_gpu::kernel::Status* status) {"
                "  status->produced = 1;"
                "}",
                device::briefly(compiler_program_)),
        gpu_.properties().multiProcessorCount);
    trial.launch(std::array{reinterpret_cast<kernel::u64>(queue.status())}, 1, gpu_.side_stream());
    check(cudaStreamSynchronize(gpu_.side_stream()));
    if (queue.take_status().produced != 1) throw std::runtime_error("a trial gave a wrong result");
  }

  Gpu gpu_;
  int capability_;
  std::string why_no_compiler_;
  std::string compiler_identity_;
  std::string compiler_program_ = device::beside_this_program("pg_gpu_nvrtc");
};

}  // namespace

extern "C" device::Device* pg_gpu_open_cuda_device(const protocol::EngineSettings& settings,
                                                   int ordinal) {
  try {
    return new CudaDevice(settings, ordinal);
  } catch (const std::exception& error) {
    const std::string reason = error.what() + note_on_driver();
    // The engine may go on without the GPU, and should not keep a context there.
    if (int current = -1; cudaGetDevice(&current) == cudaSuccess && current == ordinal) {
      cudaDeviceReset();
    }
    throw std::runtime_error(reason);
  }
}

}  // namespace pg_gpu::cuda
