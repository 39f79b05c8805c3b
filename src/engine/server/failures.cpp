#include "engine/server/failures.h"

#include <cstdlib>
#include <iostream>

#include "device/failure.h"
#include "protocol/channel.h"

namespace pg_gpu::engine {

using protocol::Failure;
using protocol::FailureKind;

void log_line(const std::string& text) { std::cerr << "pg_gpu: " + text + "\n"; }

std::optional<Failure> failure_of(const std::function<void()>& work) {
  try {
    work();
    return std::nullopt;
  } catch (const device::RunFailure& failure) {
    return Failure{failure.kind(), failure.what()};
  } catch (const device::DeviceLost& lost) {
    log_line(std::string("the device is lost: ") + lost.what());
    std::_Exit(EXIT_FAILURE);
  } catch (const std::bad_alloc&) {
    return Failure{FailureKind::out_of_memory, "the host is out of memory"};
  } catch (const protocol::ChannelError& error) {
    return Failure{FailureKind::internal, error.what()};  // Most likely a cancel.
  } catch (const std::exception& error) {
    log_line(std::string("a run failed: ") + error.what());
    return Failure{FailureKind::internal, "an error in the engine; see the server log"};
  }
}

}  // namespace pg_gpu::engine
