#include "engine/session.h"

#include "device/failure.h"
#include "engine/failures.h"
#include "engine/rehearsal.h"

namespace pg_gpu::engine {
namespace {

using protocol::Message;

template <typename... Kinds>
bool is_one_of(const Message& message) {
  return (std::holds_alternative<Kinds>(message) || ...);
}

}  // namespace

void Session::serve() {
  for (;;) {
    Message message = channel_.receive();
    if (is_one_of<protocol::OpenInputs>(message)) failure_.reset();
    std::optional<Message> reply;
    if (!failure_) failure_ = failure_of([&] { reply = handle(message); });
    const bool ends_run = failure_ || is_one_of<protocol::Run, protocol::CloseInputs>(message);
    if (failure_ && !is_one_of<protocol::AddRows>(message)) {
      reply = *std::exchange(failure_, std::nullopt);
    }
    // The reply goes first: letting go of a run takes a moment, for which nobody need wait.
    if (reply) channel_.send(*reply);
    if (ends_run) set_run(nullptr);
  }
}

std::optional<Message> Session::handle(Message& message) {
  if (const auto* open = std::get_if<protocol::OpenInputs>(&message)) {
    set_run(nullptr);
    set_run(std::make_shared<Run>(engine_, *open));
    return protocol::InputsOpened{run().missing()};
  }
  if (const auto* segment = std::get_if<protocol::StoreSegment>(&message)) {
    return protocol::SegmentStored{run().input(segment->input).store_segment(*segment)};
  }
  if (auto* rows = std::get_if<protocol::AddRows>(&message)) {
    run().input(rows->input).add_rows(std::move(rows->batch));
    return std::nullopt;
  }
  if (auto* request = std::get_if<protocol::Run>(&message)) return execute(*request);
  if (const auto* drop = std::get_if<protocol::DropTables>(&message)) {
    for (const protocol::TableKey& table : drop->tables) engine_.cache().drop(table);
    return protocol::Done{};
  }
  if (is_one_of<protocol::CloseInputs>(message)) {
    if (run_) run_->settle();
    return protocol::Done{};
  }
  if (is_one_of<protocol::DescribeDevice>(message)) return engine_.status();
  if (is_one_of<protocol::ListCache>(message))
    return protocol::CacheListing{engine_.cache().list()};
  throw std::invalid_argument("a message that is not a request");
}

protocol::Result Session::execute(protocol::Run& request) {
  std::vector<column::Batch> answers;
  const auto rank = [&](protocol::RankTexts question) {
    return std::get<protocol::TextRanks>(ask(std::move(question))).ranks;
  };
  const auto compute = [&](protocol::Compute question) {
    column::Batch results = std::get<protocol::Computed>(ask(std::move(question))).results;
    if (!request.wait_for_compiler) answers.push_back(results);
    return results;
  };
  const auto deliver = [&](protocol::ResultRows rows) { channel_.send(std::move(rows)); };
  try {
    return run().execute(request, {rank, compute, deliver});
  } catch (const device::RunFailure& failure) {
    if (failure.kind() == protocol::FailureKind::compiling) {
      rehearse(set_run(nullptr), std::move(request), std::move(answers));
    }
    throw;
  }
}

Message Session::ask(const Message& question) {
  channel_.send(question);
  Message answer = channel_.receive();
  if (const auto* failure = std::get_if<protocol::Failure>(&answer)) {
    throw device::RunFailure(failure->kind, failure->reason);
  }
  return answer;
}

Run& Session::run() const {
  if (!run_) throw std::invalid_argument("no inputs are open");
  return *run_;
}

std::shared_ptr<Run> Session::set_run(std::shared_ptr<Run> next) {
  const std::lock_guard lock(mutex_);
  if (next && hung_up_) next->cancel();
  return std::exchange(run_, std::move(next));
}

void Session::hang_up() {
  const std::lock_guard lock(mutex_);
  hung_up_ = true;
  if (run_) run_->cancel();
}

}  // namespace pg_gpu::engine
