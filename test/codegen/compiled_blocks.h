#pragma once

// Runs generated code by itself, as functions from integers to integers: compiled, and in the
// host's interpreter.

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <random>

#include "codegen/backends/assembler.h"
#include "codegen/backends/printer.h"
#include "codegen/ir/block.h"
#include "device/files.h"
#include "device/host_compiler.h"
#include "device/host_interpreter.h"
#include "support/local_engine.h"

namespace pg_gpu::codegen {

// The first `run` compiles all of them at once, so none may be added after it.
class CompiledBlocks {
 public:
  using Terms = std::vector<Term>;
  struct Outcome {
    std::vector<Int128> values;
    kernel::u32 faults = 0;

    bool operator==(const Outcome&) const = default;
  };

  // `write` gets a term for each of the `inputs`, and gives the outputs. Blocks count from 0.
  void add(const std::vector<Bounds>& inputs,
           const std::function<Terms(Block&, const Terms&)>& write) {
    Arguments arguments;
    Block block(arguments, "consume");
    Terms terms;
    for (const Bounds bounds : inputs) {
      terms.push_back(block.define(word_for(bounds), bounds, arguments.integer(0, Word::i128)));
    }
    const Terms outputs = write(block, terms);
    RowSink sink;
    Block::Operands codes;
    for (const Term& term : outputs) {
      sink.arrays.push_back({arguments.word(0), sizeof(Int128)});
      codes.push_back(block.convert(term, Word::i128));
    }
    block.append({Block::Kind::store_row, {}, codes});
    const Program program{{}, block.take_code(), sink, {}, 0, arguments.words()};
    source_ += fmt::format(
        "extern \"C\" u32 block{}(const u64* a, u128* out) {{\n"
        "struct {{ u32 faults; }} worker{{}};\n"
        "struct Output {{ u128 o[{}]; void store(const u64*, u64 at) {{"
        " __builtin_memcpy((u128*)at, o, sizeof o); }} }};\n"
        "const Chunk<1> chunk{{{{u64(out)}}}}; const u32 row = 0;\n{}return worker.faults;\n}}\n",
        blocks_.size(), outputs.size(), print_statements(program, program.consume));
    blocks_.push_back({program, assemble(program), outputs});
  }

  const Terms& outputs(std::size_t number) const { return blocks_.at(number).outputs; }

  // Throws if the two ways differ, in a row that has not failed.
  Outcome run(std::size_t number, const std::vector<Int128>& inputs) {
    if (!library_) compile();
    Written& block = blocks_.at(number);
    std::memcpy(block.program.arguments.data(), inputs.data(), inputs.size() * sizeof(Int128));
    using Entry = kernel::u32(const kernel::u64*, Int128*);
    void* entry = dlsym(library_.get(), fmt::format("block{}", number).c_str());
    Outcome compiled{std::vector<Int128>(block.outputs.size())};
    compiled.faults =
        reinterpret_cast<Entry*>(entry)(block.program.arguments.data(), compiled.values.data());
    const Outcome interpreted = interpret(block);
    if (compiled.faults != interpreted.faults ||
        (compiled.faults == 0 && counts && compiled != interpreted)) {
      throw std::logic_error("the interpreter differs");
    }
    return compiled;
  }

  bool counts = true;  // The values of a row that does not may be any.

 private:
  struct Written {
    Program program;
    Assembly assembly;
    Terms outputs;
  };

  static Outcome interpret(const Written& block) {
    const auto& [program, assembly, outputs] = block;
    Outcome outcome{std::vector<Int128>(outputs.size())};
    std::vector<kernel::u64> constants = program.arguments;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      constants[std::get<RowSink>(program.sink).arrays[i].address.value] =
          reinterpret_cast<kernel::u64>(&outcome.values[i]);
    }
    constants.insert(constants.end(), assembly.constants.begin(), assembly.constants.end());
    const kernel::ChunkHeader one_row{0, nullptr, 1, 0};
    kernel::Status status{};
    kernel::u64 next_tile = 0;
    device::interpret_on_host({&one_row, 1, 1, &status, nullptr, nullptr, 1, 1},
                              {assembly.code.data(), constants.data(), nullptr, assembly.consume,
                               static_cast<kernel::u32>(constants.size()), assembly.registers,
                               sizeof one_row, 0, 0, false},
                              {&next_tile, 1}, false, [] { return true; });
    outcome.faults = status.faults;
    return outcome;
  }

  void compile() {
    const device::HostCompiler compiler(support::test_settings());
    const std::filesystem::path file = folder_.path() / "blocks.so";
    device::append_to_file(file, compiler.compile(source_, [](std::uint64_t /*bytes*/) {}));
    library_.reset(dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL));
    if (!library_) throw std::runtime_error(dlerror());
  }

  std::string source_ = "using namespace pg_gpu::kernel;\n";
  std::vector<Written> blocks_;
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
