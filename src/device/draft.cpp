#include "device/draft.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <system_error>

#include "device/files.h"

namespace pg_gpu::device {
namespace {

namespace fs = std::filesystem;

constexpr const char* draft_prefix = "pg_gpu_draft.";

// A container whose root cannot be written still has the last.
fs::path temporary_folder() {
  for (const char* folder : {static_cast<const char*>(std::getenv("TMPDIR")), "/tmp", "/var/tmp"}) {
    if (folder != nullptr && access(folder, W_OK | X_OK) == 0) return folder;
  }
  return "/dev/shm";
}

class DraftFolder {
 public:
  DraftFolder() : path_((temporary_folder() / draft_prefix).string() + "XXXXXX") {
    if (mkdtemp(path_.data()) != nullptr) return;
    throw std::system_error(errno, std::generic_category(), "could not make " + path_);
  }
  DraftFolder(const DraftFolder&) = delete;
  DraftFolder& operator=(const DraftFolder&) = delete;
  ~DraftFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  fs::path path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace

std::string run_compiler(std::vector<std::string> command, const std::string& source,
                         const Watch& watch) {
  const DraftFolder folder;
  command.push_back(folder.path() / "kernel");
  run_program(command, source, watch, folder.path());
  std::string binary = read_file(command.back());
  if (binary.empty()) throw std::runtime_error(command[0] + " wrote no kernel");
  return binary;
}

void remove_old_drafts() {
  constexpr std::time_t longer_than_any_compilation = 600;
  std::error_code ignored;
  for (const fs::path& entry : fs::directory_iterator(temporary_folder(), ignored)) {
    struct stat status{};
    if (entry.filename().string().starts_with(draft_prefix) && lstat(entry.c_str(), &status) == 0 &&
        status.st_uid == geteuid() &&
        std::time(nullptr) - status.st_mtime > longer_than_any_compilation) {
      fs::remove_all(entry, ignored);
    }
  }
}

}  // namespace pg_gpu::device
