#include "engine/dialogue.h"

#include <utility>

#include "device/failure.h"

namespace pg_gpu::engine {

protocol::Message Dialogue::ask(const protocol::Message& question) {
  settle();
  channel_.send(question);
  return receive();
}

column::Batch Dialogue::more_rows(const protocol::WantRows& question) {
  settle();
  auto ahead = rows_ahead_.extract(question.input);
  column::Batch batch =
      ahead ? std::move(ahead.mapped()) : std::get<protocol::AddRows>(ask(question)).batch;
  awaits_rows_ = batch.rows != 0;
  if (awaits_rows_) channel_.send(question);
  return batch;
}

void Dialogue::settle() {
  if (!std::exchange(awaits_rows_, false)) return;
  auto rows = std::get<protocol::AddRows>(receive());
  rows_ahead_[rows.input] = std::move(rows.batch);
}

protocol::Message Dialogue::receive() {
  protocol::Message answer = channel_.receive();
  if (const auto* failure = std::get_if<protocol::Failure>(&answer)) {
    throw device::RunFailure(failure->kind, failure->reason);
  }
  return answer;
}

}  // namespace pg_gpu::engine
