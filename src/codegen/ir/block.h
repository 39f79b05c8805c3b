#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "codegen/ir/term.h"
#include "kernels/abi.h"

namespace pg_gpu::codegen {

// What a kernel is given at launch: all constants, bounds and addresses. None stands in its text,
// so that it serves again when they change.
class Arguments {
 public:
  // Arguments with one `name` and value are one, which lets equal expressions be seen as such.
  std::string word(std::uint64_t value, const std::string& name = {});
  Term integer(Int128 value, Word type, const std::string& name = {});

  const std::vector<kernel::u64>& words() const { return words_; }

 private:
  std::vector<kernel::u64> words_;
  std::unordered_map<std::string, std::string> named_;
};

// The body of a generated function: definitions in a row, each made once, with no branch but those
// that drop the row. What CASE or AND would skip is computed too, under a guard.
class Block {
 public:
  // Variables are named `prefix` and a number.
  Block(Arguments& arguments, char prefix) : arguments_(arguments), prefix_(prefix) {}

  Arguments& arguments() { return arguments_; }
  const std::string& text() const { return text_; }
  void line(const std::string& statement);

  // An integer of the narrowest word for `bounds`; if they are a point, a constant.
  Term define(Bounds bounds, const std::string& expression);
  Term define(Word word, Bounds bounds, const std::string& expression);
  Flag test(const std::string& expression);
  Flag both(const Flag& left, const Flag& right);
  Flag either(const Flag& left, const Flag& right);

  // What was defined within braces must be forgotten at their end.
  using Definitions = std::unordered_map<std::string, std::string>;
  const Definitions& definitions() const { return variables_; }
  void restore(Definitions definitions) { variables_ = std::move(definitions); }

  // True in rows where what is being computed counts. Faults are reported, and memory is read, only
  // under it.
  Flag guard = always;

  void fail_if(const Flag& condition, kernel::Fault fault);
  // Values past a failed check are out of bounds, and must reach no table and no sink.
  void return_on_faults();
  bool may_have_failed() const { return may_have_failed_; }
  // Whether a number might have been too wide since the last call.
  bool take_risk_of_width() { return std::exchange(risks_width_, false); }

 private:
  std::string variable(Word word, const std::string& expression);

  Arguments& arguments_;
  char prefix_;
  std::string text_;
  Definitions variables_;
  std::size_t variable_count_ = 0;
  bool may_have_failed_ = false;
  bool risks_width_ = false;
};

// Narrows a block's guard while it lives.
class Guard {
 public:
  Guard(Block& block, const Flag& condition) : block_(block), outer_(block.guard) {
    narrow(condition);
  }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  ~Guard() { block_.guard = std::move(outer_); }

  void narrow(const Flag& condition) { block_.guard = block_.both(block_.guard, condition); }

 private:
  Block& block_;
  Flag outer_;
};

std::string joined(const std::vector<std::string>& texts);  // With commas.

}  // namespace pg_gpu::codegen
