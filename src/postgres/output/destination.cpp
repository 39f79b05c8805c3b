#include "postgres/output/destination.h"

#include "postgres/common/postgres.h"

extern "C" {
#include "libpq/libpq.h"
#include "mb/pg_wchar.h"
}

namespace pg_gpu::postgres {

bool Destination::client_needs_no_conversion() {
  const int encoding = pg_get_client_encoding();
  return encoding == GetDatabaseEncoding() || encoding == PG_SQL_ASCII;
}

void Destination::send_to_client(char kind, std::string_view rows,
                                 std::span<const std::uint32_t> sizes) {
  // PostgreSQL would write to the socket for every 8 kB, which takes longer than printing them.
  constexpr std::size_t most_unsent = 48 << 10;
  constexpr std::size_t header_bytes = 5;
  for (const std::uint32_t size : sizes) {
    const std::span<const char> row = std::span(rows).first(size);
    if (unsent_ + size > most_unsent) {
      pq_flush();
      unsent_ = 0;
    }
    if (size > most_unsent) {
      pq_putmessage(kind, row.data(), row.size());
    } else {
      pq_putmessage_noblock(kind, row.data(), row.size());  // It enlarges the buffer.
    }
    unsent_ += size + header_bytes;
    rows.remove_prefix(size);
  }
}

}  // namespace pg_gpu::postgres
