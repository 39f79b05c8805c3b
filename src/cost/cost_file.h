#pragma once

// The file in which a device's models outlast the server. After a line each for the format, the
// machine and the checksum of the rest, it has these lines:
//
//   terms NAME...               what the numbers of the later lines are for
//   frozen 0
//   prior WEIGHT...             as shipped, or as set by hand
//   role OID WEIGHT...
//   sample MS PREDICTED_MS AMOUNT...     of the role before it, oldest first
//
// A term that the file lacks keeps its shipped weight, and one that is no longer known is left out.

#include <memory>
#include <string>

#include "cost/learners.h"

namespace pg_gpu::cost {

// What models are good for.
struct Machine {
  std::string device;
  std::string cores;
  std::string processor;

  std::string text() const { return device + ", " + cores + ", " + processor; }
};

// False, with errno set, if the file could not be written.
bool save(const Learners& learners, const std::string& path, const Machine& machine);

struct Loaded {
  std::unique_ptr<Learners> learners;  // From `shipped` if the file is missing, or of no use.
  std::string fault = {};              // In the latter case.
};
// It also reads the format of 0.1.0.
Loaded load(const Model& shipped, const std::string& path, const Machine& machine);

}  // namespace pg_gpu::cost
