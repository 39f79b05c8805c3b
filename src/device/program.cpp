#include "device/program.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>
#include <system_error>
#include <thread>

#include "device/files.h"
#include "protocol/channel.h"

namespace pg_gpu::device {
namespace {

using protocol::Descriptor;

constexpr int watch_interval_ms = 20;

// So that neither side can block on a pipe.
Descriptor make_memory_file() {
  Descriptor file(memfd_create("pg_gpu_compiler", MFD_CLOEXEC));
  if (file.get() < 0) throw std::system_error(errno, std::generic_category(), "memfd_create");
  return file;
}

std::string path_of(const Descriptor& file) {
  return "/proc/self/fd/" + std::to_string(file.get());
}

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(const std::filesystem::path& temporary) {
  std::vector<std::string> variables;
  for (char** each = environ; *each != nullptr; ++each) variables.emplace_back(*each);
  if (temporary.empty()) return variables;
  std::erase_if(variables, [](const std::string& each) { return each.starts_with("TMPDIR="); });
  variables.push_back("TMPDIR=" + temporary.string());
  return variables;
}

// Of a process and its descendants, without the pages of files.
std::uint64_t private_bytes(pid_t process) {
  const std::string number = std::to_string(process);
  std::uint64_t size = 0, resident = 0, shared = 0;
  std::ifstream("/proc/" + number + "/statm") >> size >> resident >> shared;
  std::uint64_t bytes = (resident - shared) * getpagesize();
  std::ifstream children("/proc/" + number + "/task/" + number + "/children");
  for (pid_t child = 0; children >> child;) bytes += private_bytes(child);
  return bytes;
}

// A program and all that it starts. They hold the reading end of a pipe, on which the kernel sends
// them SIGKILL once the writing end closes: so they end with this process, however that ends.
class ProcessGroup {
 public:
  ProcessGroup(const std::vector<std::string>& command, const std::vector<std::string>& environment,
               const Descriptor& input, const Descriptor& output) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
      throw std::system_error(errno, std::generic_category(), "pipe");
    }
    const Descriptor their_end(ends[0]);
    lifeline_ = Descriptor(ends[1]);
    const int error = start(pointers_to(command).data(), pointers_to(environment).data(),
                            input.get(), output.get(), their_end.get());
    if (error == 0) return;
    end();
    throw std::system_error(error, std::generic_category(), command[0]);
  }
  ProcessGroup(const ProcessGroup&) = delete;
  ProcessGroup& operator=(const ProcessGroup&) = delete;
  ~ProcessGroup() { end(); }

  std::uint64_t bytes() const { return private_bytes(leader_); }

  // Leaves the leader to be reaped, so that its number cannot pass to another group.
  bool ends_within(int milliseconds) const {
    pollfd closed{lifeline_.get(), 0, 0};
    // A process closes its files a moment before it has exited.
    if (poll(&closed, 1, milliseconds) > 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    siginfo_t child{};
    return waitid(P_PID, leader_, &child, WEXITED | WNOHANG | WNOWAIT) != 0 || child.si_pid != 0;
  }

  // Returns the leader's status, as waitpid does.
  int end() {
    int leader_status = -1;
    if (leader_ <= 0) return leader_status;
    kill(-leader_, SIGKILL);
    for (;;) {
      int status = 0;
      const pid_t reaped = waitpid(-leader_, &status, 0);
      if (reaped == leader_) leader_status = status;
      if (reaped < 0 && errno != EINTR) break;
    }
    leader_ = 0;
    return leader_status;
  }

 private:
  // posix_spawn could not tie the group to the pipe before the program runs. Returns an errno.
  [[gnu::noinline]] int start(char* const* words, char* const* variables, int input, int output,
                              int lifeline) {
    volatile int error = 0;
    const pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions): it runs only system calls.
    if (child == 0) {
      setpgid(0, 0);
      dup2(input, STDIN_FILENO);
      dup2(output, STDOUT_FILENO);
      dup2(output, STDERR_FILENO);
      fcntl(lifeline, F_SETFD, 0);
      fcntl(lifeline, F_SETOWN, -getpid());
      fcntl(lifeline, F_SETSIG, SIGKILL);
      fcntl(lifeline, F_SETFL, O_ASYNC);
      execvpe(words[0], words, variables);
      error = errno;
      _exit(EXIT_FAILURE);
    }
    leader_ = child;
    return child < 0 ? errno : error;
  }

  pid_t leader_ = 0;
  Descriptor lifeline_;
};

}  // namespace

Watch briefly(const std::string& program) {
  using Clock = std::chrono::steady_clock;
  return [program, deadline = Clock::now() + std::chrono::seconds(20)](std::uint64_t /*bytes*/) {
    if (Clock::now() > deadline) throw std::runtime_error(program + " hangs");
  };
}

std::string run_program(const std::vector<std::string>& command, const std::string& input,
                        const Watch& watch, const std::filesystem::path& temporary) {
  const Descriptor source = make_memory_file();
  const Descriptor output = make_memory_file();
  append_to_file(path_of(source), input);
  ProcessGroup group(command, environment_with(temporary), source, output);
  while (!group.ends_within(watch_interval_ms)) watch(group.bytes());
  const int status = group.end();
  std::string printed = read_file(path_of(output));
  if (status == 0) return printed;
  throw std::runtime_error(
      command[0] +
      " failed: " + (WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : printed.substr(0, 2000)));
}

std::filesystem::path beside_this_program(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

}  // namespace pg_gpu::device
