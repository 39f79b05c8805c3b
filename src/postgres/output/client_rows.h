#pragma once

#include "postgres/output/messages.h"

extern "C" {
#include "access/printtup.h"
#include "executor/execdesc.h"
#include "tcop/pquery.h"
}

namespace pg_gpu::postgres {

// Sends rows as PostgreSQL's receiver for a client does.
class ClientRows {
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

  bool is_binary(std::size_t field) const { return formats_ != nullptr && formats_[field] != 0; }

  void add(std::span<const Field> fields, std::size_t rows) {
    for (std::size_t row = 0; row < rows; ++row) {
      message_->len = 0;
      append_counted(message_, fields, row);
      sender_.send('D', *message_);
    }
  }

  static void finish() {}

 private:
  const int16* formats_ = ActivePortal->formats;
  StringInfo message_ = makeStringInfo();
  Sender sender_;
};

}  // namespace pg_gpu::postgres
