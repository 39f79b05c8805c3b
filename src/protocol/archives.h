#pragma once

// cereal's binary format, to and from memory. Its own archives need streams, which cost a copy, and
// believe any size that they read. Only for encoding.cpp.

#include <cstddef>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <cereal/cereal.hpp>

#include "protocol/channel.h"
#include "protocol/encoding.h"

namespace pg_gpu::protocol {

class Encoder : public cereal::OutputArchive<Encoder, cereal::AllowEmptyClassElision> {
 public:
  explicit Encoder(Slices& slices) : OutputArchive(this), slices_(slices) {}

  void write(const void* data, std::size_t size) {
    constexpr std::size_t worth_a_slice = std::size_t{32} << 10;
    const std::string_view bytes(static_cast<const char*>(data), size);
    if (size < worth_a_slice) {
      slices_.back().copied.append(bytes);
    } else {
      slices_.back().borrowed = bytes;
      slices_.emplace_back();
    }
  }

 private:
  Slices& slices_;
};

class Decoder : public cereal::InputArchive<Decoder, cereal::AllowEmptyClassElision> {
 public:
  explicit Decoder(std::string_view bytes)
      : InputArchive(this), rest_(bytes), elements_left_(bytes.size()) {}

  static void require(bool condition) {
    if (!condition) throw ChannelError("a message is damaged");
  }

  std::string_view take(std::size_t size) {
    require(size <= rest_.size());
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }
  void read(void* data, std::size_t size) { take(size).copy(static_cast<char*>(data), size); }

  // Every element of every container has a byte of its own, which bounds all allocations together.
  void expect_elements(std::size_t count) {
    require(count <= elements_left_);
    elements_left_ -= count;
  }

  void descend() { require(++depth_ <= max_expression_depth); }
  void ascend() { --depth_; }

  bool at_end() const { return rest_.empty(); }

 private:
  std::string_view rest_;
  std::size_t elements_left_;
  int depth_ = 0;
};

template <typename Value>
concept Number = (std::is_arithmetic_v<Value> || std::is_same_v<Value, Int128>);

template <Number Value>
void save(Encoder& encoder, const Value& value) {
  encoder.write(&value, sizeof value);
}

template <Number Value>
void load(Decoder& decoder, Value& value) {
  decoder.read(&value, sizeof value);
}

inline void load(Decoder& decoder, bool& value) {
  std::uint8_t byte = 0;
  decoder.read(&byte, 1);
  Decoder::require(byte <= 1);
  value = byte == 1;
}

template <typename Size>
void save(Encoder& encoder, const cereal::SizeTag<Size>& tag) {
  encoder(tag.size);
}

template <typename Size>
void load(Decoder& decoder, cereal::SizeTag<Size>& tag) {
  decoder(tag.size);
  decoder.expect_elements(tag.size);
}

template <typename Data>
void save(Encoder& encoder, const cereal::BinaryData<Data>& block) {
  encoder.write(block.data, block.size);
}

template <typename Data>
void load(Decoder& decoder, cereal::BinaryData<Data>& block) {
  decoder.read(block.data, block.size);
}

template <typename Archive, typename Value>
void serialize(Archive& archive, cereal::NameValuePair<Value>& named) {
  archive(named.value);
}

// cereal would take these byte by byte.
inline void save(Encoder& encoder, const std::vector<std::byte>& bytes) {
  encoder(cereal::make_size_tag(cereal::size_type{bytes.size()}));
  encoder.write(bytes.data(), bytes.size());
}

inline void load(Decoder& decoder, std::vector<std::byte>& bytes) {
  cereal::size_type size = 0;
  decoder(cereal::make_size_tag(size));
  const auto taken = std::as_bytes(std::span(decoder.take(size)));
  bytes.assign(taken.begin(), taken.end());
}

// And it would clear these before it fills them.
inline void load(Decoder& decoder, std::string& text) {
  cereal::size_type size = 0;
  decoder(cereal::make_size_tag(size));
  text = decoder.take(size);
}

}  // namespace pg_gpu::protocol

CEREAL_SETUP_ARCHIVE_TRAITS(pg_gpu::protocol::Decoder, pg_gpu::protocol::Encoder)
