#include "postgres/output/messages.h"

extern "C" {
#include "libpq/libpq.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
}

namespace pg_gpu::postgres {

void append_counted(StringInfo out, std::span<Field> fields, column::Row row) {
  const uint16 count = pg_hton16(fields.size());
  std::memcpy(reserve(out, sizeof count), &count, sizeof count);
  for (Field& field : fields) {
    reserve(out, sizeof(uint32));
    const int start = out->len;
    const bool has_value = field.output.append(out, row.batch->columns[field.column], row.number);
    const uint32 length = pg_hton32(has_value ? out->len - start : -1);
    std::memcpy(out->data + start - sizeof length, &length, sizeof length);
  }
}

bool client_needs_no_conversion() {
  const int encoding = pg_get_client_encoding();
  return encoding == GetDatabaseEncoding() || encoding == PG_SQL_ASCII;
}

void Sender::send(char kind, const StringInfoData& message) {
  constexpr std::int64_t most_unsent = 48 << 10;
  constexpr int header_bytes = 5;
  if (unsent_ + message.len > most_unsent) {
    pq_flush();
    unsent_ = 0;
  }
  if (message.len > most_unsent) {
    pq_putmessage(kind, message.data, message.len);
  } else {
    pq_putmessage_noblock(kind, message.data, message.len);  // It enlarges the buffer.
  }
  unsent_ += message.len + header_bytes;
}

}  // namespace pg_gpu::postgres
