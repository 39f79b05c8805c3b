#include "codegen/grouping.h"

#include <fmt/format.h>

#include "codegen/integers.h"

namespace pg_gpu::codegen {
namespace {

// Where a kernel that reads groups finds their words.
struct TableReader {
  std::uint64_t address;
  std::size_t group_words;
  std::size_t key_words;

  std::string word(Scope& scope, std::size_t index) const {
    return fmt::format("element<u64>({}, u64(row) * {} + {})",
                       scope.block.arguments().word(address, "groups"), group_words, index);
  }

  Group group(Scope& scope) const {
    return {scope, [*this, &scope](std::size_t total) { return word(scope, key_words + total); }};
  }

  std::vector<Term> key(Scope& scope, const KeyPacking& packing) const {
    std::vector<Term> words;
    for (const std::uint64_t size : packing.word_sizes()) {
      const std::string text = key_words == 0 ? "row" : word(scope, words.size()) + " - 1";
      words.push_back(scope.block.define({0, size - 1}, text));
    }
    return words;
  }
};

Term interned(Block& block, const Value& text, Grouping::TextSet set) {
  const std::string address = block.arguments().word(set.address);
  const std::string capacity = block.arguments().word(set.capacity);
  Term found = block.define(addresses, fmt::format("{} ? 0 : intern({}, {}, {})", text.null,
                                                   address, capacity, text.term.text));
  block.fail_if(block.both(negation(text.null), block.test(found.text + " == 0")),
                kernel::table_full);
  return found;
}

}  // namespace

Grouping::Grouping(Scope& scope, const plan::Aggregate& aggregate, double row_bound,
                   const std::function<TextSet()>& make_text_set)
    : block_(scope.block), totals_(scope, !aggregate.keys.empty(), row_bound) {
  std::vector<Term> ordinals;
  std::vector<UInt128> sizes;
  for (const plan::Expression& key : aggregate.keys) {
    ordinals.push_back(add_key(lower(scope, key), make_text_set));
    sizes.push_back(keys_.back().ordinals.size());
  }
  packing_ = KeyPacking(sizes);
  words_ = packing_.pack(block_, ordinals);
  for (const plan::AggregateCall& call : aggregate.calls) {
    calls_.emplace_back(call.type, totals_.aggregate(call));
  }
  if (row_bound > Totals::most_rows || totals_.size() == 0) rows_ = totals_.count(always);
}

Term Grouping::add_key(const Value& value, const std::function<TextSet()>& make_text_set) {
  const bool is_plain_text = value.type.kind == plan::Kind::text && !value.dictionary;
  const Term term =
      is_plain_text ? interned(block_, value, make_text_set()) : comparable_form(block_, value);
  const Flag present = negation(value.null);
  Key key{value,
          {term.bounds, value.null != never},
          totals_.greatest(value.display_scale, present),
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

std::string Grouping::write_sink(bool dense) {
  // With no key words, only a count shows that a group has rows.
  if (dense && !keys_.empty()) rows_ = totals_.count(always);
  key_words_ = dense ? 0 : words_.size();
  block_.return_on_faults();
  if (dense_size() == 1) {
    block_.line(fmt::format("sink.update({});", totals_.row_update()));
    return fmt::format("  using Sink = TotalSink<{}>;\n", totals_.type());
  }
  std::string group = words_[0].text;
  if (!dense) {
    std::vector<std::string> words;
    words.reserve(words_.size());
    for (const Term& word : words_) words.push_back("u64(" + word.text + ") + 1");
    block_.line(fmt::format("const u32 group = sink.find({{{}}});", joined(words)));
    block_.fail_if(block_.test("group == no_group"), kernel::table_full);
    block_.return_on_faults();
    group = "group";
  }
  block_.line(fmt::format("sink.update({}, {});", group, totals_.row_update()));
  return fmt::format("  using Sink = GroupSink<{}, {}>;\n", totals_.type(), key_words_);
}

std::vector<plan::Expression> Grouping::read_groups(Pipeline& pipeline, std::uint64_t table) const {
  const TableReader reader{table, group_words(), key_words_};
  const auto is_group = [reader, rows = rows_, grouped = !keys_.empty()](Scope& scope) {
    Block& block = scope.block;
    const Bounds summable{0, static_cast<Int128>(Totals::most_rows)};
    const Term count =
        rows ? require(block, rows(reader.group(scope)), summable, kernel::too_wide) : Term();
    if (!grouped) return boolean(always);
    return boolean(
        block.test((reader.key_words == 0 ? count.text : reader.word(scope, 0)) + " != 0"));
  };
  // Not in the sieve, where each thread has rows in a row, and would read their groups in pieces.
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
      value.display_scale = key.display_scale(group);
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
