#include "kernel.h"

#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <memory>

#include "check.h"
#include "device/files.h"
#include "generated/cuda_prelude.h"

namespace pg_gpu::cuda {
namespace {

// A fused multiply-add rounds differently from PostgreSQL.
constexpr std::array options{"--std=c++17", "--device-int128", "-default-device", "--fmad=false",
                             "-w"};

// The driver's error numbers are the runtime's.
void check_driver(CUresult result) { check(static_cast<cudaError_t>(result)); }

void check_nvrtc(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) throw std::runtime_error(nvrtcGetErrorString(result));
}

}  // namespace

Compiler::Compiler(const cudaDeviceProp& gpu)
    : architecture_("-arch=sm_" + std::to_string(gpu.major * 10 + gpu.minor)) {}

std::string Compiler::identity() const {
  int major = 0;
  int minor = 0;
  check_nvrtc(nvrtcVersion(&major, &minor));
  std::string identity = "NVRTC " + std::to_string(major * 100 + minor) + architecture_;
  for (const char* option : options) identity += option;
  return identity + cuda_prelude;
}

void Compiler::compile(const std::string& source, const std::filesystem::path& cubin) const {
  nvrtcProgram program = nullptr;
  const std::string text = cuda_prelude + source;
  check_nvrtc(nvrtcCreateProgram(&program, text.c_str(), "pipeline.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program,
                                                                            nvrtcDestroyProgram);
  std::vector<const char*> words(options.begin(), options.end());
  words.push_back(architecture_.c_str());
  std::size_t size = 0;
  if (nvrtcCompileProgram(program, static_cast<int>(words.size()), words.data()) != NVRTC_SUCCESS) {
    check_nvrtc(nvrtcGetProgramLogSize(program, &size));
    std::string log(size, '\0');
    check_nvrtc(nvrtcGetProgramLog(program, log.data()));
    throw std::runtime_error("NVRTC failed: " + log.substr(0, 2000));
  }
  check_nvrtc(nvrtcGetCUBINSize(program, &size));
  std::string binary(size, '\0');
  check_nvrtc(nvrtcGetCUBIN(program, binary.data()));
  device::append_to_file(cubin, binary);
}

Kernel::Kernel(const std::filesystem::path& cubin, int multiprocessors) {
  check_driver(cuModuleLoadData(&module_, device::read_file(cubin).data()));
  check_driver(cuModuleGetFunction(&function_, module_, "pg_gpu_pipeline"));
  check_driver(
      cuFuncGetAttribute(&block_threads_, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function_));
  int blocks = 0;
  check_driver(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function_, block_threads_, 0));
  resident_blocks_ = blocks * multiprocessors;
}

Kernel::~Kernel() { cuModuleUnload(module_); }

void Kernel::launch(std::span<const kernel::u64> parameters, unsigned tiles,
                    cudaStream_t stream) const {
  // One wave of blocks, since each pays for setting up its sink and for emptying it.
  const unsigned block_warps = block_threads_ / 32;
  const unsigned blocks = std::min(resident_blocks_, (tiles + block_warps - 1) / block_warps);
  void* argument = const_cast<kernel::u64*>(parameters.data());
  check_driver(
      cuLaunchKernel(function_, blocks, 1, 1, block_threads_, 1, 1, 0, stream, &argument, nullptr));
}

}  // namespace pg_gpu::cuda
