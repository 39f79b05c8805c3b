#include "codegen/pipeline/grouping.h"

#include "codegen/expressions/lower.h"
#include "codegen/ir/integers.h"

namespace pg_gpu::codegen {
namespace {

// Where a kernel that reads groups finds their words.
struct TableReader {
  std::uint64_t address;
  std::size_t group_words;
  std::size_t key_words;

  Term word(Scope& scope, std::size_t index) const {
    Block& block = scope.block;
    const Operand first =
        block.compute(Op::multiply, {block.chunk_row(), literal(group_words)}, Word::i64);
    const Operand place = index == 0 ? first : block.compute(Op::add, {first, literal(index)});
    return {
        block.load(always, sizeof(kernel::u64), block.arguments().word(address, "groups"), place),
        bounds_of<std::int64_t>};
  }

  Group group(Scope& scope) const {
    return {scope, [*this, &scope](std::size_t total) { return word(scope, key_words + total); }};
  }

  std::vector<Term> key(Scope& scope, const KeyPacking& packing) const {
    Block& block = scope.block;
    std::vector<Term> words;
    for (const std::uint64_t size : packing.word_sizes()) {
      const Operand key =
          key_words == 0 ? Operand(block.chunk_row())
                         : block.compute(Op::subtract, {word(scope, words.size()), literal(1)});
      words.push_back(block.define({0, size - 1}, key));
    }
    return words;
  }
};

// As keys of a hashed table, where 0 marks a free place.
Block::Operands nonzero(Block& block, const std::vector<Term>& words, Block::Operands before = {}) {
  for (const Term& word : words) {
    before.push_back(block.compute(Op::add, {word, literal(1)}, Word::i64));
  }
  return before;
}

}  // namespace

Grouping::Grouping(Scope& scope, const plan::Aggregate& aggregate, double row_bound, Sets sets)
    : block_(scope.block),
      sets_(std::move(sets)),
      totals_(scope, !aggregate.keys.empty(), row_bound) {
  std::vector<Term> ordinals;
  std::vector<UInt128> sizes;
  for (const plan::Expression& key : aggregate.keys) {
    ordinals.push_back(add_key(lower(scope, key)));
    sizes.push_back(keys_.back().ordinals.size());
  }
  packing_ = KeyPacking(sizes);
  words_ = packing_.pack(block_, ordinals);
  for (const plan::AggregateCall& call : aggregate.calls) {
    calls_.emplace_back(call.type,
                        totals_.aggregate(call, std::bind_front(&Grouping::is_new, this)));
  }
  if (row_bound > Totals::most_rows || totals_.size() == 0) rows_ = totals_.count(always);
}

Term Grouping::key_term(const Value& value, std::uint64_t capacity, kernel::Fault when_full) {
  if (value.type.kind != plan::Kind::text || value.dictionary)
    return comparable_form(block_, value);
  block_.return_on_faults();
  const Flag present = block_.both(block_.guard, negation(value.null));
  const Term set = block_.arguments().word(sets_.allocate_cleared(capacity));
  Term found = block_.define(addresses, Op::intern,
                             {present, set, block_.arguments().word(capacity), value.term});
  block_.fail_if(block_.both(present, is_zero(block_, found)), when_full);
  return found;
}

Flag Grouping::is_new(const std::vector<Value>& values, const Flag& counted) {
  const Guard when_counted(block_, counted);
  const std::uint64_t capacity = sets_.distinct_capacity;
  std::vector<Term> ordinals = words_;
  std::vector<UInt128> sizes(packing_.word_sizes().begin(), packing_.word_sizes().end());
  for (const Value& value : values) {
    const Term term = key_term(value, capacity, kernel::set_full);
    const Ordinals places{term.bounds, value.null != never};
    ordinals.push_back(places.of(block_, term, value.null));
    sizes.push_back(places.size());
  }
  const KeyPacking packing(sizes);
  const std::vector<Term> words = packing.pack(block_, ordinals);
  block_.return_on_faults();

  Arguments& arguments = block_.arguments();
  const std::uint64_t bitmap_words = packing.word_sizes()[0] / 64 + 1;
  if (words.size() == 1 && bitmap_words <= capacity) {
    const Term bitmap = arguments.word(sets_.allocate_cleared(bitmap_words));
    return block_.test(Op::is_new_bit, {counted, bitmap, words[0]});
  }
  const Term set = arguments.word(sets_.allocate_cleared(capacity * words.size()));
  return Flag(block_.append({Block::Kind::add_to_set, Word::boolean,
                             nonzero(block_, words, {counted, set, arguments.word(capacity)})}));
}

Term Grouping::add_key(const Value& value) {
  const Term term = key_term(value, sets_.text_capacity, kernel::table_full);
  const Flag present = negation(value.null);
  Key key{value,
          {term.bounds, value.null != never},
          totals_.greatest(value.representation, present),
          nullptr};
  if (plan::is_float(value.type.kind))
    key.float_bits = totals_.greatest(stored_form(block_, value), present);
  keys_.push_back(key);
  return key.ordinals.of(block_, term, value.null);
}

std::optional<std::uint64_t> Grouping::dense_size() const {
  if (packing_.word_sizes().size() > 1) return std::nullopt;
  return packing_.word_sizes()[0];
}

GroupSink Grouping::write_sink(bool dense) {
  if (dense && !keys_.empty()) signs_of_rows_ = totals_.occupancy_words();
  key_words_ = dense ? 0 : words_.size();
  block_.return_on_faults();
  Block::Operands update{words_[0]};
  if (!dense) {
    update[0] = block_.append({Block::Kind::find_group, Word::i32, nonzero(block_, words_)});
    block_.fail_if(compare(block_, update[0], plan::Function::equal, literal(-1)),
                   kernel::table_full);
    block_.return_on_faults();
  }
  update.insert(update.end(), totals_.updates().begin(), totals_.updates().end());
  block_.append({Block::Kind::update_totals, {}, std::move(update)});
  return {totals_.merges(), static_cast<std::uint32_t>(key_words_), dense_size() == 1,
          dense && dense_size() <= kernel::local_groups(totals_.size())};
}

std::vector<plan::Expression> Grouping::read_groups(Pipeline& pipeline, std::uint64_t table) const {
  const TableReader reader{table, group_words(), key_words_};
  // The first key word of a hashed table is not 0 either.
  const auto is_group = [reader, rows = rows_, signs = signs_of_rows_,
                         grouped = !keys_.empty()](Scope& scope) {
    const Bounds summable{0, static_cast<Int128>(Totals::most_rows)};
    if (rows) require(scope.block, rows(reader.group(scope)), summable, kernel::too_wide);
    if (!grouped) return boolean(always);
    Flag any = never;
    for (const std::size_t sign : signs) {
      any = scope.block.either(any, scope.block.is_nonzero(reader.word(scope, sign)));
    }
    return boolean(any);
  };
  // Not in the prefilter, where a thread has adjacent rows, so a warp's reads would scatter.
  pipeline.add_step(Condition{pipeline.add_slot({plan::Kind::boolean}, {is_group, false})});

  std::vector<plan::Expression> columns;
  for (const Key& key : keys_) {
    const auto read = [reader, key, packing = packing_, index = columns.size()](Scope& scope) {
      Block& block = scope.block;
      const Group group = reader.group(scope);
      const Term ordinal = packing.unpack(block, reader.key(scope, packing), index);
      const Term stored =
          key.float_bits ? key.float_bits(group) : key.ordinals.term_at(block, ordinal);
      Value value = key.like.with(from_stored_form(block, key.like.type.kind, stored),
                                  key.ordinals.null_at(block, ordinal));
      value.representation = key.representation(group);
      return value;
    };
    columns.push_back(pipeline.add_slot(key.like.type, {read, false}));
  }
  for (const auto& [type, call] : calls_) {
    const auto read = [reader, from = call](Scope& scope) { return from(reader.group(scope)); };
    columns.push_back(pipeline.add_slot(type, {read, false}));
  }
  return columns;
}

}  // namespace pg_gpu::codegen
