#include "engine/server/session.h"

#include "engine/results/parallel_merge.h"
#include "engine/results/parallel_printing.h"
#include "engine/server/callback_channel.h"
#include "engine/server/failures.h"

namespace pg_gpu::engine {
namespace {

using protocol::Message;

constexpr std::chrono::seconds time_to_stop(30);

template <typename... Kinds>
bool is_one_of(const Message& message) {
  return (std::holds_alternative<Kinds>(message) || ...);
}

// Upkeep is in no hurry. A GPU leaves the cores idle, and waking one would take a good part of a
// run.
std::chrono::microseconds eager_time_after(const Message& message, bool has_gpu) {
  if (is_one_of<protocol::PatchSegments>(message)) return {};
  const bool is_query = is_one_of<protocol::OpenInputs, protocol::Run>(message);
  return std::chrono::microseconds(is_query && has_gpu ? 1000 : 100);
}

}  // namespace

void Session::serve() {
  for (;;) {
    Message message = channel_.receive();
    if (is_one_of<protocol::OpenInputs>(message)) failure_.reset();
    channel_.eager_time = eager_time_after(message, engine_.device().host_threads() == 0);
    std::optional<Message> reply;
    if (!failure_) failure_ = failure_of([&] { reply = handle(message); });
    const bool ends_run =
        failure_ || is_one_of<protocol::Run, protocol::CloseInputs, protocol::Solve,
                              protocol::PatchSegments, protocol::ShrinkTexts>(message);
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
    engine_.device().budgets().check_room();
    set_run(std::make_unique<Run>(engine_, *open));
    return run().opened();
  }
  if (const auto* segment = std::get_if<protocol::StoreSegment>(&message)) {
    return run().input(segment->input).store_segment(*segment);
  }
  if (auto* rows = std::get_if<protocol::AddRows>(&message)) {
    run().input(rows->input).add_rows(std::move(rows->batch));
    return std::nullopt;
  }
  if (auto* request = std::get_if<protocol::Run>(&message)) return execute(*request);
  if (const auto* request = std::get_if<protocol::Print>(&message)) return print(*request);
  if (auto* solve = std::get_if<protocol::Solve>(&message)) {
    set_run(std::make_unique<Run>(engine_, protocol::OpenInputs{}));
    return run().solve(std::move(solve->problem));
  }
  if (const auto* patches = std::get_if<protocol::PatchSegments>(&message)) {
    engine_.device().budgets().check_room();
    set_run(std::make_unique<Run>(engine_, protocol::OpenInputs{}));
    protocol::SegmentsPatched reply;
    for (const protocol::PatchSegment& patch : patches->patches)
      reply.outcomes.push_back(run().patch(patch));
    return reply;
  }
  if (const auto* share = std::get_if<protocol::ShrinkTexts>(&message)) {
    set_run(std::make_unique<Run>(engine_, protocol::OpenInputs{}));
    run().shrink_texts(share->table);
    return protocol::Done{};
  }
  if (const auto* drop = std::get_if<protocol::DropTables>(&message)) {
    for (const protocol::TableKey& table : drop->tables) {
      engine_.cache().drop(table);
      engine_.text_orders().drop(table);
    }
    return protocol::Done{};
  }
  if (is_one_of<protocol::CloseInputs>(message)) {
    if (run_) run_->settle();
    return protocol::Done{};
  }
  if (is_one_of<protocol::DescribeDevice>(message)) return engine_.status();
  if (const auto* list = std::get_if<protocol::ListCache>(&message))
    return protocol::CacheListing{engine_.cache().list(list->table), engine_.text_orders().bytes()};
  throw std::invalid_argument("a message that is not a request");
}

protocol::Result Session::execute(const protocol::Run& request) {
  CallbackChannel callbacks(channel_);
  const auto rank = [&](protocol::RankTexts call) {
    return std::get<protocol::TextRanks>(callbacks.ask(std::move(call))).ranks;
  };
  const auto compute = [&](protocol::Compute call) {
    return std::get<protocol::Computed>(callbacks.ask(std::move(call))).results;
  };
  const auto deliver = [&](protocol::ResultBlocks blocks) { channel_.send(std::move(blocks)); };
  const auto result_file = [&] {
    return std::get<protocol::ResultFile>(callbacks.ask(protocol::WantFile{})).path;
  };
  const auto report = [&](protocol::Phase phase) { channel_.send(protocol::Progress{phase}); };
  const auto more_rows = [&](protocol::WantRows call) { return callbacks.more_rows(call); };
  const auto weigh = [&](protocol::WeighCharacters call) {
    return std::get<protocol::CharacterWeights>(callbacks.ask(call)).map;
  };
  return run().execute(request, {rank, compute, deliver, report, more_rows, weigh, result_file});
}

// It ends with the next rows that it sends to a backend that is gone.
protocol::Done Session::print(const protocol::Print& request) {
  constexpr protocol::BatchSize batch_size{1 << 16, 512 << 10};
  device::Budgets& budgets = engine_.device().budgets();
  budgets.check_room();
  CallbackChannel callbacks(channel_);
  std::optional<ParallelMerge> file;
  if (!request.path.empty()) file.emplace(request, budgets.host, engine_.threads());
  ParallelPrinting printing(request, engine_.processor(), channel_, engine_.threads());
  for (;;) {
    column::Selection rows =
        file ? file->next() : column::Selection::all_of(callbacks.more_rows({0, batch_size}));
    if (rows.size() == 0) break;
    printing.add(std::move(rows));
  }
  printing.finish();
  return {};
}

Run& Session::run() const {
  if (!run_) throw std::invalid_argument("no inputs are open");
  return *run_;
}

void Session::set_run(std::unique_ptr<Run> next) {
  const std::lock_guard lock(mutex_);
  if (next && hung_up_) next->cancel();
  run_.swap(next);  // The one before goes outside the lock: that can be slow.
}

void Session::hang_up() {
  const std::lock_guard lock(mutex_);
  hung_up_ = true;
  excused_until_ = std::chrono::steady_clock::now() + time_to_stop;
  if (run_) run_->cancel();
}

bool Session::is_stuck() const { return std::chrono::steady_clock::now() > excused_until_; }

}  // namespace pg_gpu::engine
