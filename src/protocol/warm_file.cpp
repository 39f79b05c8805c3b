#include "protocol/warm_file.h"

#include <cstdio>
#include <fstream>
#include <iomanip>
#include <sstream>

namespace pg_gpu::protocol {
namespace {

std::string heading(int server_version) {
  return "pg_gpu-warm-1/" + std::to_string(server_version);
}

}  // namespace

bool write_warm_file(const std::string& path, int server_version,
                     const std::vector<WarmTable>& tables) {
  const std::string draft = path + ".tmp";
  std::ofstream file(draft);
  file << heading(server_version) << '\n';
  for (const auto& [key, attributes, derivations] : tables) {
    file << key.tablespace << ' ' << key.database << ' ' << key.file;
    for (const std::int16_t number : attributes) file << ' ' << number;
    for (const std::string& text : derivations) file << ' ' << std::quoted(text);
    file << '\n';
  }
  file.close();
  return file && std::rename(draft.c_str(), path.c_str()) == 0;
}

std::vector<WarmTable> read_warm_file(const std::string& path, int server_version) {
  std::vector<WarmTable> tables;
  std::ifstream file(path);
  std::string line;
  if (!(file >> line) || line != heading(server_version)) return tables;
  while (std::getline(file, line)) {
    std::istringstream fields(line);
    WarmTable table;
    if (!(fields >> table.key.tablespace >> table.key.database >> table.key.file)) continue;
    for (std::int16_t number = 0; fields >> number;) table.attributes.push_back(number);
    fields.clear();
    for (std::string text; (fields >> std::ws).peek() == '"' && fields >> std::quoted(text);) {
      table.derivations.push_back(text);
    }
    tables.push_back(std::move(table));
  }
  return tables;
}

}  // namespace pg_gpu::protocol
