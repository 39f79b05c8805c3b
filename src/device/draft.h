#pragma once

// A compiler works in a folder of its own among the system's temporary files. So one that is killed
// leaves nothing behind, and none makes a file in the data directory, whose modes it does not know.

#include <string>
#include <vector>

#include "device/program.h"

namespace pg_gpu::device {

// Runs `command` with the name of a file as its last argument, and returns what it wrote there.
std::string run_compiler(std::vector<std::string> command, const std::string& source,
                         const Watch& watch);

// Those of engines that were killed.
void remove_old_drafts();

}  // namespace pg_gpu::device
