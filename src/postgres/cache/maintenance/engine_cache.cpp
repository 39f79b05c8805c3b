#include "postgres/cache/maintenance/engine_cache.h"

#include <utility>

#include "postgres/engine_client/connection.h"

namespace pg_gpu::postgres {

namespace {

template <typename Talk>
void if_engine_answers(const Talk& talk) {
  try {
    Connection connection(0);
    talk(connection);
  } catch (const DeviceFailure&) {
    return;  // The next engine starts with nothing.
  }
}

protocol::CacheListing list_cache(std::optional<protocol::TableKey> table) {
  protocol::CacheListing listing;
  if_engine_answers([&](Connection& engine) {
    listing = engine.request<protocol::CacheListing>(protocol::ListCache{table});
  });
  return listing;
}

}  // namespace

std::vector<protocol::CachedColumn> cached_columns(std::optional<protocol::TableKey> table) {
  return list_cache(table).columns;
}

std::uint64_t cached_bytes() {
  const protocol::CacheListing listing = list_cache({});
  std::uint64_t bytes = listing.order_bytes;
  for (const protocol::CachedColumn& column : listing.columns) bytes += column.bytes;
  return bytes;
}

void drop_from_engine(std::vector<protocol::TableKey> tables) {
  if_engine_answers([&](Connection& engine) {
    engine.request<protocol::Done>(protocol::DropTables{std::move(tables)});
  });
}

void pin_in_engine(const protocol::TableKey& table, bool pinned) {
  protocol::Input input;
  input.table = table;
  input.pinned = pinned;
  if_engine_answers([&](Connection& engine) {
    engine.request<protocol::InputsOpened>(protocol::OpenInputs{{input}});
    engine.request<protocol::Done>(protocol::CloseInputs{});
  });
}

}  // namespace pg_gpu::postgres
