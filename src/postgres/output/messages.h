#pragma once

// What a client's rows and COPY's have in common. Nothing here has a destructor, and all raises
// errors.

#include <span>

#include "postgres/output/value_output.h"

extern "C" {
#include "lib/stringinfo.h"
}

namespace pg_gpu::postgres {

struct Field {
  int column;  // Of the device's result.
  ValueOutput output;
  Printed* values;  // Of the rows that are being sent.
};

// Makes room for a row's values and for so many bytes beside each, and returns where it begins. The
// caller sets the new length. A NULL counts for nothing.
char* room_for_row(StringInfo out, std::span<const Field> fields, std::size_t row, int beside_each);

// Their count, and each with its length: a DataRow message, or a row of a binary COPY.
void append_counted(StringInfo out, std::span<const Field> fields, std::size_t row);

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
