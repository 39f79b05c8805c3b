#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace pg_gpu::solver {

// What is wrong with a user's problem, in words for that user.
struct ProblemError : std::runtime_error {
  enum class Kind : std::uint8_t { malformed, infeasible, overflow, too_large, gave_up };

  ProblemError(Kind its_kind, const std::string& message)
      : std::runtime_error(message), kind(its_kind) {}

  Kind kind;
};

inline ProblemError malformed(const std::string& message) {
  return {ProblemError::Kind::malformed, message};
}

inline ProblemError infeasible(const std::string& reason) {
  return {ProblemError::Kind::infeasible, "the problem is infeasible: " + reason};
}

}  // namespace pg_gpu::solver
