#include "postgres/engine_client/connection.h"

#include <poll.h>
#include <array>
#include <chrono>

#include "postgres/common/guard.h"
#include "postgres/engine_client/engine_state.h"
#include "postgres/engine_client/wait.h"
#include "postgres/monitoring/activity.h"

extern "C" {
#include "miscadmin.h"
#include "storage/fd.h"
}

namespace pg_gpu::postgres {

// Makes PostgreSQL leave room for a descriptor that it does not manage.
class ReservedDescriptor {
 public:
  ReservedDescriptor() {
    if (!call_postgres([] { return AcquireExternalFD(); })) {
      throw DeviceFailure{{protocol::FailureKind::internal, "too many open files"}};
    }
  }
  ReservedDescriptor(const ReservedDescriptor&) = delete;
  ReservedDescriptor& operator=(const ReservedDescriptor&) = delete;
  ~ReservedDescriptor() { ReleaseExternalFD(); }
};

struct EngineLink {
  ReservedDescriptor for_socket;
  ReservedDescriptor for_large_message;
  protocol::Channel channel{protocol::connect_to(protocol::socket_path),
                            [this](int socket, short events) { wait(socket, events); }};
  protocol::DeviceStatus device;
  // Of the present use.
  std::optional<std::chrono::steady_clock::time_point> deadline;
  protocol::Phase phase = protocol::Phase::running;

  std::optional<std::chrono::milliseconds> time_left() const {
    if (!deadline) return std::nullopt;
    const auto left = *deadline - std::chrono::steady_clock::now();
    if (left.count() <= 0) throw missed_deadline();
    return std::chrono::ceil<std::chrono::milliseconds>(left);
  }

  void wait(int socket, short events) const { wait_for_socket(socket, events, time_left(), phase); }
};

namespace {

using protocol::FailureKind;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds retry_interval{5};
constexpr std::chrono::seconds time_to_greet{3};

// Links between uses. More than one are in use only while fragments nest.
std::array<std::unique_ptr<EngineLink>, 4> idle_links;

// The engine says nothing unasked, so whatever can be read is the end of the connection.
bool is_alive(const EngineLink& link) {
  pollfd watched{link.channel.socket(), POLLIN, 0};
  return poll(&watched, 1, 0) == 0;
}

std::unique_ptr<EngineLink> take_idle_link(std::uint64_t token) {
  for (std::unique_ptr<EngineLink>& slot : idle_links) {
    std::unique_ptr<EngineLink> link = std::move(slot);
    if (link && link->device.token == token && is_alive(*link)) return link;
  }
  return nullptr;
}

void keep_idle_link(std::unique_ptr<EngineLink> link) {
  for (std::unique_ptr<EngineLink>& slot : idle_links) {
    if (slot) continue;
    slot = std::move(link);
    return;
  }
}

std::unique_ptr<EngineLink> open_link() {
  auto link = std::make_unique<EngineLink>();
  link->channel.send(protocol::DescribeDevice{});
  // An engine with no descriptors left never accepts the connection.
  link->deadline = Clock::now() + time_to_greet;
  protocol::Message reply;
  try {
    reply = link->channel.receive();
  } catch (const DeviceFailure&) {
    throw DeviceFailure{{FailureKind::internal, "the engine does not answer"}, true};
  }
  link->deadline.reset();
  auto* device = std::get_if<protocol::DeviceStatus>(&reply);
  if (device == nullptr) throw protocol::ChannelError("the engine did not describe its device");
  link->device = std::move(*device);
  // A GPU leaves the cores idle, and ends most runs before a core that slept is back up to speed.
  if (link->device.kind == "cuda") link->channel.eager_time = std::chrono::milliseconds(5);
  if (MyBackendType == B_BG_WORKER) link->channel.eager_time = {};  // Nobody waits for it.
  return link;
}

std::unique_ptr<EngineLink> obtain_link(Clock::time_point deadline) {
  for (;; wait_for_latch(retry_interval)) {
    const EngineState state = engine_state();
    if (state.phase == EnginePhase::unavailable) {
      throw DeviceFailure{{FailureKind::no_device, state.reason}};
    }
    std::string obstacle = "the engine is starting";
    if (state.phase == EnginePhase::running && state.device) {
      try {
        auto link = take_idle_link(state.device->token);
        return link ? std::move(link) : open_link();
      } catch (const protocol::ChannelError& error) {
        obstacle = error.what();  // Most likely it has died, and the supervisor is about to notice.
      }
    }
    if (Clock::now() >= deadline) throw DeviceFailure{{FailureKind::internal, obstacle}, true};
  }
}

template <typename Transfer>
auto with_engine(Transfer transfer) {
  check_for_interrupts();
  try {
    return transfer();
  } catch (const protocol::ChannelError& error) {
    throw DeviceFailure{{FailureKind::internal, std::string("lost the engine: ") + error.what()},
                        true};
  } catch (const std::bad_alloc&) {
    throw DeviceFailure{{FailureKind::out_of_memory, "no memory for a message"}};
  }
}

bool leaves_run_open(const protocol::Message& reply) {
  return std::holds_alternative<protocol::InputsOpened>(reply) ||
         std::holds_alternative<protocol::SegmentStored>(reply) ||
         std::holds_alternative<protocol::ResultBlocks>(reply) ||
         std::holds_alternative<protocol::WantFile>(reply) ||
         std::holds_alternative<protocol::PrintedRows>(reply) ||
         std::holds_alternative<protocol::WantRows>(reply) ||
         std::holds_alternative<protocol::RankTexts>(reply) ||
         std::holds_alternative<protocol::WeighCharacters>(reply) ||
         std::holds_alternative<protocol::Compute>(reply);
}

}  // namespace

Connection::Connection(int patience_ms)
    : link_(obtain_link(Clock::now() + std::chrono::milliseconds(patience_ms))) {}

Connection::~Connection() {
  if (reusable_ && std::uncaught_exceptions() == exceptions_at_start_) {
    link_->deadline.reset();
    keep_idle_link(std::move(link_));
  }
}

const protocol::DeviceStatus& Connection::device() const { return link_->device; }

void Connection::give_up_at(std::optional<Clock::time_point> deadline) {
  link_->deadline = deadline;
}

void Connection::send(const protocol::Message& message) {
  reusable_ = false;
  link_->time_left();
  with_engine([&] { link_->channel.send(message); });
}

void Connection::send_encoded(std::string_view message) {
  reusable_ = false;
  link_->time_left();
  with_engine([&] { link_->channel.send(protocol::Parcel({{{}, message}})); });
}

protocol::Message Connection::receive() {
  reusable_ = false;
  protocol::Message reply = with_engine([&] { return link_->channel.receive(); });
  while (const auto* progress = std::get_if<protocol::Progress>(&reply)) {
    report_phase(link_->phase = progress->phase);
    reply = with_engine([&] { return link_->channel.receive(); });
  }
  if (auto* failure = std::get_if<protocol::Failure>(&reply)) {
    throw DeviceFailure{std::move(*failure)};
  }
  reusable_ = !leaves_run_open(reply);
  return reply;
}

}  // namespace pg_gpu::postgres
