#pragma once

#include <string>
#include <vector>

#include "protocol/messages.h"

namespace pg_gpu::protocol {

// A table to cache when the server starts.
struct WarmTable {
  TableKey key;
  std::vector<std::int16_t> attributes;
  std::vector<std::string> derivations;

  bool operator==(const WarmTable&) const = default;
};

// A heading with the format's version and the server's, on which derivations depend. Then a line
// for each table: its tablespace, database and file, its attributes, and its derivations in quotes.
// False, with errno set, if it could not be written.
bool write_warm_file(const std::string& path, int server_version,
                     const std::vector<WarmTable>& tables);

// It is only a hint: a missing file, another heading or a damaged line gives no table.
std::vector<WarmTable> read_warm_file(const std::string& path, int server_version);

}  // namespace pg_gpu::protocol
