#include "compiler.h"

#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <memory>
#include <stdexcept>
#include <vector>

#include "device/files.h"
#include "generated/cuda_prelude.h"

namespace pg_gpu::cuda {
namespace {

// A fused multiply-add rounds differently from PostgreSQL.
constexpr std::array options{"--std=c++17", "--device-int128", "-default-device", "--fmad=false",
                             "-w"};

void check_nvrtc(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) throw std::runtime_error(nvrtcGetErrorString(result));
}

// A GPU also runs the code of earlier ones in its family.
int target_for(int capability) {
  int count = 0;
  check_nvrtc(nvrtcGetNumSupportedArchs(&count));
  std::vector<int> supported(count);
  check_nvrtc(nvrtcGetSupportedArchs(supported.data()));
  for (int target = capability; target >= capability / 10 * 10; --target) {
    if (std::ranges::count(supported, target) != 0) return target;
  }
  throw std::runtime_error("the GPU is newer than the CUDA toolkit");
}

}  // namespace

Compiler::Compiler(int capability)
    : architecture_("-arch=sm_" + std::to_string(target_for(capability))) {}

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

}  // namespace pg_gpu::cuda
