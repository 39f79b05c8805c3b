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
  void add(std::span<Field> fields, column::Row row);
  void finish();

 private:
  void append_line(std::span<Field> fields, column::Row row);
  // Both replace the value that begins at `start`.
  void escape(int start);
  void quote(int start);
  std::string_view take_back(int start);

  CopyReceiver& own_;
  StringInfo out_ = makeStringInfo();
  StringInfo plain_ = makeStringInfo();
  std::array<bool, 256> is_special_{};
  Sender sender_;
};

}  // namespace pg_gpu::postgres
