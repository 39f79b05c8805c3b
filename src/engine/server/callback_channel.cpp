#include "engine/server/callback_channel.h"

#include <utility>

#include "device/failure.h"

namespace pg_gpu::engine {

protocol::Message CallbackChannel::ask(const protocol::Message& request) {
  settle();
  channel_.send(request);
  return receive();
}

column::Batch CallbackChannel::more_rows(const protocol::WantRows& request) {
  settle();
  auto ahead = rows_ahead_.extract(request.input);
  column::Batch batch =
      ahead ? std::move(ahead.mapped()) : std::get<protocol::AddRows>(ask(request)).batch;
  awaits_rows_ = batch.rows != 0;
  if (awaits_rows_) channel_.send(request);
  return batch;
}

void CallbackChannel::settle() {
  if (!std::exchange(awaits_rows_, false)) return;
  auto rows = std::get<protocol::AddRows>(receive());
  rows_ahead_[rows.input] = std::move(rows.batch);
}

protocol::Message CallbackChannel::receive() {
  protocol::Message answer = channel_.receive();
  if (const auto* failure = std::get_if<protocol::Failure>(&answer)) {
    throw device::RunFailure(failure->kind, failure->reason);
  }
  return answer;
}

}  // namespace pg_gpu::engine
