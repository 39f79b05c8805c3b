#pragma once

#include <string>
#include <vector>

#include "device/program.h"
#include "protocol/messages.h"

namespace pg_gpu::device {

// The system's C++ compiler, which makes a shared library of each kernel.
class HostCompiler {
 public:
  // Throws if the program does not work, or if what it makes could not be loaded.
  explicit HostCompiler(const protocol::EngineSettings& settings);

  const std::string& identity() const { return identity_; }
  std::string compile(const std::string& source, const Watch& watch) const;

 private:
  std::vector<std::string> command_with(const std::vector<std::string>& options) const;

  std::vector<std::string> command_;
  std::string identity_;
};

}  // namespace pg_gpu::device
