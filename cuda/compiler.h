#pragma once

#include <filesystem>
#include <string>

namespace pg_gpu::cuda {

// NVRTC, for one generation of GPU.
class Compiler {
 public:
  // 90, say, for compute capability 9.0. Throws if kernels cannot be made for it.
  explicit Compiler(int capability);

  std::string identity() const;
  void compile(const std::string& source, const std::filesystem::path& cubin) const;

 private:
  std::string architecture_;
};

}  // namespace pg_gpu::cuda
