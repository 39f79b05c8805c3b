#include "postgres/output/messages.h"

#include <algorithm>
#include <climits>

extern "C" {
#include "libpq/libpq.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
}

namespace pg_gpu::postgres {

char* room_for_row(StringInfo out, std::span<const Field> fields, std::size_t row,
                   int beside_each) {
  std::size_t bytes = sizeof(uint16) + Printed::copied_at_once;  // A count may come first.
  for (const Field& field : fields) bytes += std::max(field.values[row].length, 0) + beside_each;
  if (bytes >= static_cast<std::size_t>(out->maxlen - out->len))
    enlargeStringInfo(out, static_cast<int>(std::min<std::size_t>(bytes, INT_MAX)));
  return out->data + out->len;
}

void append_counted(StringInfo out, std::span<const Field> fields, std::size_t row) {
  char* next = room_for_row(out, fields, row, sizeof(uint32));
  const auto put = [&](auto number) {
    std::memcpy(next, &number, sizeof number);
    next += sizeof number;
  };
  put(static_cast<uint16>(pg_hton16(fields.size())));
  for (const Field& field : fields) {
    const Printed& value = field.values[row];
    put(static_cast<uint32>(pg_hton32(value.length)));
    if (value.length != Printed::null_length) next = value.copy_to(next);
  }
  out->len = static_cast<int>(next - out->data);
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
