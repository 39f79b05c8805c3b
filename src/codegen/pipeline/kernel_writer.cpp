#include "codegen/pipeline/kernel_writer.h"

#include <algorithm>
#include <utility>

#include "codegen/expressions/lower.h"
#include "codegen/ir/integers.h"
#include "plan/traversal.h"

namespace pg_gpu::codegen {
namespace {

using plan::Expression;
using plan::Function;

using Kind = Block::Kind;

// Whether it only compares columns and constants, and so is safe on rows that a step would drop.
bool cannot_fail(const Expression& expression) {
  const bool is_leaf =
      expression.function == Function::column || expression.function == Function::parameter;
  return (is_leaf || expression.type.kind == plan::Kind::boolean) &&
         expression.function != Function::checked &&
         std::all_of(expression.arguments.begin(), expression.arguments.end(), cannot_fail);
}

// A bitmap that nearly every row passes is not worth reading twice.
bool is_selective(const JoinTable& table) {
  return table.key && table.has_bitmap && table.rows < table.key->size() / 2;
}

Flag in_bitmap(Block& block, const JoinTable& table, const Term& key) {
  Arguments& arguments = block.arguments();
  const Term bitmap = arguments.word(table.bitmap);
  if (table.dense) return block.test(Op::bit_at, {bitmap, key});
  return block.test(Op::in_filter, {bitmap, arguments.word(table.bitmap_shift), key});
}

Flag may_match(Scope& prefilter, const Probe& probe) {
  Block& block = prefilter.block;
  auto [key, can_match] = probe.table.key->write(prefilter, probe.keys);
  if (block.may_have_failed()) {
    // The prefilter cannot return on a fault, and the key may then be anything.
    const Flag is_small =
        compare(block, key, Function::less, block.arguments().word(probe.table.key->size()));
    const Flag is_valid =
        block.both(is_small, compare(block, key, Function::greater_equal, literal(0)));
    key = block.define(key.word, key.bounds, Op::select, {is_valid, key, literal(0)});
  }
  return block.both(can_match, in_bitmap(block, probe.table, key));
}

void count_rows(Block& block, const Count& count) {
  block.append({Kind::count_rows, {}, {block.guard}, count.counter});
}

void leave_unless(Block& block, const Flag& flag, Label label) {
  block.return_on_faults();
  block.leave_if(negation(flag), label);
}

}  // namespace

KernelWriter::KernelWriter(const Pipeline& pipeline, Environment& environment)
    : pipeline_(pipeline),
      prefilter_(environment, pipeline.slots(), parts_, Block(arguments_, "prefilter")),
      consume_(environment, pipeline.slots(), parts_, Block(arguments_, "consume")) {
  const std::vector<Step>& steps = pipeline.steps();
  counters_ = std::count_if(steps.begin(), steps.end(),
                            [](const Step& step) { return std::holds_alternative<Count>(step); });
  const std::vector<bool> prefiltered = write_prefilter();
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (const auto* probe = std::get_if<Probe>(&steps[i])) {
      write_probe(*probe, i, prefiltered[i]);
    } else if (prefiltered[i]) {
      continue;
    } else if (const auto* condition = std::get_if<Condition>(&steps[i])) {
      drop_unless(is_true(consume_.block, lower(consume_, condition->expression)));
    } else {
      count_rows(consume_.block, std::get<Count>(steps[i]));
    }
  }
}

std::vector<bool> KernelWriter::write_prefilter() {
  const std::vector<Step>& steps = pipeline_.steps();
  Block& block = prefilter_.block;
  prefilter_.keep_only(Flag(block.append({Kind::alive})));
  std::vector<bool> prefiltered(steps.size());
  bool in_order = true;  // No earlier step is left for `consume`.
  const auto may_take = [&](const Expression& expression) {
    return pipeline_.is_prefilterable(expression) && (in_order || cannot_fail(expression));
  };
  // Counts are true only if no step overtakes another.
  for (std::size_t i = 0; i < steps.size() && (in_order || counters_ == 0); ++i) {
    if (const auto* condition = std::get_if<Condition>(&steps[i])) {
      prefiltered[i] = may_take(condition->expression);
      if (prefiltered[i])
        prefilter_.keep_only(is_true(block, lower(prefilter_, condition->expression)));
      in_order = in_order && prefiltered[i];
    } else if (const auto* probe = std::get_if<Probe>(&steps[i])) {
      prefiltered[i] = !plan::keeps_unmatched(probe->kind) && is_selective(probe->table) &&
                       !probe->table.key->reads_texts() &&
                       std::all_of(probe->keys.begin(), probe->keys.end(), may_take);
      if (prefiltered[i]) {
        prefilter_.keep_only(may_match(prefilter_, *probe));
      }
      in_order = false;
    } else {
      count_rows(block, std::get<Count>(steps[i]));
      prefiltered[i] = true;
    }
  }
  return prefiltered;
}

void KernelWriter::drop_unless(const Flag& flag) { leave_unless(consume_.block, flag, row_end()); }

KernelWriter::Candidates KernelWriter::by_key(const Probe& probe, bool bitmap_tested) {
  Block& block = consume_.block;
  const JoinTable& table = probe.table;
  const auto [key, can_match] = table.key->write(consume_, probe.keys);
  block.return_on_faults();
  Flag may_match = bitmap_tested ? always : can_match;
  if (!bitmap_tested && table.has_bitmap && !table.has_every_key)
    may_match = block.both(may_match, in_bitmap(block, table, key));
  if (!plan::keeps_unmatched(probe.kind)) drop_unless(std::exchange(may_match, always));

  const auto row_at = [&block](const Flag& wanted, const Term& rows, const Operand& index) {
    return block.convert(block.load(wanted, sizeof(kernel::u32), rows, index), Word::i32);
  };
  Operand first;
  if (!table.dense) {
    first = block.compute(
        Op::find_hashed, {may_match, arguments_.word(table.slots),
                          arguments_.word(table.pair_shift), arguments_.word(table.key_mask), key});
    if (!table.lies_by_place) {
      const Operand place = block.compute(Op::subtract, {first, literal(1)});
      first = row_at(block.is_nonzero(first), arguments_.word(table.first_rows), place);
    }
  } else if (table.lies_by_place) {
    const Term row = block.define(row_numbers, Op::add, {key, literal(1)});
    first = select(block, may_match, row, literal(0));
  } else {
    first = row_at(may_match, arguments_.word(table.first_rows), key);
  }
  if (table.unique) return {first, [](const Operand& /*match*/) { return literal(0); }};
  return {first, [&block, row_at, next = arguments_.word(table.next_rows)](const Operand& match) {
            return row_at(always, next, block.compute(Op::subtract, {match, literal(1)}));
          }};
}

KernelWriter::Candidates KernelWriter::in_stretch(const Probe& probe) {
  Block& block = consume_.block;
  const Term start = lower(consume_, probe.keys.at(0)).term;
  const Term end = lower(consume_, probe.keys.at(1)).term;
  block.return_on_faults();
  const auto after = [&block, end](const Operand& row) -> Operand {
    const Flag is_inside = compare(block, row, Function::less, end);
    return block.define(row_numbers, Op::select,
                        {is_inside, block.compute(Op::add, {row, literal(1)}), literal(0)});
  };
  return {after(start), after};
}

void KernelWriter::write_probe(const Probe& probe, std::size_t step, bool bitmap_tested) {
  using plan::JoinKind;
  Block& block = consume_.block;
  const JoinTable& table = probe.table;
  const Candidates candidates = table.key ? by_key(probe, bitmap_tested) : in_stretch(probe);
  if (table.unique && !plan::keeps_unmatched(probe.kind)) {
    consume_.set_match(step, candidates.first);
    if (!table.dense) drop_unless(block.is_nonzero(candidates.first));
    write_conditions(probe, row_end());
  } else if (probe.kind == JoinKind::inner) {
    write_inner_loop(probe, step, candidates);
  } else if (probe.kind == JoinKind::left && !table.unique) {
    write_outer_loop(probe, step, candidates);
  } else {
    const Operand match = search(probe, step, candidates);
    if (probe.kind == JoinKind::semi) drop_unless(block.is_nonzero(match));
    if (probe.kind == JoinKind::anti) drop_unless(is_zero(block, match));
  }
}

void KernelWriter::write_inner_loop(const Probe& probe, std::size_t step,
                                    const Candidates& candidates) {
  Block& block = consume_.block;
  const Operand cursor = block.variable(Word::i32, candidates.first);
  const Label loop = block.begin(Kind::loop);
  const Operand match = block.read(cursor);
  block.leave_if(is_zero(block, match), loop);
  block.append({Kind::poll});
  consume_.set_match(step, match);
  go_on_in(loop, [=, &block] { block.assign(cursor, candidates.after(match)); });
  write_conditions(probe, row_end());
}

// The first round goes on even if it finds nothing.
void KernelWriter::write_outer_loop(const Probe& probe, std::size_t step,
                                    const Candidates& candidates) {
  Block& block = consume_.block;
  const Operand cursor = block.variable(Word::i32, candidates.first);
  const Operand has_matched = block.variable(Word::boolean, never);
  const Label loop = block.begin(Kind::loop);
  block.append({Kind::poll});
  const Operand match = search(probe, step, {block.read(cursor), candidates.after});
  const Flag is_unmatched = is_zero(block, match);
  if (!probe.conditions.empty()) {
    block.leave_if(block.both(is_unmatched, Flag(block.read(has_matched))), loop);
  }
  go_on_in(loop, [=, &block] {
    block.leave_if(is_unmatched, loop);
    const Operand next = candidates.after(match);
    block.leave_if(is_zero(block, next), loop);
    block.assign(cursor, next);
    block.assign(has_matched, always);
  });
}

// Makes the first candidate that meets the conditions the step's match, or else 0, and returns it.
Operand KernelWriter::search(const Probe& probe, std::size_t step, const Candidates& candidates) {
  Block& block = consume_.block;
  Operand match = candidates.first;
  if (!probe.conditions.empty()) {
    const Operand cursor = block.variable(Word::i32, match);
    consume_.loop([&](Label loop) {
      const Operand candidate = block.read(cursor);
      block.leave_if(is_zero(block, candidate), loop);
      if (!probe.table.unique) block.append({Kind::poll});
      consume_.set_match(step, candidate);
      const Label trial = block.begin(Kind::block);
      write_conditions(probe, trial);
      block.leave_if(always, loop);
      block.end(trial);
      block.assign(cursor, candidates.after(candidate));
    });
    match = block.read(cursor);
  }
  consume_.set_match(step, match);
  return match;
}

void KernelWriter::write_conditions(const Probe& probe, Label on_failure) {
  for (const Expression& condition : probe.conditions) {
    leave_unless(consume_.block, is_true(consume_.block, lower(consume_, condition)), on_failure);
  }
}

void KernelWriter::go_on_in(Label loop, std::function<void()> advance) {
  open_loops_.push_back({loop, consume_.block.begin(Kind::block), std::move(advance)});
}

void KernelWriter::mark_match(std::uint64_t marks) {
  const auto& probe = std::get<Probe>(pipeline_.steps().back());
  Block& block = consume_.block;
  const Block::Operands mark{
      arguments_.word(marks),
      block.compute(Op::subtract, {consume_.match(pipeline_.steps().size() - 1), literal(1)})};
  // Whoever marked this row goes on to mark all others with its key.
  if (!probe.table.unique && probe.conditions.empty())
    block.leave_if(block.test(Op::is_marked, mark), open_loops_.back().loop);
  block.compute(Op::mark, mark);
}

Program KernelWriter::finish(Sink sink) {
  Block& block = consume_.block;
  for (; !open_loops_.empty(); open_loops_.pop_back()) {
    block.end(open_loops_.back().body);
    open_loops_.back().advance();
    block.end(open_loops_.back().loop);
  }
  std::vector<kernel::u64> words = arguments_.words();
  if (words.empty()) words.push_back(0);
  return {prefilter_.block.take_code(),
          block.take_code(),
          std::move(sink),
          parts_,
          counters_,
          std::move(words)};
}

Described describe_value(const Pipeline& pipeline, Environment& environment,
                         const plan::Expression& expression) {
  Arguments arguments;
  std::vector<SourcePart> parts;
  Scope scratch(environment, pipeline.slots(), parts, Block(arguments, "consume"));
  plan::for_each_column(expression, [&](const Expression& column) { lower(scratch, column); });
  scratch.block.take_risk_of_width();
  scratch.block.doubt = never;
  const Value value = lower(scratch, expression);
  return {layout_of(scratch.block, value), value.null == always, scratch.block.take_risk_of_width(),
          scratch.block.doubt != never};
}

}  // namespace pg_gpu::codegen
