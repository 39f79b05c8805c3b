#include "device/host_compiler.h"

#include "device/draft.h"
#include "generated/host_prelude.h"
#include "machine/noexec.h"

namespace pg_gpu::device {

HostCompiler::HostCompiler(const protocol::EngineSettings& settings)
    : command_{settings.host_compiler,
               "-std=c++20",
               settings.host_optimize ? "-O3" : "-O0",
               settings.host_mimic_gpu ? "-DKERNEL_MIMICS_GPU" : "-UKERNEL_MIMICS_GPU",
               "-march=native",
               "-ffp-contract=off",  // A fused multiply-add rounds differently from PostgreSQL.
               "-fwrapv",            // Rows that are masked out may overflow.
               "-fno-exceptions",
               "-fno-math-errno",
               "-fPIC",
               "-pipe",
               "-w",
               "-xc++",
               "-"} {
  if (machine::is_noexec(settings.kernel_cache)) {
    throw std::runtime_error("pg_gpu.kernel_cache lies on a file system that is mounted noexec");
  }
  try {
    // The predefined macros name the compiler's version and all that this processor can do.
    identity_ = run_program(command_with({"-E", "-dM"}), "", briefly(command_[0])) + host_prelude;
  } catch (const std::exception& error) {
    throw std::runtime_error(std::string("no C++ compiler (") + error.what() + ")");
  }
  for (const std::string& word : command_) identity_ += word;
}

std::string HostCompiler::compile(const std::string& source, const Watch& watch) const {
  return run_compiler(command_with({"-shared", "-nostdlib", "-lgcc", "-o"}), host_prelude + source,
                      watch);
}

std::vector<std::string> HostCompiler::command_with(const std::vector<std::string>& options) const {
  std::vector<std::string> command = command_;
  command.insert(command.end(), options.begin(), options.end());
  return command;
}

}  // namespace pg_gpu::device
