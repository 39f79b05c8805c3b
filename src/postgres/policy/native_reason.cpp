// As in replanning.cpp, the plan's list of dependencies has the room: it begins with some on caches
// that do not exist, whose hash values are the cause and then the text, four bytes at a time.

#include "postgres/policy/native_reason.h"

#include <algorithm>
#include <cstring>

#include "postgres/common/nodes.h"

namespace pg_gpu::postgres {
namespace {

constexpr int holds_cause = -0x677075;
constexpr int holds_text = holds_cause - 1;
constexpr std::size_t word_bytes = sizeof(PlanInvalItem::hashValue);

}  // namespace

PlannedStmt* with_native_reason(PlannedStmt* statement, const char* reason, NativeCause cause) {
  const std::string_view text(reason, strnlen(reason, NativeNote::most_bytes));
  const std::size_t count = 1 + (text.size() + word_bytes - 1) / word_bytes;
  auto* items = as<PlanInvalItem>(palloc(count * sizeof(PlanInvalItem)));
  items[0] = {T_PlanInvalItem, holds_cause, static_cast<uint32>(cause)};
  List* note = lappend(NIL, items);
  for (std::size_t i = 1; i < count; ++i) {
    items[i] = {T_PlanInvalItem, holds_text, 0};
    text.copy(as<char>(&items[i].hashValue), word_bytes, (i - 1) * word_bytes);
    note = lappend(note, &items[i]);
  }
  statement->invalItems = list_concat(note, statement->invalItems);
  return statement;
}

std::optional<NativeNote> native_reason_of(const PlannedStmt& statement) {
  const List* items = statement.invalItems;
  if (items == NIL || nth<PlanInvalItem>(items, 0)->cacheId != holds_cause) return std::nullopt;
  std::array<char, NativeNote::most_bytes + word_bytes> text{};
  for (int i = 1; i < list_length(items) && nth<PlanInvalItem>(items, i)->cacheId == holds_text;
       ++i) {
    std::memcpy(&text[(i - 1) * word_bytes], &nth<PlanInvalItem>(items, i)->hashValue, word_bytes);
  }
  return NativeNote(static_cast<NativeCause>(nth<PlanInvalItem>(items, 0)->hashValue), text.data());
}

}  // namespace pg_gpu::postgres
