#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace pg_gpu::device {

// Empty if the file cannot be read.
std::string read_file(const std::filesystem::path& path);

// Makes the file if it is missing. Throws if it cannot be written.
void append_to_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace pg_gpu::device
