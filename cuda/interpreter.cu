// A warp is a machine of kernels/interpreter.h, and each of its threads has four lanes of the
// vector. All threads take the same branches, but for those within a costly operation.

#include "interpreter.h"

#include "check.h"
#include "kernels/interpreter.h"
#include "kernels/stretch.h"

namespace pg_gpu::cuda {
namespace {

using namespace kernel;

constexpr u32 lane_rows = InterpreterLayout::lane_rows;
constexpr u32 vector_rows = InterpreterLayout::vector_rows;

// A thread's words of one register.
using Words = u64[lane_rows];

// In memory they are two pairs, so that a warp reads each pair without conflicts between banks.
constexpr u32 pair_distance = 2 * warp_lanes;

extern __shared__ __align__(16) u64 shared_words[];

// Unrolled, since only constant indices leave an array in registers.
template <typename Visit>
KERNEL_CODE void for_each_lane(Visit visit) {
#pragma unroll
  for (u32 i = 0; i < lane_rows; ++i) visit(i);
}

template <typename T>
KERNEL_CODE T pick(const T (&all)[lane_rows], u32 i) {
  return i < 2 ? (i == 0 ? all[0] : all[1]) : (i == 2 ? all[2] : all[3]);
}

KERNEL_CODE void load_words(const u64* source, Words& words) {
  const ulonglong2 first = *reinterpret_cast<const ulonglong2*>(source);
  const ulonglong2 second = *reinterpret_cast<const ulonglong2*>(source + pair_distance);
  words[0] = first.x;
  words[1] = first.y;
  words[2] = second.x;
  words[3] = second.y;
}

KERNEL_CODE void store_words(u64* target, const Words& words) {
  *reinterpret_cast<ulonglong2*>(target) = {words[0], words[1]};
  *reinterpret_cast<ulonglong2*>(target + pair_distance) = {words[2], words[3]};
}

// A register or a constant, wherever it lies.
struct Lanes {
  u64* first;
  u32 mask;  // 0 for a constant.

  KERNEL_CODE u64& operator[](u32 i) const { return first[(i / 2 * pair_distance + i % 2) & mask]; }
};

// What `locate_totals` gives where the groups are not few.
struct TotalsPlace {
  enum Kind : u16 { nowhere, in_block, in_table };

  u32 index;  // An entry of the block's totals, or a group.
  u16 rest;   // Of its LaneRun.
  Kind kind;
};

class WarpMachine {
 public:
  KERNEL_CODE WarpMachine(const Launch& launch, const Bytecode& bytecode,
                          const InterpreterLayout& layout)
      : launch_(launch),
        bytecode_(bytecode),
        layout_(layout),
        worker_{launch.status},
        first_word_(layout.local_groups * bytecode.total_words + layout.local_groups / 2 +
                    threadIdx.x / warp_lanes * layout.shared_registers * vector_rows + 2 * lane()),
        copies_(bytecode.few_groups ? totals().copies_for(launch.capacity) : 1) {
    totals().clear(bytecode.total_words);
  }

  KERNEL_CODE const Launch& launch() const { return launch_; }
  KERNEL_CODE const Bytecode& bytecode() const { return bytecode_; }
  KERNEL_CODE Worker<0>& worker() { return worker_; }
  KERNEL_CODE bool has_faults() const { return __any_sync(all_lanes, worker_.faults != 0); }

  KERNEL_CODE void enter(const ChunkHeader& chunk) { chunk_ = &chunk; }
  KERNEL_CODE const ChunkHeader& chunk() const { return *chunk_; }
  KERNEL_CODE const Codes& part(u32 index) const { return part_of(*chunk_, index); }
  KERNEL_CODE u32 row(u32 i) const { return pick(rows_, i); }

  // Makes the visible rows from `first` on the vector.
  KERNEL_CODE void scan(u32 first) {
    const u8* visible = chunk_->visible;
    const u32 rows = chunk_->rows;
    active_ = parked_ = 0;
    for_each_lane([&](u32 i) {
      const u32 row = rows_[i] = first + i * warp_lanes + lane();
      if (row < rows && (visible == nullptr || (load(visible + row / 8) >> row % 8 & 1) != 0)) {
        active_ |= 1U << i;
      }
    });
  }

  // Or these.
  KERNEL_CODE void take(const u32* rows, u32 count) {
    active_ = parked_ = 0;
    for_each_lane([&](u32 i) {
      const u32 place = i * warp_lanes + lane();
      rows_[i] = rows[min(place, count - 1)];
      if (place < count) active_ |= 1U << i;
    });
  }

  // Returns how many rows it has written.
  KERNEL_CODE u32 list_rows(u32* rows) const {
    __syncwarp();
    const u32 count = number_active([&](u32 i, u32 rank) { rows[rank] = rows_[i]; });
    __syncwarp();
    return count;
  }

  KERNEL_CODE void finish() const {
    __syncthreads();
    const u32 words = bytecode_.total_words;
#pragma unroll 1
    for (u32 i = threadIdx.x; i < layout_.local_groups / copies_ * words; i += block_threads) {
      const u32 word = i % words;
      const u32 group = bytecode_.few_groups ? i / words : totals().groups[i / words];
      const Merge merge = bytecode_.merges[word];
      u64 total = 0;
#pragma unroll 1
      for (u32 copy = 0; copy < copies_; ++copy) {
        total = merged(merge, total, totals().total(word, merge, i / words * copies_ + copy));
      }
      // Entries of no group hold zeros, which touch nothing.
      merge_atomically(merge, table_of(*this).totals_of(group) + word, total);
    }
  }

  // A vector instruction finds its operands in `x_`, `y_` and `z_`, and leaves its result in `x_`,
  // which so is the accumulator.
  KERNEL_CODE Instruction fetch(u32 place) {
    const uint4 bits = __ldg(reinterpret_cast<const uint4*>(bytecode_.code + place));
    const auto instruction = __builtin_bit_cast(Instruction, bits);
    if (instruction.vector_operands > 1) {
      if (instruction.vector_operands > 2) read(instruction.operand[2], z_);
      read(instruction.operand[1], y_);
    }
    if (instruction.vector_operands > 0) read(instruction.operand[0], x_);
    return instruction;
  }

  KERNEL_CODE Lanes lanes(u16 operand) const {
    const u32 number = operand & operand_number;
    if ((operand & constant_operand) != 0)
      return {const_cast<u64*>(bytecode_.constants) + number, 0};
    return {number <= layout_.shared_registers ? in_shared(number) : spilled(number), ~0U};
  }

  KERNEL_CODE bool is_idle() const { return !__any_sync(all_lanes, active_ != 0); }

  template <typename Visit>
  KERNEL_CODE void for_each_active(Visit visit) const {
#pragma unroll 1
    for (u32 rest = active_; rest != 0; rest &= rest - 1) visit(__ffs(static_cast<int>(rest)) - 1);
    __syncwarp();
  }

  template <typename Operation>
  KERNEL_CODE void compute(const Instruction& instruction) {
    if constexpr (Operation::is_vector) {
      give(instruction, [&](u32 i) {
        const bool runs = Operation::cost == Cost::cheap || is_active(i);
        return runs ? Operation::of_words(instruction, {x_[i], y_[i], z_[i]}) : 0;
      });
    } else {
      Operation::run(*this, instruction, [&](auto visit) { for_each_active(visit); });
    }
  }

  template <bool tests_null>
  KERNEL_CODE void read_source(const Instruction& instruction) {
    const u64 address = load(&part(instruction.immediate(0)).address);
    const u64 base = load(&part(instruction.immediate(0)).base_low);
    const auto read_codes = [&](auto zero) {
      for_each_lane([&](u32 i) {
        x_[i] = is_active(i) ? __ldcs(at_address<const decltype(zero)>(address) + rows_[i]) : 0;
      });
    };
    if (instruction.immediate(1) == 0) {
      for_each_lane([&](u32 i) { x_[i] = 1; });
    } else if (instruction.immediate(2) != 0) {
      const u32 bits = load(&part(instruction.immediate(0)).bits);
      for_each_lane(
          [&](u32 i) { x_[i] = is_active(i) ? packed_code<u64>(address, bits, rows_[i]) : 0; });
    } else {
      with_code_type(instruction.immediate(1), read_codes);
    }
    give(instruction, [&](u32 i) { return tests_null ? x_[i] == 0 : x_[i] + base; });
  }

  KERNEL_CODE void number_rows(const Instruction& instruction, u64 first) {
    give(instruction, [&](u32 i) { return first + rows_[i]; });
  }

  KERNEL_CODE void park(const Instruction& instruction) {
    const u32 leaving = active_where(instruction);
    active_ &= ~leaving;
    for_each_lane(
        [&](u32 i) { parked_ |= (leaving >> i & 1) * instruction.immediate(0) << 8 * i; });
  }

  KERNEL_CODE void unpark(u32 depth) {
    for_each_lane([&](u32 i) {
      if ((parked_ >> 8 * i & most_depth) != depth) return;
      parked_ ^= depth << 8 * i;
      active_ |= 1U << i;
    });
  }

  KERNEL_CODE void fail_where(const Instruction& instruction) {
    if (active_where(instruction) != 0) worker_.faults |= instruction.immediate(0);
  }

  KERNEL_CODE void count(const Instruction& instruction) const {
    const u64 rows = merged_over_warp(Merge::add, __popc(active_where(instruction)));
    if (lane() == 0)
      merge_atomically(Merge::add, launch_.row_counts + instruction.immediate(0), rows);
  }

  KERNEL_CODE void locate(const Instruction& instruction) const {
    const Lanes groups = lanes(instruction.operand[0]);
    const Lanes result = lanes(instruction.result);
    if (bytecode_.few_groups) {
      for_each_lane([&](u32 i) { result[i] = groups[i] * copies_ + (lane() & (copies_ - 1)); });
      return;
    }
#pragma unroll 1
    for (u32 i = 0; i < lane_rows; ++i) {
      const u32 group = is_active(i) ? static_cast<u32>(groups[i]) : no_group;
      const LaneRun run = LaneRun::of(group);
      TotalsPlace place{group, static_cast<u16>(run.rest), TotalsPlace::nowhere};
      if (run.is_first && group != no_group) {
        const u32 entry = totals().entry_for(group);
        place.kind = entry == BlockTotals::no_entry ? TotalsPlace::in_table : TotalsPlace::in_block;
        if (place.kind == TotalsPlace::in_block) place.index = entry;
      }
      result[i] = __builtin_bit_cast(u64, place);
    }
  }

  KERNEL_CODE void merge(const Instruction& instruction) const {
    const u32 word = instruction.immediate(0);
    const auto merge = static_cast<Merge>(instruction.immediate(1));
    if (bytecode_.few_groups && merge == Merge::add) {
      for_each_lane([&](u32 i) {
        if (is_active(i)) totals().merge_in(word, Merge::add, y_[i], x_[i]);
      });
      return;
    }
#pragma unroll 1
    for (u32 i = 0; i < lane_rows; ++i) {
      auto place = __builtin_bit_cast(TotalsPlace, pick(y_, i));
      if (bytecode_.few_groups) {
        place = {place.index, 1, is_active(i) ? TotalsPlace::in_block : TotalsPlace::nowhere};
      }
      const LaneRun run{true, place.rest};
      u64 value = pick(x_, i);
#pragma unroll 1
      for (u32 distance = 1; run.is_any_longer_than(distance); distance *= 2) {
        value = run.merged_at(distance, merge, value);
      }
      if (place.kind == TotalsPlace::in_block) {
        totals().merge_in(word, merge, place.index, value);
      } else if (place.kind == TotalsPlace::in_table) {
        merge_atomically(merge, table_of(*this).totals_of(place.index) + word, value);
      }
    }
  }

  KERNEL_CODE void reserve(const Instruction& instruction) {
    const u32 count = number_active([&](u32 i, u32 rank) { x_[i] = rank; });
    u64 first = 0;
    if (lane() == 0) first = atomic_add(&launch_.status->produced, count);
    first = __shfl_sync(all_lanes, first, 0);
    if (first + count > launch_.row_limit) worker_.faults |= enough_rows;
    give(instruction, [&](u32 i) { return first + x_[i]; });
  }

  KERNEL_CODE void store(const Instruction& instruction) const {
    with_code_type(instruction.immediate(0), [&](auto zero) {
      for_each_lane([&](u32 i) {
        if (is_active(i) && y_[i] < launch_.capacity)
          at_address<decltype(zero)>(z_[0])[y_[i]] = x_[i];
      });
    });
  }

 private:
  KERNEL_CODE bool is_active(u32 i) const { return (active_ >> i & 1) != 0; }

  KERNEL_CODE u32 active_where(const Instruction& instruction) const {
    u32 bits = 0;
    for_each_lane([&](u32 i) { bits |= from_word<bool>(x_[i], instruction.operand[0]) << i; });
    return bits & active_;
  }

  // Numbers the warp's active lanes in the order of their rows, and returns how many there are.
  template <typename Visit>
  KERNEL_CODE u32 number_active(Visit visit) const {
    u32 count = 0;
    for_each_lane([&](u32 i) {
      const u32 others = __ballot_sync(all_lanes, is_active(i));
      if (is_active(i)) visit(i, count + __popc(others & ((1U << lane()) - 1)));
      count += __popc(others);
    });
    return count;
  }

  KERNEL_CODE BlockTotals totals() const {
    const u32 room = layout_.local_groups;
    return {shared_words, reinterpret_cast<u32*>(shared_words + room * bytecode_.total_words),
            room};
  }

  KERNEL_CODE u64* in_shared(u32 number) const {
    return shared_words + first_word_ + (number - 1) * vector_rows;
  }
  KERNEL_CODE u64* spilled(u32 number) const {
    const u64 place =
        Stretch::warp() * layout_.spilled_registers + (number - 1 - layout_.shared_registers);
    return layout_.spilled + place * vector_rows + 2 * lane();
  }

  KERNEL_CODE void read(u16 operand, Words& words) const {
    const u32 number = operand & operand_number;
    if ((operand & constant_operand) != 0) {
      const u64 constant = load(bytecode_.constants + number);
      for_each_lane([&](u32 i) { words[i] = constant; });
    } else if (number == accumulator) {
      for_each_lane([&](u32 i) { words[i] = x_[i]; });
    } else if (number <= layout_.shared_registers) {
      load_words(in_shared(number), words);
    } else {
      load_words(spilled(number), words);
    }
  }

  template <typename Value>
  KERNEL_CODE void give(const Instruction& instruction, Value value) {
    for_each_lane([&](u32 i) { x_[i] = value(i); });
    if (instruction.result == accumulator) return;
    if (instruction.result <= layout_.shared_registers) {
      store_words(in_shared(instruction.result), x_);
    } else {
      store_words(spilled(instruction.result), x_);
    }
  }

  const Launch& launch_;
  const Bytecode& bytecode_;
  const InterpreterLayout& layout_;
  Worker<0> worker_;
  u32 first_word_;  // Of this thread's first register in shared memory.
  u32 copies_;      // Of each group's totals.
  const ChunkHeader* chunk_ = nullptr;
  u32 rows_[lane_rows];
  u32 active_ = 0;  // A bit for each lane.
  u32 parked_ = 0;  // A byte for each, with the depth that it waits for.
  Words x_;
  Words y_;
  Words z_;
};

// As in a compiled kernel, rows that pass the prefilter wait until they fill a vector. One loop
// runs both functions, so that the interpreter's code stands here once.
__global__ void __launch_bounds__(block_threads, InterpreterLayout::blocks_on_a_processor)
    interpret_pipeline(const __grid_constant__ Launch launch,
                       const __grid_constant__ Bytecode bytecode,
                       const __grid_constant__ InterpreterLayout layout) {
  WarpMachine machine(launch, bytecode, layout);
  u32* queue = reinterpret_cast<u32*>(shared_words) + layout.shared_bytes / sizeof(u32) -
               (threadIdx.x / warp_lanes + 1) * InterpreterLayout::queue_rows;
  Stretch stretch(launch);
  for (u32 index = chunk_of(launch, bytecode.chunk_bytes, stretch.tile); stretch.goes_on();
       ++index) {
    machine.enter(chunk_at(launch, bytecode.chunk_bytes, index));
    u32 first = (stretch.tile - machine.chunk().first_tile) * tile_rows;
    u32 queued = 0;
    for (bool last = false; !last || queued != 0;) {
      const bool consumes = last || queued >= vector_rows;
      if (consumes) {
        const u32 count = min(queued, vector_rows);
        queued -= count;
        machine.take(queue + queued, count);
      } else {
        machine.scan(first);
      }
      interpret(machine, consumes ? bytecode.consume : 0);
      if (!consumes) {
        queued += machine.list_rows(queue + queued);
        first += vector_rows;
        if (first % tile_rows != 0) continue;
        stretch.advance(launch);
        last = !stretch.goes_on() || first >= machine.chunk().rows;
      }
      if (stretch.ends_on_faults(machine.worker())) break;
    }
  }
  stretch.note_end(launch);
  machine.finish();
}

}  // namespace

void prepare_interpreter(const cudaDeviceProp& gpu) {
  check(cudaFuncSetAttribute(interpret_pipeline, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             static_cast<int>(gpu.sharedMemPerBlockOptin)));
}

void launch_interpreter(const Launch& launch, const Bytecode& bytecode,
                        const InterpreterLayout& layout, cudaStream_t stream) {
  interpret_pipeline<<<layout.blocks, block_threads, layout.shared_bytes, stream>>>(
      launch, bytecode, layout);
  check(cudaGetLastError());
}

}  // namespace pg_gpu::cuda
