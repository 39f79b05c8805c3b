#include "engine/results/parallel_printing.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "engine/results/printer.h"

namespace pg_gpu::engine {

// The backend could take no more than four threads' rows.
ParallelPrinting::ParallelPrinting(const protocol::Print& request, Processor& processor,
                                   protocol::Channel& backend, std::uint32_t threads)
    : format_(request.format),
      processor_(processor),
      backend_(backend),
      rows_to_skip_(request.skipped_rows),
      threads_(std::clamp<std::uint32_t>(threads / 2, 1, 4)) {}

void ParallelPrinting::add(column::Selection rows) {
  const std::uint64_t first = std::min(rows_to_skip_, rows.size());
  rows_to_skip_ -= first;
  if (first == rows.size()) return;
  if (tasks_.size() > threads_.size()) {
    tasks_.front().get();
    tasks_.pop_front();
  }
  auto task = [this, first, own = std::move(rows), turn = tasks_.empty() ? Turn() : tasks_.back()] {
    print(own, first, turn);
  };
  tasks_.emplace_back(threads_[tasks_begun_++ % threads_.size()].submit(std::move(task)));
}

void ParallelPrinting::finish() {
  if (!tasks_.empty()) tasks_.back().get();
}

void ParallelPrinting::print(const column::Selection& rows, std::uint32_t first,
                             const Turn& turn) const {
  std::optional<Printer> printer(processor_.borrow_queue());
  printer->load(*rows.as_batch(), format_);
  while (printer) {
    const protocol::Message printed = printer->print_from(first);
    first += std::get<protocol::PrintedRows>(printed).sizes.size();
    if (first == rows.size()) printer.reset();  // A slow client may keep it waiting.
    protocol::Parcel parcel(protocol::encode_in_slices(printed));
    if (turn.valid()) turn.get();
    backend_.send(std::move(parcel));
  }
}

}  // namespace pg_gpu::engine
