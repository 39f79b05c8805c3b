#include "codegen/ir/signature.h"

#include <algorithm>
#include <array>

namespace pg_gpu::codegen {
namespace {

constexpr std::array<std::string_view, 6> word_names{"bool", "i32", "i64", "i128", "f32", "f64"};

// An unsigned type has the bits of the signed one.
std::optional<Word> word_named(std::string_view type) {
  if (type == "T") return std::nullopt;
  if (type == "u32") return Word::i32;
  if (type == "u64") return Word::i64;
  return static_cast<Word>(std::ranges::find(word_names, type) - word_names.begin());
}

// Of a list such as "(T x, i32 bits)".
std::vector<Signature::Parameter> parameters_in(std::string_view list) {
  std::vector<Signature::Parameter> parameters;
  for (std::size_t start = 1; start < list.size();) {
    const std::size_t blank = list.find(' ', start);
    const std::size_t end = list.find_first_of(",)", blank);
    const std::string_view type = list.substr(start, blank - start);
    parameters.push_back({type, list.substr(blank + 1, end - blank - 1), word_named(type)});
    start = end + 2;
  }
  return parameters;
}

}  // namespace

const Signature& signature_of(kernel::Op op) {
#define SIGNATURE(name, cost, classes, result, parameters, ...) \
  Signature{#name,                                              \
            kernel::Cost::cost,                                 \
            kernel::classes,                                    \
            word_named(#result),                                \
            parameters_in(#parameters),                         \
            #__VA_ARGS__},
  static const std::array signatures{KERNEL_OPERATIONS(SIGNATURE)};
#undef SIGNATURE
  return signatures[static_cast<std::size_t>(op)];
}

std::string_view name_of(Word word) { return word_names.at(static_cast<std::size_t>(word)); }

}  // namespace pg_gpu::codegen
