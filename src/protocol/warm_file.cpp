#include "protocol/warm_file.h"

#include <cstdio>
#include <fstream>
#include <iomanip>
#include <sstream>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace pg_gpu::protocol {
namespace {

std::string heading(int server_version, const std::string& lines) {
  return "pg_gpu-warm-2/" + std::to_string(server_version) + ' ' +
         std::to_string(XXH3_64bits(lines.data(), lines.size()));
}

std::string lines_of(const std::vector<WarmTable>& tables) {
  std::ostringstream lines;
  for (const auto& [key, attributes, derivations] : tables) {
    lines << key.tablespace << ' ' << key.database << ' ' << key.file;
    for (const std::int16_t number : attributes) lines << ' ' << number;
    for (const std::string& text : derivations) lines << ' ' << std::quoted(text);
    lines << '\n';
  }
  return lines.str();
}

std::vector<WarmTable> tables_in(std::istream& lines) {
  std::vector<WarmTable> tables;
  for (TableKey key; lines >> key.tablespace >> key.database >> key.file;) {
    WarmTable& table = tables.emplace_back(WarmTable{key, {}, {}});
    while (lines.get() == ' ') {
      if (lines.peek() == '"') {
        lines >> std::quoted(table.derivations.emplace_back());
      } else {
        lines >> table.attributes.emplace_back();
      }
    }
  }
  return tables;
}

}  // namespace

bool write_warm_file(const std::string& path, int server_version,
                     const std::vector<WarmTable>& tables) {
  const std::string draft = path + ".tmp";
  const std::string lines = lines_of(tables);
  std::ofstream file(draft);
  file << heading(server_version, lines) << '\n' << lines;
  file.close();
  return file && std::rename(draft.c_str(), path.c_str()) == 0;
}

std::vector<WarmTable> read_warm_file(const std::string& path, int server_version) {
  std::ifstream file(path);
  std::string first_line;
  std::stringstream lines;
  std::getline(file, first_line);
  lines << file.rdbuf();
  if (first_line != heading(server_version, lines.str())) return {};
  return tables_in(lines);
}

}  // namespace pg_gpu::protocol
