#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "solver/error.h"

namespace pg_gpu::solver {

// The words of a text, between any white space. `what` says in errors what was expected.
class Words {
 public:
  explicit Words(std::string_view text);

  std::string_view word(const char* what);
  std::int64_t integer(const char* what, std::int64_t least, std::int64_t most);
  double non_negative_real(const char* what);
  void expect_end();

  // The next word, which stays the next. It is empty at the end.
  std::string_view peek() const { return Words(*this).next(); }
  // That word, if it is a number of any kind.
  std::optional<double> peek_number() const;
  bool comes_negative() const { return peek_number().value_or(0) < 0; }

  // Of the last word.
  std::size_t line() const { return line_; }
  [[noreturn]] void fail(const std::string& fault,
                         ProblemError::Kind kind = ProblemError::Kind::malformed) const;
  [[noreturn]] void fail_for(std::string_view word, const std::string& what) const;
  // For what the format allows. `features` is a plural.
  [[noreturn]] void refuse(const std::string& features, const std::string& instance) const;
  // With the next word as the instance.
  [[noreturn]] void refuse_next(const std::string& features);

 private:
  std::string_view next();

  std::string_view rest_;
  std::size_t line_ = 1;
};

}  // namespace pg_gpu::solver
