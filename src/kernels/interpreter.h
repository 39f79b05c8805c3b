#pragma once

// What the interpreters of both devices share: the dispatch, and the instructions that are the same
// for each lane by itself. A `Machine` has the registers, and knows which lanes are active; see
// device/host_interpreter.cpp and cuda/interpreter.cu.

#include <type_traits>
#include <utility>

#include "kernels/bytecode.h"
#include "kernels/packed_codes.h"
#include "kernels/worker.h"

namespace pg_gpu::kernel {

template <typename T>
KERNEL_CODE T from_word(u64 word, u16 operand) {
  if constexpr (std::is_same_v<T, bool>) {
    return (word ^ operand / negated_operand) != 0;
  } else if constexpr (std::is_same_v<T, f32>) {
    return float_of_bits(static_cast<i32>(word));
  } else if constexpr (std::is_same_v<T, f64>) {
    return float_of_bits(static_cast<i64>(word));
  } else {
    return static_cast<T>(word);
  }
}

template <typename T>
KERNEL_CODE u64 to_word(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return float_bits(value);
  } else {
    return value;
  }
}

// A register or a constant is a `Lanes`, which gives a word for each lane.
template <typename T, typename Lanes>
class Typed {
 public:
  template <typename Machine>
  KERNEL_CODE Typed(Machine& machine, u16 operand)
      : operand_(operand),
        low_(machine.lanes(operand)),
        high_(is_wide ? machine.lanes(operand + 1) : low_) {}

  KERNEL_CODE T operator[](std::size_t lane) const {
    if constexpr (is_wide) {
      return wide(low_[lane], high_[lane]);
    } else {
      return from_word<T>(low_[lane], operand_);
    }
  }

  KERNEL_CODE void set(std::size_t lane, T value) const {
    low_[lane] = to_word(value);
    if constexpr (is_wide) high_[lane] = value >> 64;
  }

 private:
  static constexpr bool is_wide = sizeof(T) > sizeof(u64);

  u16 operand_;
  Lanes low_;
  Lanes high_;
};

template <typename T, typename Machine>
KERNEL_CODE auto typed(Machine& machine, u16 operand) {
  return Typed<T, decltype(machine.lanes(0))>(machine, operand);
}

template <Op op, typename T>
struct Meaning;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define KERNEL_MEANING(name, cost_, classes_, Result, parameters, ...) \
  template <typename T>                                                \
  struct Meaning<Op::name, T> {                                        \
    static constexpr Cost cost = Cost::cost_;                          \
    static constexpr Classes classes = classes_;                       \
    using Signature = Result parameters;                               \
    static KERNEL_CODE Result of parameters { return __VA_ARGS__; }    \
  };
// NOLINTEND(bugprone-macro-parentheses)
KERNEL_OPERATIONS(KERNEL_MEANING)
#undef KERNEL_MEANING

// One operation for one class of `T`.
template <typename Meaning, typename Signature = typename Meaning::Signature>
struct Operation;

template <typename Meaning, typename Result, typename... Parameters>
struct Operation<Meaning, Result(Parameters...)> {
  static constexpr Cost cost = Meaning::cost;
  static constexpr bool is_vector =
      cost <= Cost::loads && sizeof(Result) <= 8 && ((sizeof(Parameters) <= 8) && ...);

  // For a vector instruction, whose operands' words are at hand.
  static KERNEL_CODE u64 of_words(const Instruction& instruction, const u64 (&words)[3]) {
    return of_words(instruction, words, std::index_sequence_for<Parameters...>());
  }

  // `for_each` calls its argument with each lane that is to be computed.
  template <typename Machine, typename ForEach>
  static KERNEL_CODE void run(Machine& machine, const Instruction& instruction, ForEach for_each) {
    run(machine, instruction, for_each, std::index_sequence_for<Parameters...>());
  }

 private:
  template <std::size_t... i>
  static KERNEL_CODE u64 of_words(const Instruction& instruction, const u64 (&words)[3],
                                  std::index_sequence<i...> /*places*/) {
    return to_word(Meaning::of(from_word<Parameters>(words[i], instruction.operand[i])...));
  }

  template <typename Machine, typename ForEach, std::size_t... i>
  static KERNEL_CODE void run(Machine& machine, const Instruction& instruction, ForEach for_each,
                              std::index_sequence<i...> /*places*/) {
    run_on(for_each, typed<Result>(machine, instruction.result),
           typed<Parameters>(machine, instruction.operand[i])...);
  }

  template <typename ForEach, typename Lanes>
  static KERNEL_CODE void run_on(ForEach for_each, Typed<Result, Lanes> result,
                                 Typed<Parameters, Lanes>... operands) {
    for_each([=](auto lane) { result.set(lane, Meaning::of(operands[lane]...)); });
  }
};

// One lane's words of a key, whose operands the constants list.
template <typename Machine>
struct ListedKey {
  Machine& machine;
  const u64* operands;
  u32 lane;

  KERNEL_CODE u64 operator[](u32 index) const { return machine.lanes(operands[index])[lane]; }
};

template <typename Machine>
KERNEL_CODE void add_keys_to_set(Machine& machine, const Instruction& instruction) {
  const auto wanted = typed<bool>(machine, instruction.operand[0]);
  const auto set = machine.lanes(instruction.operand[1]);
  const auto capacity = machine.lanes(instruction.operand[2]);
  const auto result = machine.lanes(instruction.result);
  const u64* operands = machine.bytecode().constants + instruction.immediate(0);
  machine.for_each_active([&](u32 lane) {
    result[lane] = wanted[lane] &&
                   is_new_key(set[lane], capacity[lane], instruction.immediate(1),
                              ListedKey<Machine>{machine, operands, lane}, machine.worker().faults);
  });
}

template <typename Machine>
KERNEL_CODE GroupTable table_of(Machine& machine) {
  return {machine.launch(), machine.bytecode().key_words, machine.bytecode().total_words};
}

template <typename Machine>
KERNEL_CODE void find_groups(Machine& machine, const Instruction& instruction) {
  const GroupTable table = table_of(machine);
  const auto result = typed<i32>(machine, instruction.result);
  const u64* operands = machine.bytecode().constants + instruction.immediate(0);
  machine.for_each_active(
      [&](u32 lane) { result.set(lane, table.find(ListedKey<Machine>{machine, operands, lane})); });
}

template <bool tests_null, typename Machine>
KERNEL_CODE void read_wide_source(Machine& machine, const Instruction& instruction) {
  const Codes& codes = machine.part(instruction.immediate(0));
  const u32 width = instruction.immediate(1);
  const auto result =
      typed<std::conditional_t<tests_null, bool, u128>>(machine, instruction.result);
  machine.for_each_active([&](u32 lane) {
    const u32 row = machine.row(lane);
    u128 code = 1;
    if (instruction.immediate(2) != 0) {
      code = packed_code<u64>(codes, row);
    } else if (width == sizeof code) {
      code = element<u128>(codes.address, row);
    } else if (width != 0) {
      with_code_type(width, [&](auto zero) { code = element<decltype(zero)>(codes.address, row); });
    }
    result.set(lane, tests_null ? code == 0 : code + wide(codes.base_low, codes.base_high));
  });
}

template <typename Code, typename Machine>
KERNEL_CODE void store_codes(Machine& machine, const Instruction& instruction) {
  const auto code = typed<Code>(machine, instruction.operand[0]);
  const auto place = machine.lanes(instruction.operand[1]);
  Code* array = at_address<Code>(machine.lanes(instruction.operand[2])[0]);
  machine.for_each_active([=, room = machine.launch().capacity](u32 lane) {
    if (place[lane] < room) array[place[lane]] = code[lane];
  });
}

template <typename Machine>
KERNEL_CODE void assign_lanes(Machine& machine, const Instruction& instruction) {
  const auto value = machine.lanes(instruction.operand[0]);
  const auto result = machine.lanes(instruction.result);
  machine.for_each_active([=](u32 lane) { result[lane] = value[lane]; });
}

template <Op op, Class of, typename T, typename Machine>
KERNEL_CODE void compute(Machine& machine, const Instruction& instruction) {
  if constexpr ((Meaning<op, T>::classes >> u32(of) & 1) != 0) {
    machine.template compute<Operation<Meaning<op, T>>>(instruction);
  }
}

#define KERNEL_CASE(name, of, T) \
  case opcode_of(Op::name, of): compute<Op::name, of, T>(machine, instruction); break;
#define KERNEL_CASES(name, ...)          \
  KERNEL_CASE(name, Class::narrow, i64)  \
  KERNEL_CASE(name, Class::wide, i128)   \
  KERNEL_CASE(name, Class::float32, f32) \
  KERNEL_CASE(name, Class::float64, f64)

// Takes the machine's lanes from an instruction to the next `finish`, or to a fault.
template <typename Machine>
// NOLINTNEXTLINE(readability-function-size): the table of operations gives it a case for each.
KERNEL_CODE void interpret(Machine& machine, u32 next) {
  for (;;) {
    const Instruction instruction = machine.fetch(next++);
    const u32 skip = instruction.immediate(1);
    switch (instruction.opcode) {
      KERNEL_OPERATIONS(KERNEL_CASES)
      case source_value: machine.template read_source<false>(instruction); break;
      case source_null: machine.template read_source<true>(instruction); break;
      case wide_source_value: read_wide_source<false>(machine, instruction); break;
      case wide_source_null: read_wide_source<true>(machine, instruction); break;
      case chunk_row: machine.number_rows(instruction, 0); break;
      case source_row: machine.number_rows(instruction, machine.chunk().first_row); break;
      case assign: assign_lanes(machine, instruction); break;
      case leave_if:
        machine.park(instruction);
        if (machine.is_idle()) next = skip;
        break;
      case end_loop:
        if (!machine.is_idle()) {
          next = instruction.immediate(2);
          break;
        }
        [[fallthrough]];
      case end_block:
        machine.unpark(instruction.immediate(0));
        if (machine.is_idle()) next = skip;
        break;
      case fail_if: machine.fail_where(instruction); break;
      case poll: machine.worker().should_stop_matching(); [[fallthrough]];
      case return_on_faults:
        if (machine.has_faults()) return;
        break;
      case count_rows: machine.count(instruction); break;
      case add_to_set: add_keys_to_set(machine, instruction); break;
      case find_group: find_groups(machine, instruction); break;
      case locate_totals: machine.locate(instruction); break;
      case merge_total: machine.merge(instruction); break;
      case reserve_rows: machine.reserve(instruction); break;
      case store_code: machine.store(instruction); break;
      case store_wide_code: store_codes<u128>(machine, instruction); break;
      default: return;
    }
  }
}

#undef KERNEL_CASES
#undef KERNEL_CASE

}  // namespace pg_gpu::kernel
