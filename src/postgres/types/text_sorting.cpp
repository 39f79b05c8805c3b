#include "postgres/types/text_sorting.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <new>
#include <numeric>
#include <span>

#include "postgres/common/guard.h"
#include "postgres/common/parallel_workers.h"
#include "postgres/common/subtransaction.h"
#include "postgres/types/collation.h"

extern "C" {
#include "miscadmin.h"
#include "optimizer/cost.h"

PGDLLEXPORT void pg_gpu_text_sorter_main(dsm_segment* memory, shm_toc* contents);
}

namespace pg_gpu::postgres {
namespace {

using Numbers = std::vector<std::uint32_t>;

// They take about 15 ms, and a worker some milliseconds to start.
constexpr std::size_t least_texts_for_a_process = 10'000;

// Each raises PostgreSQL's errors, and so holds nothing that needs a destructor.
template <typename TextAt>
struct Comparer {
  TextAt text_at;
  Oid collation;

  int operator()(std::uint32_t left, std::uint32_t right) const {
    return compare_texts(text_at(left), text_at(right), collation);
  }

  void sort(std::span<std::uint32_t> numbers) const {
    const auto by_number = [](const void* left, const void* right, void* self) {
      return (*static_cast<const Comparer*>(self))(*static_cast<const std::uint32_t*>(left),
                                                   *static_cast<const std::uint32_t*>(right));
    };
    qsort_interruptible(numbers.data(), numbers.size(), sizeof(std::uint32_t), by_number,
                        const_cast<Comparer*>(this));
  }
};

enum Area : std::uint8_t { job_area, numbers_area, offsets_area, bytes_area };

// Each process sorts a run of the numbers in place.
struct Job {
  Oid collation;
  std::size_t texts;
  std::size_t runs;
  std::atomic<std::size_t> runs_taken = 0;  // May pass their number.

  std::size_t start_of(std::size_t run) const { return texts * std::min(run, runs) / runs; }
};

template <typename Areas>
void sort_runs(const Areas& shared) {
  Job& job = *static_cast<Job*>(shared.area(job_area));
  auto* numbers = static_cast<std::uint32_t*>(shared.area(numbers_area));
  const auto* offsets = static_cast<const std::size_t*>(shared.area(offsets_area));
  const auto* bytes = static_cast<const char*>(shared.area(bytes_area));
  const auto text_at = [=](std::uint32_t number) {
    return std::string_view(bytes + offsets[number], bytes + offsets[number + 1]);
  };
  for (std::size_t run = job.runs_taken++; run < job.runs; run = job.runs_taken++) {
    Comparer<decltype(text_at)>{text_at, job.collation}.sort(
        {numbers + job.start_of(run), numbers + job.start_of(run + 1)});
  }
}

void sort_in_runs(const std::vector<std::string>& texts, Job& wanted, Numbers& numbers,
                  Snapshot snapshot) {
  std::vector<std::size_t> offsets{0};
  offsets.reserve(texts.size() + 1);
  for (const std::string& text : texts) offsets.push_back(offsets.back() + text.size());
  ParallelWorkers workers("pg_gpu_text_sorter_main", static_cast<int>(wanted.runs - 1),
                          std::array{sizeof(Job), std::span(numbers).size_bytes(),
                                     std::span(offsets).size_bytes(), offsets.back() + 1},
                          snapshot);
  new (workers.area(job_area)) Job{wanted.collation, wanted.texts, wanted.runs};
  auto* shared_numbers = static_cast<std::uint32_t*>(workers.area(numbers_area));
  std::ranges::copy(numbers, shared_numbers);
  std::ranges::copy(offsets, static_cast<std::size_t*>(workers.area(offsets_area)));
  auto* next = static_cast<char*>(workers.area(bytes_area));
  for (const std::string& text : texts) next = std::ranges::copy(text, next).out;
  workers.launch();
  call_postgres([&] { sort_runs(workers); });
  workers.wait_for_end();
  std::copy_n(shared_numbers, numbers.size(), numbers.begin());
  workers.destroy();
}

}  // namespace

Numbers sort_texts(const std::vector<std::string>& texts, Oid collation, Snapshot snapshot) {
  Numbers numbers(texts.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  const auto text_at = [&](std::uint32_t number) { return std::string_view(texts[number]); };
  const Comparer<decltype(text_at)> compare{text_at, collation};
  Job job{collation, texts.size(),
          std::min<std::size_t>(texts.size() / least_texts_for_a_process,
                                max_parallel_workers_per_gather + 1)};
  // Shared memory may be lacking.
  if (job.runs < 2 || !attempt([&] { sort_in_runs(texts, job, numbers, snapshot); })) {
    call_postgres([&] { compare.sort(numbers); });
    return numbers;
  }
  const auto precedes = [&](std::uint32_t left, std::uint32_t right) {
    CHECK_FOR_INTERRUPTS();
    return compare(left, right) < 0;
  };
  for (std::size_t width = 1; width < job.runs; width *= 2) {
    Numbers merged(numbers.size());
    const auto start = [&](std::size_t run) { return numbers.data() + job.start_of(run); };
    call_postgres([&] {
      for (std::size_t run = 0; run < job.runs; run += 2 * width) {
        std::merge(start(run), start(run + width), start(run + width), start(run + 2 * width),
                   merged.data() + job.start_of(run), precedes);
      }
    });
    numbers = std::move(merged);
  }
  return numbers;
}

}  // namespace pg_gpu::postgres

void pg_gpu_text_sorter_main(dsm_segment* memory, shm_toc* contents) {
  const pg_gpu::postgres::LeaderLink leader(memory, contents);
  pg_gpu::postgres::sort_runs(leader);
  leader.close();
}
