#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "column/row_format.h"

namespace pg_gpu::postgres {

// Stands in for one of PostgreSQL's receivers, and takes rows that are printed already.
class Destination {
 public:
  virtual ~Destination() = default;

  // With no fields yet.
  virtual column::RowFormat format() const = 0;
  virtual bool is_binary(std::size_t field) const = 0;
  virtual bool forces_quotes(std::size_t /*field*/) const { return false; }

  // The rows lie end to end, and have those sizes. Raises errors.
  virtual void write(std::string_view rows, std::span<const std::uint32_t> sizes) = 0;

 protected:
  // Whether the client gets texts as they are.
  static bool client_needs_no_conversion();
  // A message of that kind for each row.
  void send_to_client(char kind, std::string_view rows, std::span<const std::uint32_t> sizes);

 private:
  std::size_t unsent_ = 0;
};

}  // namespace pg_gpu::postgres
