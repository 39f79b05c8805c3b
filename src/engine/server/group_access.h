#pragma once

#include <filesystem>

namespace pg_gpu::engine {

// New files take their modes from the server's umask. This lets the data directory's group, if it
// may read that, also read what earlier engines have left there with narrower modes.
void extend_group_access(const std::filesystem::path& data_directory,
                         const std::filesystem::path& kernel_cache);

}  // namespace pg_gpu::engine
