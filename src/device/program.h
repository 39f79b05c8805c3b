#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace pg_gpu::device {

// Runs a program to its end, and returns all that it printed. Throws if it fails.
std::string run_program(const std::vector<std::string>& command, const std::string& input);

// Where pg_gpu's other files lie.
std::filesystem::path beside_this_program(const std::string& name);

}  // namespace pg_gpu::device
