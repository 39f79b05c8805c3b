#include "engine/server/server.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <cerrno>
#include <chrono>
#include <map>
#include <system_error>
#include <thread>
#include <vector>

#include "device/failure.h"
#include "engine/server/failures.h"
#include "engine/server/session.h"

namespace pg_gpu::engine {
namespace {

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

class Server {
 public:
  Server(Engine& engine, int listener)
      : engine_(engine),
        listener_(listener),
        events_(checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")) {
    watch(listener, EPOLLIN, listener_id);
  }

  void handle_next_event() {
    epoll_event event{};
    end_if_stuck();
    if (epoll_wait(events_.get(), &event, 1, hung_up_.empty() ? -1 : 1000) != 1) return;
    if (event.data.u64 == listener_id) {
      accept_session();
    } else if (const auto session = sessions_[event.data.u64].lock()) {
      hung_up_.push_back(session);
      session->hang_up();
    }
  }

 private:
  static constexpr std::uint64_t listener_id = 0;

  // Nothing but the end of its process stops a kernel that heeds no cancel.
  void end_if_stuck() {
    std::erase_if(hung_up_, [](const std::weak_ptr<Session>& watched) {
      const std::shared_ptr<Session> session = watched.lock();
      if (session && session->is_stuck()) throw device::DeviceLost("a cancelled run does not end");
      return !session;
    });
  }

  void watch(int socket, std::uint32_t events, std::uint64_t id) {
    epoll_event event{events, {.u64 = id}};
    checked(epoll_ctl(events_.get(), EPOLL_CTL_ADD, socket, &event), "epoll_ctl");
  }

  void accept_session() {
    const int socket =
        checked(accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK), "accept");
    auto session = std::make_shared<Session>(engine_, protocol::Descriptor(socket));
    std::erase_if(sessions_, [](const auto& entry) { return entry.second.expired(); });
    sessions_[++last_id_] = session;
    watch(socket, EPOLLRDHUP | EPOLLONESHOT, last_id_);
    std::thread([session = std::move(session)] { failure_of([&] { session->serve(); }); }).detach();
  }

  Engine& engine_;
  int listener_;
  protocol::Descriptor events_;
  std::map<std::uint64_t, std::weak_ptr<Session>> sessions_;
  std::vector<std::weak_ptr<Session>> hung_up_;
  std::uint64_t last_id_ = listener_id;
};

}  // namespace

void serve_connections(Engine& engine, const protocol::Descriptor& listener) {
  Server server(engine, listener.get());
  for (;;) {
    // With no descriptors or threads left, the same event would come again at once.
    if (failure_of([&] { server.handle_next_event(); }))
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

}  // namespace pg_gpu::engine
