#include "device/host_compiler.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "device/files.h"
#include "generated/host_prelude.h"
#include "protocol/channel.h"

namespace pg_gpu::device {
namespace {

// A file with no name, so that neither side can block on a pipe.
class MemoryFile {
 public:
  MemoryFile() : file_(memfd_create("pg_gpu_compiler", MFD_CLOEXEC)) {
    if (file_.get() < 0) throw std::system_error(errno, std::generic_category(), "memfd_create");
  }

  int descriptor() const { return file_.get(); }
  std::string path() const { return "/proc/self/fd/" + std::to_string(file_.get()); }

 private:
  protocol::Descriptor file_;
};

}  // namespace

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
  std::vector<char*> words;
  for (const auto* list : {&command_, &options}) {
    for (const std::string& word : *list) words.push_back(const_cast<char*>(word.c_str()));
  }
  words.push_back(nullptr);
  const MemoryFile source;
  const MemoryFile output;
  append_to_file(source.path(), input);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, source.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), command_[0]);

  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  std::string printed = read_file(output.path());
  if (status != 0) throw std::runtime_error(command_[0] + " failed: " + printed.substr(0, 2000));
  return printed;
}

}  // namespace pg_gpu::device
