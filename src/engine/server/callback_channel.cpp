#include "engine/server/callback_channel.h"

#include <algorithm>
#include <utility>

#include "column/selection.h"
#include "device/failure.h"

namespace pg_gpu::engine {

protocol::Message CallbackChannel::ask(const protocol::Message& request) {
  settle();
  channel_.send(request);
  return receive();
}

column::Batch CallbackChannel::more_rows(const protocol::WantRows& request) {
  auto& [ahead, batches_taken] = supplies_[request.input];
  const auto reach = [&](std::size_t batches) {
    while (ahead.size() < batches) {
      channel_.send(request);
      ahead.push_back(
          receiver_.submit([this] { return std::get<protocol::AddRows>(receive()).batch; }));
    }
  };
  reach(1);
  column::Batch batch = take_first(ahead);
  if (batch.rows == 0) return batch;
  // Enough for the next piece, and two on their way. It begins with few, since a LIMIT may want
  // none.
  constexpr std::size_t most_ahead = 16;
  const std::size_t of_a_piece = request.size.bytes / column::memory_of(batch);
  reach(std::min({of_a_piece + 2, ++batches_taken / 4 + 1, most_ahead}));
  return batch;
}

void CallbackChannel::settle() const {
  for (const auto& [input, supply] : supplies_) {
    if (!supply.ahead.empty()) supply.ahead.back().wait();
  }
}

protocol::Message CallbackChannel::receive() {
  protocol::Message answer = channel_.receive();
  if (const auto* failure = std::get_if<protocol::Failure>(&answer)) {
    throw device::RunFailure(failure->kind, failure->reason);
  }
  return answer;
}

}  // namespace pg_gpu::engine
