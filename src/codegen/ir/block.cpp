#include "codegen/ir/block.h"

#include <fmt/format.h>

#include <cassert>

#include "device/failure.h"

namespace pg_gpu::codegen {
namespace {

// CUDA allows a kernel 4 KiB of parameters.
constexpr std::size_t most_arguments = (4096 - sizeof(kernel::Launch)) / sizeof(kernel::u64);

}  // namespace

std::string Arguments::word(std::uint64_t value, const std::string& name) {
  std::string text = fmt::format("a[{}]", words_.size());
  if (!name.empty()) {
    const auto [known, added] = named_.emplace(fmt::format("{}={}", name, value), text);
    if (!added) return known->second;
  }
  if (words_.size() == most_arguments) {
    throw device::unrepresentable("too many columns and constants for one kernel");
  }
  words_.push_back(value);
  return text;
}

Term Arguments::integer(Int128 value, Word type, const std::string& name) {
  const std::string low = word(static_cast<std::uint64_t>(value), name);
  if (type != Word::i128) return {fmt::format("{}({})", name_of(type), low), type, {value, value}};
  const std::string high = word(static_cast<std::uint64_t>(value >> 64), low + " high");
  return {fmt::format("wide({}, {})", low, high), type, {value, value}};
}

void Block::line(const std::string& statement) { text_.append("    ").append(statement) += '\n'; }

std::string Block::variable(Word word, const std::string& expression) {
  const auto [known, added] = variables_.try_emplace(name_of(word) + expression);
  if (added) {
    known->second = prefix_ + std::to_string(++variable_count_);
    line(fmt::format("const {} {} = {};", name_of(word), known->second, expression));
  }
  return known->second;
}

Term Block::define(Bounds bounds, const std::string& expression) {
  if (bounds.is_point()) return arguments_.integer(bounds.min, word_for(bounds), expression);
  return define(word_for(bounds), bounds, expression);
}

Term Block::define(Word word, Bounds bounds, const std::string& expression) {
  assert(bounds.min <= bounds.max);
  assert(word == Word::boolean || word >= word_for(bounds));
  return {variable(word, expression), word, bounds};
}

Flag Block::test(const std::string& expression) { return variable(Word::boolean, expression); }

Flag Block::both(const Flag& left, const Flag& right) {
  if (left == never || right == always || left == right) return left;
  if (right == never || left == always) return right;
  return test(left + " & " + right);
}

Flag Block::either(const Flag& left, const Flag& right) {
  if (left == always || right == never || left == right) return left;
  if (right == always || left == never) return right;
  return test(left + " | " + right);
}

void Block::fail_if(const Flag& condition, kernel::Fault fault) {
  const Flag failing = both(guard, condition);
  if (failing == never) return;
  line(fmt::format("worker.faults |= {} ? {} : 0;", failing, static_cast<unsigned>(fault)));
  may_have_failed_ = true;
  risks_width_ = risks_width_ || fault == kernel::too_wide;
}

void Block::return_on_faults() {
  if (std::exchange(may_have_failed_, false)) line("if (worker.faults != 0) return;");
}

std::string joined(const std::vector<std::string>& texts) {
  std::string all;
  for (const std::string& text : texts) all.append(all.empty() ? "" : ", ").append(text);
  return all;
}

}  // namespace pg_gpu::codegen
