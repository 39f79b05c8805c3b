#pragma once

#include <array>

#include "postgres/output/messages.h"

extern "C" {
#include "executor/execdesc.h"
}

namespace pg_gpu::postgres {

struct CopyReceiver;

// Writes rows as PostgreSQL's receiver for COPY (query) TO does, in text, CSV or binary. That one
// has written the header, and will write the trailer.
class CopyRows {
 public:
  static bool can_stand_in(const QueryDesc& query);

  explicit CopyRows(DestReceiver* own);

  bool is_binary(std::size_t field) const;
  void add(std::span<const Field> fields, std::size_t rows);
  void finish();

 private:
  bool is_special(char byte) const { return is_special_[static_cast<unsigned char>(byte)]; }
  // Turns the values into what the line has for them.
  void encode(std::span<const Field> fields, std::size_t field, std::size_t rows) const;
  void escape(Printed& value) const;
  void quote(Printed& value) const;
  void append_line(std::span<const Field> fields, std::size_t row);
  void flush();
  void report_progress() const;

  CopyReceiver& own_;
  StringInfo out_ = makeStringInfo();
  std::array<bool, 256> is_special_{};
  bool numbers_are_plain_ = true;  // None has a special character.
  Sender sender_;
};

}  // namespace pg_gpu::postgres
