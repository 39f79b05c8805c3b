#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "column/packed.h"
#include "plan/value.h"

namespace pg_gpu::codegen {

// Distinct texts, numbered, that lie on the host and on the device.
class Dictionary {
 public:
  virtual ~Dictionary() = default;

  virtual std::uint32_t size() const = 0;
  virtual std::optional<std::uint32_t> find(std::string_view text) const = 0;
  virtual std::string_view text(std::uint32_t code) const = 0;
  // Of the text as kernels read it, for running their functions in the engine itself.
  virtual std::uint64_t host_address(std::uint32_t code) const = 0;
  // Of an array on the device, with each code's address there.
  virtual std::uint64_t address_table() const = 0;
};

// One array of codes, as column::Packed has them.
struct PartLayout {
  column::Range range;
  std::uint8_t width = 0;
  // If the codes are bit-packed, their bits; of a relation, those of any chunk that has such codes.
  std::uint8_t packed_bits = 0;

  std::uint8_t bits() const { return packed_bits != 0 ? packed_bits : 8 * width; }
};

// All that a kernel needs to know of a column, as column::Column has it; but a text that is not
// coded is its address.
struct ColumnLayout {
  plan::Type type;
  PartLayout values;
  int scale = 0;
  PartLayout representations;
  std::shared_ptr<const Dictionary> dictionary;
  std::uint32_t longest_text = 0;

  bool is_plain_text() const { return type.kind == plan::Kind::text && !dictionary; }
};

// A column that a kernel can read at any row.
struct PlacedColumn {
  ColumnLayout layout;
  std::uint64_t values = 0;
  std::uint64_t representations = 0;
  std::uint8_t stride = 1;  // From one row's code to the next, in codes.
};

// What generating a kernel needs of the run that it is for.
class Environment {
 public:
  virtual ~Environment() = default;

  virtual const plan::Value& parameter(std::uint32_t index) const = 0;
  // Copies bytes to the device until the run ends, and returns their address.
  virtual std::uint64_t place(std::span<const std::byte> bytes) = 0;
  // The dictionary's codes in the order of their texts.
  virtual std::shared_ptr<const std::vector<std::uint32_t>> sorted_codes(
      const Dictionary& dictionary, plan::Collation collation) = 0;
  // Of two texts that differ.
  virtual bool sorts_before(std::string_view left, std::string_view right,
                            plan::Collation collation) = 0;
  // The address of the collation's kernel::CharacterMap of weights, or 0 if it has none.
  virtual std::uint64_t weights(plan::Collation collation) = 0;

  template <typename T>
  std::uint64_t place_array(const std::vector<T>& array) {
    return place(std::as_bytes(std::span(array)));
  }
};

}  // namespace pg_gpu::codegen
