#pragma once

#include <cstddef>

#include "postgres/common/postgres.h"

extern "C" {
#include "libpq/libpq.h"
#include "nodes/pg_list.h"
}

namespace pg_gpu::postgres {

// While it lives, notices and warnings do not go to the client, since the work that raises them may
// be done again. They are kept in `memory`.
class HeldNotices {
 public:
  explicit HeldNotices(MemoryContext memory);
  HeldNotices(const HeldNotices&) = delete;
  HeldNotices& operator=(const HeldNotices&) = delete;
  ~HeldNotices();

  // Sends them after all, and holds no more. Raises errors.
  void send();

 private:
  static int put_message(char type, const char* body, std::size_t size);
  void stop();

  MemoryContext memory_;
  List* bodies_ = NIL;
  const PQcommMethods* outer_methods_ = PqCommMethods;
  HeldNotices* outer_;
  PQcommMethods methods_ = *PqCommMethods;
};

}  // namespace pg_gpu::postgres
