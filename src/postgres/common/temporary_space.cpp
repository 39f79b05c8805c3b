#include "postgres/common/temporary_space.h"

#include <array>

#include "postgres/common/guard.h"

extern "C" {
#include "commands/tablespace.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/guc.h"
}

namespace pg_gpu::postgres {

protocol::TemporarySpace temporary_space() {
  std::array<char, MAXPGPATH> folder{};
  call_postgres([&] {
    PrepareTempTablespaces();
    const Oid chosen = GetNextTempTableSpace();
    TempTablespacePath(folder.data(), OidIsValid(chosen) ? chosen : MyDatabaseTableSpace);
  });
  return {folder.data(),
          temp_file_limit < 0 ? UINT64_MAX : static_cast<std::uint64_t>(temp_file_limit) << 10};
}

}  // namespace pg_gpu::postgres
