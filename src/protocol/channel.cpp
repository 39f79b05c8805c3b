#include "protocol/channel.h"

#include <poll.h>
#include <sched.h>
#include <sys/socket.h>
#include <array>
#include <chrono>
#include <cstring>

#include "protocol/sealed_file.h"
#include "protocol/system_error.h"

namespace pg_gpu::protocol {
namespace {

constexpr std::size_t max_packet_bytes = std::size_t{64} << 10;

// The arguments of sendmsg and recvmsg, for some bytes and at most one file.
class Packet {
 public:
  Packet(char* bytes, std::size_t size) : span_{bytes, size} {
    header_.msg_iov = &span_;
    header_.msg_iovlen = 1;
  }
  Packet(const Packet&) = delete;
  Packet& operator=(const Packet&) = delete;
  ~Packet() = default;

  msghdr* header() { return &header_; }

  void make_room_for_file() {
    header_.msg_control = control_.data();
    header_.msg_controllen = CMSG_LEN(sizeof(int));
  }

  void attach(const Descriptor& file) {
    make_room_for_file();
    cmsghdr* rights = CMSG_FIRSTHDR(&header_);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof(int));
    const int number = file.get();
    std::memcpy(CMSG_DATA(rights), &number, sizeof number);
  }

  Descriptor take_file() {
    int number = -1;
    const cmsghdr* rights = CMSG_FIRSTHDR(&header_);
    if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
      std::memcpy(&number, CMSG_DATA(rights), sizeof number);
    }
    return Descriptor(number);
  }

 private:
  iovec span_;
  msghdr header_{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control_{};
};

void wait_in_poll(int socket, short poll_events) {
  pollfd watched{socket, poll_events, 0};
  if (poll(&watched, 1, -1) < 0 && errno != EINTR) throw_system_error("wait for a message");
}

bool should_wait() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

Parcel::Parcel(Slices slices) {
  if (slices.front().borrowed.empty() && slices.front().copied.size() <= max_packet_bytes) {
    packet_ = std::move(slices.front().copied);
    return;
  }
  file_ = make_sealed_file(slices);
  // A packet with a file is large too, though nobody reads it: so the socket's buffer holds
  // only a few, and a sender cannot fill memory with files that a slow receiver has yet to take.
  packet_.resize(max_packet_bytes / 2);
}

Channel::Channel(Descriptor socket, Wait wait)
    : socket_(std::move(socket)), wait_(wait ? std::move(wait) : wait_in_poll) {}

void Channel::send(const Message& message) { send(Parcel(encode_in_slices(message))); }

void Channel::send(Parcel parcel) {
  Packet packet(parcel.packet_.data(), parcel.packet_.size());
  if (parcel.file_.get() >= 0) packet.attach(parcel.file_);
  while (sendmsg(socket(), packet.header(), MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
    if (!should_wait()) throw_system_error("send a message");
    wait_(socket(), POLLOUT);
  }
}

Message Channel::receive() {
  std::array<char, max_packet_bytes> bytes;
  Packet packet(bytes.data(), bytes.size());
  packet.make_room_for_file();
  ssize_t size = 0;
  const auto eager_until = std::chrono::steady_clock::now() + eager_time;
  while ((size = recvmsg(socket(), packet.header(), MSG_DONTWAIT | MSG_CMSG_CLOEXEC)) < 0) {
    if (!should_wait()) throw_system_error("receive a message");
    if (std::chrono::steady_clock::now() < eager_until) {
      sched_yield();
    } else {
      wait_(socket(), POLLIN);
    }
  }
  const Descriptor file = packet.take_file();
  if (size == 0) throw ChannelError("the other side closed the connection");
  if ((packet.header()->msg_flags & (MSG_TRUNC | MSG_CTRUNC)) != 0) {
    throw ChannelError("a message was cut short, perhaps for want of file descriptors");
  }
  if (file.get() >= 0) return decode_message(SealedFileView(file).bytes());
  return decode_message({bytes.data(), static_cast<std::size_t>(size)});
}

}  // namespace pg_gpu::protocol
