#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <array>

#include "protocol/channel.h"
#include "protocol/system_error.h"

namespace pg_gpu::protocol {
namespace {

constexpr int socket_type = SOCK_SEQPACKET | SOCK_CLOEXEC;

Descriptor open_socket(int flags) {
  Descriptor opened(::socket(AF_UNIX, socket_type | flags, 0));
  if (opened.get() < 0) throw_system_error("create a socket");
  return opened;
}

sockaddr_un address_of(const std::string& path) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  if (path.size() >= sizeof address.sun_path) throw ChannelError("socket path too long: " + path);
  path.copy(address.sun_path, path.size());
  return address;
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Descriptor listen_at(const std::string& path) {
  const sockaddr_un address = address_of(path);
  Descriptor listener = open_socket(0);
  unlink(path.c_str());
  // The file gets the socket's mode, so at no moment may the data directory's group connect.
  if (fchmod(listener.get(), S_IRUSR | S_IWUSR) != 0 ||
      bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    throw_system_error("listen on the engine's socket");
  }
  return listener;
}

Descriptor connect_to(const std::string& path) {
  const sockaddr_un address = address_of(path);
  Descriptor client = open_socket(SOCK_NONBLOCK);
  if (connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw_system_error("connect to the engine");
  }
  return client;
}

std::pair<Descriptor, Descriptor> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, socket_type, 0, ends.data()) != 0) {
    throw_system_error("create a socket pair");
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

}  // namespace pg_gpu::protocol
