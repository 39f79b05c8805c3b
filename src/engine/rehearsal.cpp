#include "engine/rehearsal.h"

#include <chrono>
#include <future>
#include <semaphore>
#include <thread>

#include "engine/failures.h"

namespace pg_gpu::engine {
namespace {

// Nobody else can cancel it. Kernels that were compiled by then are kept.
constexpr std::chrono::seconds deadline(15);

std::binary_semaphore stage(1);

void perform(Run& run, const protocol::Run& request) {
  const auto finished = std::async(
      std::launch::async, [&] { return failure_of([&] { run.execute(request, nullptr); }); });
  if (finished.wait_for(deadline) == std::future_status::timeout) failure_of([&] { run.cancel(); });
}

}  // namespace

void rehearse(std::shared_ptr<Run> run, protocol::Run request) {
  if (!stage.try_acquire()) return;
  request.wait_for_compiler = true;
  std::thread([run = std::move(run), request = std::move(request)] {
    perform(*run, request);
    stage.release();
  }).detach();
}

}  // namespace pg_gpu::engine
