#include "postgres/executor/parallel_evaluation.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <new>

#include "postgres/common/nodes.h"
#include "postgres/common/parallel_workers.h"
#include "postgres/common/subtransaction.h"
#include "postgres/executor/evaluator.h"

extern "C" {
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "utils/lsyscache.h"

PGDLLEXPORT void pg_gpu_parallel_evaluator_main(dsm_segment* memory, shm_toc* contents);
}

namespace pg_gpu::postgres {
namespace {

// A worker takes some milliseconds to start, and must load the call's language.
constexpr double least_seconds_for_a_process = 0.015;
constexpr double chunk_seconds = 0.004;
constexpr double most_chunk_rows = 16384;

enum Area : std::uint8_t { job_area, call_area, arguments_area };

struct Job {
  std::uint64_t first;
  std::uint64_t rows;
  std::uint64_t chunk_rows;
  std::size_t argument_bytes;
  std::atomic<std::uint64_t> chunks_taken = 0;  // May pass their number.

  std::uint64_t start_of(std::uint64_t chunk) const {
    return std::min(first + chunk * chunk_rows, rows);
  }
};

// Computes chunks for as long as there are some, and `deliver` returns true.
template <typename Deliver>
void take_chunks(Job& job, Expr* call, const column::Batch& arguments, Deliver deliver) {
  const ScratchMemory memory;
  Evaluator evaluator(call, arguments, call_postgres(CreateStandaloneExprContext));
  for (std::uint64_t chunk = job.chunks_taken++; job.start_of(chunk) < job.rows;
       chunk = job.chunks_taken++) {
    Results results(call);
    for (std::uint64_t row = job.start_of(chunk); row < job.start_of(chunk + 1); ++row)
      evaluator.add_result(row, results);
    std::string message(reinterpret_cast<const char*>(&chunk), sizeof chunk);
    protocol::append_encoded(message, results.finish());
    if (!deliver(std::move(message))) return;
  }
}

// With the values of its parameters, which a worker would not know. Null unless it is parallel
// safe.
Expr* self_contained(Expr* call, ExprContext* context) {
  Expr* closed = rewrite(call, [&](Node* node) -> void* {
    if (!IsA(node, Param)) return nullptr;
    const auto* parameter = as<Param>(node);
    Const* value =
        makeNullConst(parameter->paramtype, parameter->paramtypmod, parameter->paramcollid);
    bool is_null = false;
    const Datum datum = ExecEvalExpr(ExecInitExpr(as<Expr>(node), nullptr), context, &is_null);
    return makeConst(value->consttype, value->consttypmod, value->constcollid, value->constlen,
                     datum, is_null, value->constbyval);
  });
  Query* query = makeNode(Query);
  query->targetList = lappend(NIL, makeTargetEntry(closed, 1, nullptr, false));
  return max_parallel_hazard(query) == PROPARALLEL_SAFE ? closed : nullptr;
}

class Leader {
 public:
  Leader(std::uint64_t first, std::uint64_t rows, std::uint64_t chunk_rows)
      : first_(first), chunk_rows_(chunk_rows) {
    for (std::uint64_t start = first; start < rows; start += chunk_rows)
      chunks.push_back({std::min(start + chunk_rows, rows), std::nullopt});
  }

  void run(Expr* call, const column::Batch& arguments, int count, Snapshot snapshot) {
    const std::string_view text = call_postgres([&] { return nodeToString(call); });
    std::string encoded;
    protocol::append_encoded(encoded, arguments);
    ParallelWorkers workers("pg_gpu_parallel_evaluator_main", count,
                            std::array{sizeof(Job), text.size() + 1, encoded.size()}, snapshot);
    Job& job =
        *new (workers.area(job_area)) Job{first_, arguments.rows, chunk_rows_, encoded.size()};
    std::memcpy(workers.area(call_area), text.data(), text.size() + 1);
    std::ranges::copy(std::exchange(encoded, {}), static_cast<char*>(workers.area(arguments_area)));
    if (workers.launch() != 0) {
      take_chunks(job, call, arguments, [&](const std::string& own) {
        keep(own);
        while (const auto message = workers.poll()) keep(*message);
        return true;
      });
    }
    while (const auto message = workers.next()) keep(*message);
    workers.wait_for_end();
    workers.destroy();
  }

  std::vector<Chunk> chunks;

 private:
  void keep(std::string_view message) {
    bytes_ += message.size();
    if (bytes_ > max_answer_bytes) throw std::bad_alloc();
    std::uint64_t chunk = 0;
    std::memcpy(&chunk, message.data(), sizeof chunk);
    column::Batch results = protocol::decode_batch(message.substr(sizeof chunk));
    if (results.columns.at(0).representable) chunks.at(chunk).results = std::move(results);
  }

  std::uint64_t first_;
  std::uint64_t chunk_rows_;
  std::size_t bytes_ = 0;
};

}  // namespace

std::vector<Chunk> evaluate_in_parallel(Expr* call, const column::Batch& arguments,
                                        std::uint64_t first, double row_seconds,
                                        ExprContext* context) {
  const auto rows = static_cast<double>(arguments.rows - first);
  const double processes = std::min(rows, rows * row_seconds / least_seconds_for_a_process);
  const auto workers =
      static_cast<int>(std::min<double>(processes - 1, max_parallel_workers_per_gather));
  if (workers <= 0) return {};
  Leader leader(
      first, arguments.rows,
      static_cast<std::uint64_t>(std::clamp(chunk_seconds / row_seconds, 1.0, most_chunk_rows)));
  attempt([&] {
    if (Expr* closed = call_postgres([&] { return self_contained(call, context); }))
      leader.run(closed, arguments, workers, context->ecxt_estate->es_snapshot);
  });
  return std::move(leader.chunks);
}

}  // namespace pg_gpu::postgres

void pg_gpu_parallel_evaluator_main(dsm_segment* memory, shm_toc* contents) {
  using namespace pg_gpu;
  using namespace pg_gpu::postgres;
  const LeaderLink leader(memory, contents);
  Job& job = *static_cast<Job*>(leader.area(job_area));
  auto* call = as<Expr>(stringToNode(static_cast<const char*>(leader.area(call_area))));
  const std::string_view encoded(static_cast<const char*>(leader.area(arguments_area)),
                                 job.argument_bytes);
  called_by_postgres([&] {
    take_chunks(job, call, protocol::decode_batch(encoded),
                [&](std::string message) { return leader.send({{std::move(message), {}}}); });
  });
  leader.close();
}
