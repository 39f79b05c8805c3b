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

// A heading with the format's version, the server's, on which derivations depend, and a checksum.
// Then a line for each table: its tablespace, database and file, its attributes, and its
// derivations in quotes. False, with errno set, if it could not be written.
bool write_warm_file(const std::string& path, int server_version,
                     const std::vector<WarmTable>& tables);

// A file that is missing, of another version or damaged gives no table. The checksum matters:
// PostgreSQL runs a derivation unchecked.
std::vector<WarmTable> read_warm_file(const std::string& path, int server_version);

}  // namespace pg_gpu::protocol
