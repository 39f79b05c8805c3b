#pragma once

#include "kernels/abi.h"

namespace pg_gpu::kernel {

// Which of PostgreSQL's output or send functions a column's bytes follow.
enum class Output : u8 {
  // Texts of a few bytes.
  boolean,
  integer,
  numeric,
  floating,
  date,
  time,
  timestamp,
  timestamptz,
  uuid,
  // Binary forms of a few bytes.
  big_endian,
  binary_numeric,
  // Of any length.
  bytes,  // As they are held, and a char(n)'s blanks.
  hex,
  given,  // By the backend, which has called the function itself.
};

enum class RowLayout : u8 {
  counted,  // The number of fields, and each after its length: a DataRow, or a row of a binary
            // COPY.
  text,
  csv,
};

}  // namespace pg_gpu::kernel
