// A vector has a tile's worth of rows, so that a pipeline's registers stay in a core's first cache.
// Each instruction is a loop over them.

#include "device/host_interpreter.h"

#include <array>
#include <vector>

#include "device/group_cache.h"
#include "device/selection.h"
#include "kernels/interpreter.h"

namespace pg_gpu::device {
namespace {

using kernel::Instruction;
using kernel::Merge;
using kernel::u16;
using kernel::u32;
using kernel::u64;
using kernel::with_code_type;

constexpr u32 vector_rows = Selection::lanes;

// As kernels/interpreter.h wants it.
class HostMachine {
 public:
  HostMachine(const kernel::Launch& launch, const kernel::Bytecode& bytecode)
      : launch_(launch),
        bytecode_(bytecode),
        worker_{launch.status},
        groups_(launch, bytecode),
        registers_(bytecode.registers),
        constants_(bytecode.constant_count) {
    for (u32 i = 0; i < constants_.size(); ++i) constants_[i].words.fill(bytecode.constants[i]);
  }

  const kernel::Launch& launch() const { return launch_; }
  const kernel::Bytecode& bytecode() const { return bytecode_; }
  kernel::Worker<0>& worker() { return worker_; }
  bool has_faults() const { return worker_.faults != 0; }

  void enter(const kernel::ChunkHeader& chunk) { chunk_ = &chunk; }
  const kernel::ChunkHeader& chunk() const { return *chunk_; }
  const kernel::Codes& part(u32 index) const { return kernel::part_of(*chunk_, index); }

  // Makes the visible rows of a tile the vector.
  void scan(u32 first) {
    listed_rows_ = nullptr;
    first_row_ = first;
    selection_.select_first(std::min(chunk_->rows - first, vector_rows));
    if (chunk_->visible == nullptr) return;
    selection_.park(0, [visible = chunk_->visible + first / 8](u32 lane) {
      return (visible[lane / 8] >> lane % 8 & 1) == 0;
    });
  }

  // Or these, which ascend or descend.
  void take(const u32* rows, u32 count) {
    listed_rows_ = rows[count - 1] - rows[0] == count - 1 ? nullptr : rows;
    first_row_ = rows[0];
    selection_.select_first(count);
  }

  u32 row(u32 lane) const {
    return listed_rows_ != nullptr ? listed_rows_[lane] : first_row_ + lane;
  }

  void finish() {
    groups_.flush_all();
    worker_.report_faults();
  }

  const Instruction& fetch(u32 place) const { return bytecode_.code[place]; }

  u64* lanes(u16 operand) {
    std::vector<Register>& file =
        (operand & kernel::constant_operand) != 0 ? constants_ : registers_;
    return file[operand & kernel::operand_number].words.data();
  }

  bool is_idle() const { return selection_.size() == 0; }

  template <typename Visit>
  void for_each_active(Visit visit) const {
    selection_.for_each(visit);
  }

  template <typename Operation>
  void compute(const Instruction& instruction) {
    if constexpr (Operation::is_vector && Operation::cost == kernel::Cost::cheap) {
      Operation::run(*this, instruction, [&](auto visit) { selection_.for_each_at_least(visit); });
    } else {
      compute_by_lane<Operation>(instruction);
    }
  }

  template <bool tests_null>
  void read_source(const Instruction& instruction) {
    const kernel::Codes& codes = part(instruction.immediate(0));
    u64* result = lanes(instruction.result);
    const auto decode_each = [&](auto code_of) {
      selection_.for_each_at_least([=, base = codes.base_low](std::size_t lane) {
        result[lane] = tests_null ? code_of(lane) == 0 : code_of(lane) + base;
      });
    };
    if (instruction.immediate(1) == 0) return decode_each([](std::size_t /*lane*/) { return 1; });
    if (instruction.immediate(2) != 0) {
      return decode_each(
          [&](std::size_t lane) { return kernel::packed_code<u64>(codes, row(lane)); });
    }
    with_code_type(instruction.immediate(1), [&]<typename Code>(Code /*zero*/) {
      const Code* array = kernel::at_address<const Code>(codes.address);
      if (listed_rows_ != nullptr) {
        return decode_each(
            [=, rows = listed_rows_](std::size_t lane) { return array[rows[lane]]; });
      }
      decode_each([first = array + first_row_](std::size_t lane) { return first[lane]; });
    });
  }

  void number_rows(const Instruction& instruction, u64 first) {
    u64* result = lanes(instruction.result);
    selection_.for_each_at_least([&](u32 lane) { result[lane] = first + row(lane); });
  }

  void park(const Instruction& instruction) {
    const auto leaves = kernel::typed<bool>(*this, instruction.operand[0]);
    selection_.park(instruction.immediate(0), [=](u32 lane) { return leaves[lane]; });
  }
  void unpark(u32 depth) { selection_.unpark(depth); }

  void fail_where(const Instruction& instruction) {
    if (count_where(instruction) != 0) worker_.faults |= instruction.immediate(0);
  }
  void count(const Instruction& instruction) {
    kernel::atomic_add(launch_.row_counts + instruction.immediate(0), count_where(instruction));
  }

  // Gives the address of each lane's totals.
  [[gnu::noinline]] void locate(const Instruction& instruction) {
    const u64* group = lanes(instruction.operand[0]);
    u64* result = lanes(instruction.result);
    const auto locate_by = [&](auto entry_for) {
      for_each_active([&](u32 lane) {
        result[lane] = reinterpret_cast<u64>(groups_.totals_of(entry_for(group[lane])));
      });
    };
    if (groups_.holds_all()) return locate_by([](u32 own) { return own; });
    groups_.begin_vector();
    locate_by([&](u32 any) { return groups_.entry_for(any); });
  }

  [[gnu::noinline]] void merge(const Instruction& instruction) {
    const auto merge = static_cast<Merge>(instruction.immediate(1));
    if (merge == Merge::add) return merge_by(instruction, std::plus());
    merge_by(instruction, [merge](u64 total, u64 value) { return merged(merge, total, value); });
  }

  void reserve(const Instruction& instruction) {
    u64 place = kernel::atomic_add(&launch_.status->produced, selection_.size());
    for_each_active([&, result = lanes(instruction.result)](u32 lane) { result[lane] = place++; });
    if (place > launch_.row_limit) worker_.faults |= kernel::enough_rows;
  }

  [[gnu::noinline]] void store(const Instruction& instruction) {
    with_code_type(instruction.immediate(0), [&]<typename Code>(Code /*zero*/) {
      kernel::store_codes<Code>(*this, instruction);
    });
  }

 private:
  struct alignas(64) Register {
    std::array<u64, vector_rows> words;
  };

  // Apart, so that only the loops that gain from vectors are built for each instruction set.
  template <typename Operation>
  [[gnu::noinline, gnu::flatten]] void compute_by_lane(const Instruction& instruction) {
    Operation::run(*this, instruction, [&](auto visit) { selection_.for_each(visit); });
  }

  u32 count_where(const Instruction& instruction) {
    const auto flag = kernel::typed<bool>(*this, instruction.operand[0]);
    u32 count = 0;
    for_each_active([&](u32 lane) { count += flag[lane] ? 1 : 0; });
    return count;
  }

  template <typename Merged>
  void merge_by(const Instruction& instruction, Merged merged) {
    const u64* value = lanes(instruction.operand[0]);
    const u32 word = instruction.immediate(0);
    if (launch_.capacity == 1) {
      u64 total = groups_.totals_of(0)[word];
      for_each_active([&](u32 lane) { total = merged(total, value[lane]); });
      groups_.totals_of(0)[word] = total;
      return;
    }
    for_each_active([=, totals = lanes(instruction.operand[1])](u32 lane) {
      u64& total = kernel::at_address<u64>(totals[lane])[word];
      total = merged(total, value[lane]);
    });
  }

  const kernel::Launch& launch_;
  const kernel::Bytecode& bytecode_;
  kernel::Worker<0> worker_;
  GroupCache groups_;
  std::vector<Register> registers_;
  std::vector<Register> constants_;  // The same in every lane.
  Selection selection_;
  const kernel::ChunkHeader* chunk_ = nullptr;
  u32 first_row_ = 0;
  const u32* listed_rows_ = nullptr;  // Unless they follow each other.
};

#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__) && \
    !defined(__SANITIZE_ADDRESS__)
[[gnu::target_clones("avx512f", "avx2", "default"), gnu::flatten]]
#endif
void interpret_vector(HostMachine& machine, u32 start) {
  kernel::interpret(machine, start);
}

// The rows that pass the prefilter wait until they fill a vector.
void interpret_tiles(HostMachine& machine, u32 first, u32 end, bool reverses) {
  std::array<u32, 2 * vector_rows> queue;
  u32 queued = 0;
  for (; first < end && !machine.has_faults(); first += vector_rows) {
    machine.scan(first);
    interpret_vector(machine, 0);
    machine.for_each_active([&](u32 lane) { queue[queued++] = first + lane; });
    while (queued >= (first + vector_rows < end ? vector_rows : 1) && !machine.has_faults()) {
      const u32 count = std::min(queued, vector_rows);
      if (reverses) std::reverse(queue.begin(), queue.begin() + count);
      machine.take(queue.data(), count);
      interpret_vector(machine, machine.bytecode().consume);
      std::copy(queue.begin() + count, queue.begin() + queued, queue.begin());
      queued -= count;
    }
  }
}

}  // namespace

void interpret_on_host(const kernel::Launch& launch, const kernel::Bytecode& bytecode,
                       TileShares shares, bool reverses, const std::function<bool()>& goes_on) {
  HostMachine machine(launch, bytecode);
  while (!machine.worker().should_stop() && goes_on()) {
    u64 tile = kernel::atomic_add(shares.next_tile, shares.size);
    if (tile >= launch.tiles) break;
    const u64 end = std::min<u64>(tile + shares.size, launch.tiles);
    for (u32 index = chunk_of(launch, bytecode.chunk_bytes, tile); tile < end; ++index) {
      const kernel::ChunkHeader& chunk = chunk_at(launch, bytecode.chunk_bytes, index);
      const u32 first = (tile - chunk.first_tile) * kernel::tile_rows;
      const u32 rows = std::min<u64>(chunk.rows - first, (end - tile) * kernel::tile_rows);
      machine.enter(chunk);
      interpret_tiles(machine, first, first + rows, reverses);
      tile += (rows - 1) / kernel::tile_rows + 1;
    }
  }
  machine.finish();
}

}  // namespace pg_gpu::device
