#include "device/device.h"

#include <array>

#include "check.h"
#include "compiler.h"
#include "device/draft.h"
#include "device/files.h"
#include "gpu.h"
#include "kernel.h"
#include "queue.h"

namespace pg_gpu::cuda {
namespace {

class CudaDevice final : public device::Device {
 public:
  CudaDevice(const protocol::EngineSettings& settings, int ordinal)
      : gpu_(ordinal, settings),
        capability_(gpu_.properties().major * 10 + gpu_.properties().minor),
        compiler_(capability_) {}

  std::string name() const override { return gpu_.properties().name; }
  std::string kind() const override { return "cuda"; }
  device::Budgets& budgets() override { return gpu_.budgets(); }
  std::unique_ptr<device::Queue> make_queue() override { return make_stream_queue(gpu_); }

  std::string compiler_identity() const override { return compiler_.identity(); }
  std::string compile(const std::string& source, const device::Watch& watch) override {
    return device::run_compiler({compiler_program_, std::to_string(capability_)}, source, watch);
  }
  std::unique_ptr<device::Kernel> load(const std::filesystem::path& binary) override {
    gpu_.select();
    return std::make_unique<Kernel>(device::read_file(binary),
                                    gpu_.properties().multiProcessorCount);
  }

  // Whether driver, toolkit and GPU suit each other shows only when kernels run: one that NVRTC
  // has just made, and one that was compiled with the engine, which the download is.
  void probe() {
    const Kernel trial(
        compile("extern \"C\" __global__ void __launch_bounds__(32) pg_gpu_pipeline(int* mark) {"
                "  *mark = 1;"
                "}",
                device::briefly(compiler_program_)),
        gpu_.properties().multiProcessorCount);
    const std::unique_ptr<device::Queue> queue = make_queue();
    const device::Buffer on_gpu = queue->allocate(sizeof(int), device::Lifetime::work);
    queue->clear(on_gpu.data(), on_gpu.size());
    queue->wait();
    trial.launch(std::array<kernel::u64, 1>{on_gpu.address()}, 1, gpu_.side_stream());
    check(cudaStreamSynchronize(gpu_.side_stream()));
    int mark = 0;
    queue->download(&mark, on_gpu.data(), sizeof mark);
    queue->wait();
    if (mark != 1) throw std::runtime_error("a trial kernel gave a wrong result");
  }

 private:
  Gpu gpu_;
  int capability_;
  Compiler compiler_;
  std::string compiler_program_ = device::beside_this_program("pg_gpu_nvrtc");
};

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

}  // namespace

extern "C" device::Device* pg_gpu_open_cuda_device(const protocol::EngineSettings& settings,
                                                   int ordinal) {
  try {
    auto opened = std::make_unique<CudaDevice>(settings, ordinal);
    opened->probe();
    return opened.release();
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
