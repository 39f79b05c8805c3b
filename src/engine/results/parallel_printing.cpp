#include "engine/results/parallel_printing.h"

#include <algorithm>
#include <utility>

#include "engine/results/printer.h"

namespace pg_gpu::engine {

// The backend could take no more than six threads' rows.
ParallelPrinting::ParallelPrinting(const protocol::Print& request, Processor& processor,
                                   protocol::Channel& backend, std::uint32_t threads)
    : format_(request.format),
      processor_(processor),
      backend_(backend),
      rows_to_skip_(request.skipped_rows),
      threads_(std::clamp<std::uint32_t>(threads / 2, 1, 6)) {}

void ParallelPrinting::add(column::Selection rows) {
  const std::uint64_t first = std::min(rows_to_skip_, rows.size());
  rows_to_skip_ -= first;
  if (first == rows.size()) return;
  if (tasks_.size() == 2 * threads_.size()) {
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
  const auto batch = rows.as_batch();
  // Nothing of the device is held while a slow client keeps it waiting.
  const auto on_device = [&](const column::Batch& some) {
    return print_leading_rows(*processor_.borrow_queue(), some, format_);
  };
  for (std::uint64_t offered = batch->rows - first; offered != 0;) {
    const protocol::Message printed = offered == batch->rows
                                          ? on_device(*batch)
                                          : on_device(column::slice_rows(*batch, first, offered));
    protocol::Parcel parcel(protocol::encode_in_slices(printed));
    if (turn.valid()) turn.get();
    backend_.send(std::move(parcel));
    const std::uint64_t taken = std::get<protocol::PrintedRows>(printed).sizes.size();
    first += taken;
    offered = std::min(2 * taken, batch->rows - first);  // Those that do not fit go up in vain.
  }
}

}  // namespace pg_gpu::engine
