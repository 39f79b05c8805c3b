#include "postgres/executor/held_notices.h"

#include <utility>

#include "postgres/common/nodes.h"

extern "C" {
#include "lib/stringinfo.h"
}

namespace pg_gpu::postgres {
namespace {

constexpr char notice_response = 'N';

HeldNotices* innermost = nullptr;

}  // namespace

HeldNotices::HeldNotices(MemoryContext memory)
    : memory_(memory), outer_(std::exchange(innermost, this)) {
  methods_.putmessage = put_message;
  PqCommMethods = &methods_;
}

HeldNotices::~HeldNotices() { stop(); }

void HeldNotices::stop() {
  innermost = outer_;
  PqCommMethods = outer_methods_;
}

int HeldNotices::put_message(char type, const char* body, std::size_t size) {
  HeldNotices* holder = innermost;
  if (type != notice_response) {
    while (holder->outer_ != nullptr) holder = holder->outer_;
    return holder->outer_methods_->putmessage(type, body, size);
  }
  MemoryContext caller_memory = MemoryContextSwitchTo(holder->memory_);
  StringInfo copy = makeStringInfo();
  appendBinaryStringInfo(copy, body, static_cast<int>(size));
  holder->bodies_ = lappend(holder->bodies_, copy);
  MemoryContextSwitchTo(caller_memory);
  return 0;
}

void HeldNotices::send() {
  stop();
  for (const StringInfoData* body : ListOf<StringInfoData>(std::exchange(bodies_, NIL)))
    pq_putmessage(notice_response, body->data, body->len);
}

}  // namespace pg_gpu::postgres
