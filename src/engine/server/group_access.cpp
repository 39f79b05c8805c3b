#include "engine/server/group_access.h"

#include <system_error>

#include "protocol/messages.h"

namespace pg_gpu::engine {
namespace {

namespace fs = std::filesystem;

bool group_may_read(const fs::path& path) {
  std::error_code ignored;
  return (fs::status(path, ignored).permissions() & fs::perms::group_read) != fs::perms::none;
}

void let_group_read(const fs::path& path) {
  if (group_may_read(path)) return;
  std::error_code ignored;
  const fs::perms entering =
      fs::is_directory(path, ignored) ? fs::perms::group_exec : fs::perms::none;
  fs::permissions(path, fs::perms::group_read | entering, fs::perm_options::add, ignored);
}

fs::directory_iterator entries_of(const fs::path& folder) {
  std::error_code ignored;
  return {folder, ignored};
}

}  // namespace

void extend_group_access(const fs::path& data_directory, const fs::path& kernel_cache) {
  if (!group_may_read(data_directory)) return;
  let_group_read(data_directory / protocol::lock_path);
  let_group_read(data_directory / "base/pgsql_tmp");
  for (const fs::path& tablespace : entries_of(data_directory / "pg_tblspc")) {
    for (const fs::path& version : entries_of(tablespace)) let_group_read(version / "pgsql_tmp");
  }

  std::error_code ignored;
  const fs::path within = fs::relative(kernel_cache, data_directory, ignored);
  if (within.empty() || *within.begin() == "..") return;
  fs::path folder = data_directory;
  for (const fs::path& name : within) let_group_read(folder /= name);
  for (const fs::path& file : entries_of(folder)) {
    if (file.extension() == ".kernel") let_group_read(file);
  }
}

}  // namespace pg_gpu::engine
