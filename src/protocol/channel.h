#pragma once

#include <chrono>
#include <functional>
#include <stdexcept>
#include <string>
#include <utility>

#include "protocol/encoding.h"

namespace pg_gpu::protocol {

// The other side is gone, or sent what cannot be read. The channel is of no further use.
struct ChannelError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

// A message that is ready to be sent, which takes next to no time.
class Parcel {
 public:
  explicit Parcel(Slices slices);

 private:
  friend class Channel;

  std::string packet_;
  Descriptor file_;
};

// Whole messages over a SOCK_SEQPACKET socket: a small one in a packet, a large one in a sealed
// memfd that the packet carries. Each bears protocol::version. Several threads may send while one
// receives.
class Channel {
 public:
  // Returns when the socket may be ready for `poll_events`, or throws to give up.
  using Wait = std::function<void(int socket, short poll_events)>;

  // With no `wait`, it blocks in poll().
  explicit Channel(Descriptor socket, Wait wait = {});

  void send(const Message& message);
  void send(Parcel parcel);
  Message receive();

  // How long `receive` keeps asking before it sleeps. Most messages of a run follow one another
  // within the default; going to sleep and being woken takes about as long.
  std::chrono::microseconds eager_time{100};

  int socket() const { return socket_.get(); }

 private:
  Descriptor socket_;
  Wait wait_;
};

// All are close-on-exec, and throw ChannelError. A Channel never blocks in a socket, whatever its
// mode; `connect_to` does not either, and the others' sockets are left blocking for accept and
// read.
Descriptor listen_at(const std::string& path);  // Replaces a file that is there.
Descriptor connect_to(const std::string& path);
std::pair<Descriptor, Descriptor> socket_pair();

}  // namespace pg_gpu::protocol
