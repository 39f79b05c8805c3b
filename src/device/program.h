#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace pg_gpu::device {

// Is called many times a second while a program runs, with the memory that its processes have.
// Throws to have them killed.
using Watch = std::function<void(std::uint64_t bytes)>;

// For a program that runs while a device opens: gives it twenty seconds from now.
Watch briefly(const std::string& program);

// Runs a program to its end, and returns all that it printed. Throws if it fails. None of its
// processes outlives the call, or this process. `temporary` becomes its TMPDIR.
std::string run_program(const std::vector<std::string>& command, const std::string& input,
                        const Watch& watch, const std::filesystem::path& temporary = {});

// Where pg_gpu's other files lie.
std::filesystem::path beside_this_program(const std::string& name);

}  // namespace pg_gpu::device
