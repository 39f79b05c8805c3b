#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "protocol/messages.h"

namespace pg_gpu::device {

// The system's C++ compiler, which makes a shared library of each kernel.
class HostCompiler {
 public:
  // Throws if the program does not work.
  explicit HostCompiler(const protocol::EngineSettings& settings);

  const std::string& identity() const { return identity_; }
  void compile(const std::string& source, const std::filesystem::path& library) const;

 private:
  // Returns what the compiler printed.
  std::string run(const std::string& input, const std::vector<std::string>& options) const;

  std::vector<std::string> command_;
  std::string identity_;
};

}  // namespace pg_gpu::device
