#include "device/host_compiler.h"

#include "device/program.h"
#include "generated/host_prelude.h"

namespace pg_gpu::device {

HostCompiler::HostCompiler(const protocol::EngineSettings& settings)
    : command_{settings.host_compiler,
               "-std=c++20",
               settings.host_optimize ? "-O3" : "-O0",
               settings.host_mimic_gpu ? "-DKERNEL_MIMICS_GPU" : "-UKERNEL_MIMICS_GPU",
               "-march=native",
               "-ffp-contract=off",  // A fused multiply-add rounds differently from PostgreSQL.
               "-fwrapv",            // Rows that are set aside may overflow.
               "-fno-exceptions",
               "-fno-math-errno",
               "-fPIC",
               "-pipe",
               "-w",
               "-xc++",
               "-"} {
  // The predefined macros name the compiler's version and all that this processor can do.
  identity_ = run("", {"-E", "-dM"}) + host_prelude;
  for (const std::string& word : command_) identity_ += word;
}

void HostCompiler::compile(const std::string& source, const std::filesystem::path& library) const {
  run(host_prelude + source, {"-shared", "-nostdlib", "-lgcc", "-o", library});
}

std::string HostCompiler::run(const std::string& input,
                              const std::vector<std::string>& options) const {
  std::vector<std::string> command = command_;
  command.insert(command.end(), options.begin(), options.end());
  return run_program(command, input);
}

}  // namespace pg_gpu::device
