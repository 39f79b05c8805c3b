#pragma once

// What a client's rows and COPY's have in common. Nothing here has a destructor, and all raises
// errors.

#include <span>

#include "postgres/output/value_output.h"

namespace pg_gpu::postgres {

struct Field {
  int column;  // Of the device's result.
  ValueOutput output;
};

// Their count, and each with its length: a DataRow message, or a row of a binary COPY.
void append_counted(StringInfo out, std::span<Field> fields, column::Row row);

// Whether the client gets texts as they are.
bool client_needs_no_conversion();

// PostgreSQL would write to the socket for every 8 kB, which takes as long as printing them.
class Sender {
 public:
  void send(char kind, const StringInfoData& message);

 private:
  std::int64_t unsent_ = 0;
};

}  // namespace pg_gpu::postgres
