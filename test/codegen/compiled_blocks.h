#pragma once

// Runs generated code by itself, as functions from integers to integers.

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <random>

#include "codegen/ir/block.h"
#include "device/files.h"
#include "device/host_compiler.h"
#include "support/local_engine.h"

namespace pg_gpu::codegen {

// The first `run` compiles all of them at once, so none may be added after it.
class CompiledBlocks {
 public:
  using Terms = std::vector<Term>;
  struct Outcome {
    std::vector<Int128> values;
    kernel::u32 faults = 0;
  };

  // `write` gets a term for each of the `inputs`, and gives the outputs. Blocks count from 0.
  void add(const std::vector<Bounds>& inputs,
           const std::function<Terms(Block&, const Terms&)>& write) {
    Arguments arguments;
    Block block(arguments, 'v');
    Terms terms;
    for (const Bounds bounds : inputs) {
      terms.push_back(block.define(word_for(bounds), bounds, fmt::format("in[{}]", terms.size())));
    }
    const Terms outputs = write(block, terms);
    for (const Term& term : outputs) block.line("*out++ = " + term.text + ";");
    source_ += fmt::format(
        "extern \"C\" u32 block{}(const u64* a, const i128* in, i128* out) {{\n"
        "struct {{ u32 faults; }} worker{{}};\n{}return worker.faults;\n}}\n",
        blocks_.size(), block.text());
    blocks_.emplace_back(arguments.words(), outputs);
  }

  const Terms& outputs(std::size_t number) const { return blocks_.at(number).second; }

  Outcome run(std::size_t number, const std::vector<Int128>& inputs) {
    if (!library_) compile();
    using Entry = kernel::u32(const kernel::u64*, const Int128*, Int128*);
    void* entry = dlsym(library_.get(), fmt::format("block{}", number).c_str());
    Outcome outcome{std::vector<Int128>(outputs(number).size())};
    outcome.faults = reinterpret_cast<Entry*>(entry)(blocks_[number].first.data(), inputs.data(),
                                                     outcome.values.data());
    return outcome;
  }

 private:
  void compile() {
    const device::HostCompiler compiler(support::test_settings());
    const std::filesystem::path file = folder_.path() / "blocks.so";
    device::append_to_file(file, compiler.compile(source_, [](std::uint64_t /*bytes*/) {}));
    library_.reset(dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL));
    if (!library_) throw std::runtime_error(dlerror());
  }

  std::string source_ = "using namespace pg_gpu::kernel;\n";
  std::vector<std::pair<std::vector<kernel::u64>, Terms>> blocks_;
  support::ScratchFolder folder_;
  std::unique_ptr<void, int (*)(void*)> library_{nullptr, dlclose};
};

// Its ends lie next to 0, or next to a power of two at which a word or a product of two is full.
inline Bounds random_bounds(std::mt19937_64& random, Bounds limits) {
  const auto end = [&] {
    constexpr std::array exponents{0, 0, 3, 16, 31, 31, 32, 62, 63, 63, 64, 125};
    const Int128 power = Int128{1} << exponents[random() % exponents.size()];
    const Int128 near = power - 1 + static_cast<int>(random() % 3);
    return std::clamp(random() % 2 == 0 ? near : -near, limits.min, limits.max);
  };
  const auto [min, max] = std::minmax({end(), end()});
  return {min, max};
}

// Most often at or next to an end, or next to 0.
inline Int128 random_value(std::mt19937_64& random, Bounds bounds) {
  const UInt128 high = random();
  const Int128 any = bounds.min + static_cast<Int128>((high << 64 | random()) % bounds.size());
  const std::array<Int128, 4> places{bounds.min, bounds.max, 0, any};
  const Int128 place = places[random() % places.size()];
  return std::clamp(place - 1 + static_cast<int>(random() % 3), bounds.min, bounds.max);
}

}  // namespace pg_gpu::codegen
