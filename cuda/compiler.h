#pragma once

#include <filesystem>
#include <string>

namespace pg_gpu::cuda {

// NVRTC, for one generation of GPU.
class Compiler {
 public:
  // 90, say, for compute capability 9.0.
  explicit Compiler(int capability) : architecture_("-arch=sm_" + std::to_string(capability)) {}

  std::string identity() const;
  void compile(const std::string& source, const std::filesystem::path& cubin) const;

 private:
  std::string architecture_;
};

}  // namespace pg_gpu::cuda
