#include "device/device.h"

#include "compiler.h"
#include "device/program.h"
#include "gpu.h"
#include "kernel.h"
#include "queue.h"

namespace pg_gpu::cuda {
namespace {

class CudaDevice final : public device::Device {
 public:
  CudaDevice(const protocol::EngineSettings& settings, int ordinal)
      : gpu_(ordinal, settings.memory_limit, device::host_limit(settings.host_memory_limit)),
        capability_(gpu_.properties().major * 10 + gpu_.properties().minor),
        compiler_(capability_) {}

  std::string name() const override { return gpu_.properties().name; }
  std::string kind() const override { return "cuda"; }
  device::Budgets& budgets() override { return gpu_.budgets(); }
  std::unique_ptr<device::Queue> make_queue() override { return make_stream_queue(gpu_); }

  std::string compiler_identity() const override { return compiler_.identity(); }
  void compile(const std::string& source, const std::filesystem::path& binary) override {
    device::run_program({compiler_program_, std::to_string(capability_), binary}, source);
  }
  std::unique_ptr<device::Kernel> load(const std::filesystem::path& binary) override {
    gpu_.select();
    return std::make_unique<Kernel>(binary, gpu_.properties().multiProcessorCount);
  }

 private:
  Gpu gpu_;
  int capability_;
  Compiler compiler_;
  std::string compiler_program_ = device::beside_this_program("pg_gpu_nvrtc");
};

}  // namespace

extern "C" device::Device* pg_gpu_open_cuda_device(const protocol::EngineSettings& settings,
                                                   int ordinal) {
  return new CudaDevice(settings, ordinal);
}

}  // namespace pg_gpu::cuda
