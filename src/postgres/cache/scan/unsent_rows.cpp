#include "postgres/cache/scan/unsent_rows.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "column/selection.h"
#include "postgres/cache/scan/parallel_readers.h"
#include "postgres/cache/scan/row_stream.h"

namespace pg_gpu::postgres {

// Some pages of one table, which workers read while there are enough of them.
class UnsentRows::Source {
 public:
  Source(std::uint32_t number, const RunInput& input, Snapshot snapshot,
         std::vector<BlockNumber> blocks, LoadAllowance allowance)
      : number_(number),
        input_(input),
        snapshot_(snapshot),
        blocks_(std::move(blocks)),
        pace_(allowance, blocks_.size()),
        stream_(input.table, input.columns, snapshot, [this] { return take_page(); }) {}

  // Returns about how many bytes it has sent: none at the end.
  std::uint64_t send_batch(Connection& connection, protocol::BatchSize size, bool is_streaming) {
    pace_.check(pages_begun());
    if (std::exchange(may_start_workers, false)) {
      workers_ = ParallelReaders::start(
          {number_, input_.table, input_.columns, snapshot_, size, is_streaming},
          std::span(blocks_).subspan(pages_taken_));
    }
    if (workers_) {
      if (const auto message = workers_->next()) return send_encoded(connection, *message);
      dismiss_workers();
    }
    if (has_read_ahead()) {
      const std::string message = std::move(read_ahead_.front());
      read_ahead_.pop_front();
      return send_encoded(connection, message);
    }
    column::Batch batch = stream_.next(size);
    if (batch.rows == 0) return 0;
    if (is_streaming) stream_.learn_from(batch);
    const std::uint64_t bytes = column::memory_of(batch);
    connection.send(protocol::AddRows{number_, std::move(batch)});
    return bytes;
  }

  void dismiss_workers() {
    may_start_workers = false;
    if (!workers_) return;
    workers_->take_no_more();
    while (const auto message = workers_->next()) read_ahead_.emplace_back(*message);
    end_workers();
  }

  void end_workers() {
    if (!workers_) return;
    const auto [pages, unread] = std::exchange(workers_, std::nullopt)->finish();
    pages_taken_ += pages;
    left_by_workers_.insert(left_by_workers_.end(), unread.begin(), unread.end());
  }

  bool has_read_ahead() const { return !read_ahead_.empty(); }
  bool has_more() const {
    return pages_taken_ < blocks_.size() || !left_by_workers_.empty() ||
           !stream_.unread().blocks.empty();
  }
  std::uint64_t pages_taken() const { return pages_taken_; }
  double share_taken() const {
    return static_cast<double>(pages_begun()) / static_cast<double>(blocks_.size());
  }

  bool may_start_workers = true;
  std::uint64_t pages_before_run = 0;

 private:
  std::size_t pages_begun() const {
    return pages_taken_ + (workers_ ? workers_->pages_taken() : 0);
  }

  static std::uint64_t send_encoded(Connection& connection, std::string_view message) {
    connection.send_encoded(message);
    return message.size();
  }

  RowStream::Pages take_page() {
    if (!left_by_workers_.empty()) {
      const RowStream::Pages pages = left_by_workers_.back();
      left_by_workers_.pop_back();
      return pages;
    }
    if (pages_taken_ == blocks_.size()) return {};
    return {{&blocks_[pages_taken_++], 1}};
  }

  std::uint32_t number_;
  const RunInput& input_;
  Snapshot snapshot_;
  std::vector<BlockNumber> blocks_;
  LoadPace pace_;
  std::size_t pages_taken_ = 0;
  RowStream stream_;
  std::optional<ParallelReaders> workers_;
  std::deque<std::string> read_ahead_;  // By workers that were dismissed.
  std::vector<RowStream::Pages> left_by_workers_;
};

UnsentRows::UnsentRows(Connection& connection, std::uint64_t room, LoadAllowance allowance)
    : connection_(connection), room_(room), allowance_(allowance) {}

UnsentRows::~UnsentRows() = default;

std::uint64_t UnsentRows::add(std::uint32_t number, const RunInput& input, Snapshot snapshot,
                              std::vector<BlockNumber> blocks) {
  Source& source = *(sources_[number] = std::make_unique<Source>(number, input, snapshot,
                                                                 std::move(blocks), allowance_));
  const protocol::BatchSize size = largest_batch(connection_.device());
  // What workers have in hand when the room is used up must be spilled, so it should be little.
  constexpr std::uint64_t least_room_for_workers = std::uint64_t{256} << 20;
  source.may_start_workers = room_ >= least_room_for_workers;
  const auto send = [&] {
    const std::uint64_t bytes = source.send_batch(connection_, size, false);
    room_ -= std::min(room_, bytes);
    return bytes != 0;
  };
  // Then the run can begin, and the room is left to other inputs.
  const auto is_far_from_fitting = [&, first_room = static_cast<double>(room_)] {
    const double used = 1 - static_cast<double>(room_) / first_room;
    return used >= 1.0 / 8 && used > 4 * source.share_taken();
  };
  while (room_ != 0 && send() && !is_far_from_fitting()) {
  }
  source.dismiss_workers();
  while (source.has_read_ahead()) send();
  source.may_start_workers = true;
  const std::uint64_t pages = source.pages_before_run = source.pages_taken();
  if (!source.has_more()) sources_.erase(number);
  return pages;
}

std::vector<std::uint32_t> UnsentRows::inputs() const {
  std::vector<std::uint32_t> numbers;
  numbers.reserve(sources_.size());
  for (const auto& [input, source] : sources_) numbers.push_back(input);
  return numbers;
}

void UnsentRows::answer(const protocol::WantRows& request) {
  const protocol::BatchSize most = largest_batch(connection_.device());
  const protocol::BatchSize size{std::min(request.size.rows, most.rows),
                                 std::min(request.size.bytes, most.bytes)};
  if (sources_.at(request.input)->send_batch(connection_, size, true) == 0) {
    connection_.send(protocol::AddRows{request.input, {}});
  }
}

std::uint64_t UnsentRows::pages_answered(std::uint32_t input) const {
  const Source& source = *sources_.at(input);
  return source.pages_taken() - source.pages_before_run;
}

void UnsentRows::dismiss_workers() {
  for (const auto& [input, source] : sources_) source->dismiss_workers();
}

void UnsentRows::close() {
  for (const auto& [input, source] : sources_) source->end_workers();
}

}  // namespace pg_gpu::postgres
