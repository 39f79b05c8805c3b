#include "protocol/channel.h"

#include <gtest/gtest.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>
#include <filesystem>
#include <thread>

#include "protocol/sealed_file.h"

namespace pg_gpu::protocol {
namespace {

struct GaveUp {
  short poll_events;
};

void give_up(int /*socket*/, short poll_events) { throw GaveUp{poll_events}; }

Message message_of(std::size_t size) {
  return Failure{FailureKind::internal, std::string(size, static_cast<char>('a' + size % 26))};
}

std::string text_of(const Message& message) { return std::get<Failure>(message).reason; }

std::ptrdiff_t open_files() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

TEST(Channel, CarriesMessagesOfAnySizeInOrderAndLeaksNoFile) {
  std::vector<std::size_t> sizes{0, 1, 10 << 20};
  for (std::size_t size = (64 << 10) - 40; size < (64 << 10) + 8; ++size) sizes.push_back(size);
  auto [one, other] = socket_pair();
  Channel sender(std::move(one));
  Channel receiver(std::move(other));
  const auto files_before = open_files();
  {
    const std::jthread sending([&] {
      for (const std::size_t size : sizes) sender.send(message_of(size));
    });
    for (const std::size_t size : sizes) {
      EXPECT_TRUE(text_of(receiver.receive()) == text_of(message_of(size))) << size;
    }
  }
  EXPECT_EQ(open_files(), files_before);
}

TEST(Channel, ThrowsOnceTheOtherSideIsGone) {
  auto [one, other] = socket_pair();
  Channel channel(std::move(one));
  Channel(std::move(other)).send(message_of(5));
  EXPECT_EQ(text_of(channel.receive()), "fffff");
  EXPECT_THROW(channel.receive(), ChannelError);
  EXPECT_THROW(channel.send(Done{}), ChannelError);
}

TEST(Channel, LeavesWaitingToItsOwner) {
  auto [one, other] = socket_pair();
  Channel channel(std::move(one), give_up);
  try {
    channel.receive();
    FAIL() << "nothing was sent";
  } catch (const GaveUp& wait) {
    EXPECT_EQ(wait.poll_events, POLLIN);
  }
}

TEST(Channel, HoldsFewLargeMessagesThatNobodyTakes) {
  auto [one, other] = socket_pair();
  const int buffer_bytes = 100 << 10;
  ASSERT_EQ(setsockopt(one.get(), SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof buffer_bytes), 0);
  Channel channel(std::move(one), give_up);
  try {
    for (int i = 0; i < 20; ++i) channel.send(message_of(100 << 10));
    FAIL() << "the sender never had to wait";
  } catch (const GaveUp& wait) {
    EXPECT_EQ(wait.poll_events, POLLOUT);
  }
}

TEST(SealedFile, CannotShrink) {
  const Descriptor file = make_sealed_file({{"by", "tes"}});
  EXPECT_NE(ftruncate(file.get(), 0), 0);
  EXPECT_EQ(SealedFileView(file).bytes(), "bytes");
}

TEST(SealedFile, IsTheOnlyKindThatIsMapped) {
  const Descriptor file(memfd_create("unsealed", MFD_CLOEXEC));
  ASSERT_EQ(ftruncate(file.get(), 10), 0);
  EXPECT_THROW(SealedFileView{file}, ChannelError);
}

TEST(Sockets, ReplaceTheSocketOfADeadListener) {
  const std::string path = testing::TempDir() + "pg_gpu_test." + std::to_string(getpid());
  listen_at(path);
  EXPECT_THROW(connect_to(path), ChannelError);

  const Descriptor listener = listen_at(path);
  Channel(connect_to(path)).send(message_of(1));
  Channel accepted{Descriptor(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC))};
  EXPECT_EQ(text_of(accepted.receive()), "b");
  std::filesystem::remove(path);
}

TEST(Sockets, RefuseAPathThatIsTooLong) {
  EXPECT_THROW(listen_at(testing::TempDir() + std::string(200, 'x')), ChannelError);
}

}  // namespace
}  // namespace pg_gpu::protocol
