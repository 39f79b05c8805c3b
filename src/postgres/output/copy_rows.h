#pragma once

#include "postgres/common/postgres.h"
#include "postgres/output/destination.h"

extern "C" {
#include "executor/execdesc.h"
}

namespace pg_gpu::postgres {

struct CopyReceiver;

// Writes rows as PostgreSQL's receiver for COPY (query) TO does, in text, CSV or binary. That one
// has written the header, and will write the trailer.
class CopyRows final : public Destination {
 public:
  static bool can_stand_in(const QueryDesc& query);

  explicit CopyRows(DestReceiver* own);

  column::RowFormat format() const override;
  bool is_binary(std::size_t field) const override;
  bool forces_quotes(std::size_t field) const override;
  void write(std::string_view rows, std::span<const std::uint32_t> sizes) override;

 private:
  CopyReceiver& own_;
};

}  // namespace pg_gpu::postgres
