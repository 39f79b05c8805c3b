#pragma once

// Tables made of functions of the row's number, and rows as text, the way psql -A prints them.

#include <functional>
#include <string>
#include <vector>

#include "column/column.h"

namespace pg_gpu::support {

struct MadeColumn {
  plan::Type type;
  std::function<plan::Value(std::int64_t row)> value;
};

struct MadeTable {
  std::int64_t rows = 0;
  std::vector<MadeColumn> columns;

  std::vector<plan::Type> types() const;
  column::Batch batch(std::int64_t first, std::int64_t count) const;
};

// A number below `bound` that looks random, and is the same on every run.
std::int64_t scatter(std::int64_t row, std::int64_t bound, std::uint64_t seed = 0);

using Lines = std::vector<std::string>;

std::string line_of(const std::vector<plan::Value>& row);
Lines lines_of(const column::Batch& batch);
Lines sorted(Lines lines);

}  // namespace pg_gpu::support
