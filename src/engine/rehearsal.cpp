#include "engine/rehearsal.h"

#include <chrono>
#include <future>
#include <semaphore>
#include <thread>
#include <utility>

#include "device/failure.h"
#include "engine/failures.h"

namespace pg_gpu::engine {
namespace {

// Nobody else can cancel it. Kernels that were compiled by then are kept.
constexpr std::chrono::seconds deadline(15);

std::binary_semaphore stage(1);

void perform(Run& run, const protocol::Run& request, std::span<const column::Batch> answers) {
  const auto replay = [&](const protocol::Compute& /*question*/) {
    if (answers.empty()) throw device::cancelled();
    return std::exchange(answers, answers.subspan(1)).front();
  };
  const auto finished = std::async(std::launch::async, [&] {
    return failure_of([&] { run.execute(request, {nullptr, replay}); });
  });
  if (finished.wait_for(deadline) == std::future_status::timeout) failure_of([&] { run.cancel(); });
}

}  // namespace

void rehearse(std::shared_ptr<Run> run, protocol::Run request, std::vector<column::Batch> answers) {
  if (!stage.try_acquire()) return;
  request.wait_for_compiler = true;
  std::thread([run = std::move(run), request = std::move(request), answers = std::move(answers)] {
    perform(*run, request, answers);
    stage.release();
  }).detach();
}

}  // namespace pg_gpu::engine
