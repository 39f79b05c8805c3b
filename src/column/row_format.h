#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kernels/printing/output.h"

namespace pg_gpu::column {

// How a result's rows are printed for a client or for COPY.
struct RowFormat {
  struct Field {
    std::uint32_t column = 0;
    kernel::Output output = kernel::Output::given;
    bool forces_quotes = false;
  };

  kernel::RowLayout layout = kernel::RowLayout::counted;
  std::vector<Field> fields = {};
  char delimiter = 0;
  char quote = '\\';
  char escape = '\\';
  std::string null = {};
  std::string zone = {};  // The plan::ZoneChanges, if a field is a timestamptz.
};

}  // namespace pg_gpu::column
