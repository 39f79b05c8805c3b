#pragma once

#include "postgres/common/postgres.h"
#include "postgres/output/destination.h"

extern "C" {
#include "access/printtup.h"
#include "executor/execdesc.h"
#include "tcop/pquery.h"
}

namespace pg_gpu::postgres {

// Sends rows as PostgreSQL's receiver for a client does.
class ClientRows final : public Destination {
 public:
  // Another extension may have put a receiver of its own in between.
  static bool can_stand_in(const QueryDesc& query) {
    const CommandDest kind = query.dest->mydest;
    return (kind == DestRemote || kind == DestRemoteExecute) &&
           query.dest->receiveSlot == printtup_create_DR(kind)->receiveSlot &&
           ActivePortal != nullptr && ActivePortal->queryDesc == &query &&
           client_needs_no_conversion();
  }

  explicit ClientRows(DestReceiver* /*own*/) {}

  column::RowFormat format() const override { return {}; }
  bool is_binary(std::size_t field) const override {
    return formats_ != nullptr && formats_[field] != 0;
  }
  void write(std::string_view rows, std::span<const std::uint32_t> sizes) override {
    send_to_client('D', rows, sizes);
  }

 private:
  const int16* formats_ = ActivePortal->formats;
};

}  // namespace pg_gpu::postgres
