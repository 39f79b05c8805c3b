#include "codegen/expressions/texts.h"

#include <algorithm>

#include "codegen/expressions/lower.h"
#include "codegen/ir/integers.h"
#include "column/column.h"
#include "device/failure.h"
#include "kernels/characters.h"
#include "kernels/like.h"

namespace pg_gpu::codegen {
namespace {

// The engine would take longer over a larger dictionary than a device over the rows.
constexpr std::uint32_t most_codes_matched_ahead = 4096;
constexpr std::uint32_t longest_always_sought = 64;
constexpr Int128 most_search_steps = Int128{1} << 24;

bool may_search_long(std::uint32_t longest_text, std::uint32_t longest_sought) {
  return longest_sought > longest_always_sought &&
         Int128{longest_text} * longest_sought > most_search_steps;
}

Flag is_readable(Block& block, const Value& value) {
  return block.both(block.guard, negation(value.null));
}

// Reads an array that has an element for each code, and at least one.
Term look_up(Block& block, const Flag& readable, const Term& index, std::uint8_t width,
             const Term& table, Bounds bounds) {
  const Term safe_index = select(block, readable, index, literal(0));
  return block.define(word_for(bounds), bounds, block.load(always, width, table, safe_index));
}

template <typename Element>
Term look_up(Scope& scope, const Flag& readable, const Term& index, std::vector<Element> table,
             Bounds bounds) {
  table.push_back(0);
  const Term address = scope.block.arguments().word(scope.environment.place_array(table));
  return look_up(scope.block, readable, index, sizeof(Element), address, bounds);
}

Flag is_marked(Scope& scope, const Value& text, std::vector<std::uint8_t> marks) {
  const Term mark =
      look_up(scope, is_readable(scope.block, text), text.term, std::move(marks), {0, 1});
  return scope.block.is_nonzero(mark);
}

Bounds all_codes(const Dictionary& dictionary) { return {0, std::max(dictionary.size(), 1U) - 1}; }

Flag code_in(Scope& scope, const Value& text, const std::vector<std::string_view>& list) {
  constexpr std::size_t most_compared_in_turn = 4;
  Block& block = scope.block;
  const Dictionary& dictionary = *text.dictionary;
  if (list.size() > most_compared_in_turn) {
    std::vector<std::uint8_t> marks(dictionary.size());
    for (const std::string_view item : list) {
      if (const auto code = dictionary.find(item)) marks[*code] = 1;
    }
    return is_marked(scope, text, std::move(marks));
  }
  Flag found = never;
  for (const std::string_view item : list) {
    const Term code = constant(block, dictionary.find(item).value_or(dictionary.size()));
    found = block.either(found, compare(block, text.term, plan::Function::equal, code));
  }
  return found;
}

}  // namespace

Value text_constant(Scope& scope, plan::Type type, std::string_view text) {
  column::TextPool pool;
  pool.append(text);
  const std::uint64_t address = scope.environment.place(std::as_bytes(std::span(pool.bytes)));
  Value value = make_value(type, scope.block.arguments().integer(address, Word::i64), never);
  value.term.bounds = addresses;
  value.longest_text = text.size();
  return value;
}

Term text_address(Block& block, const Value& text) {
  const Flag readable = is_readable(block, text);
  Term address = text.term;
  if (text.dictionary) {
    const Term table = block.arguments().word(text.dictionary->address_table(), "texts");
    address = look_up(block, readable, text.term, sizeof(kernel::u64), table, addresses);
  }
  if (readable == always) return block.define(Word::i64, addresses, address);
  return block.define(Word::i64, addresses, Op::select, {readable, address, literal(0)});
}

Value recoded(Scope& scope, const Value& text,
              const std::shared_ptr<const Dictionary>& dictionary) {
  if (text.dictionary == dictionary) return text;
  Block& block = scope.block;
  std::vector<std::uint32_t> codes(text.dictionary->size());
  bool all_found = true;
  for (std::uint32_t code = 0; code < codes.size(); ++code) {
    codes[code] = dictionary->find(text.dictionary->text(code)).value_or(dictionary->size());
    all_found = all_found && codes[code] != dictionary->size();
  }
  const Term code = look_up(scope, is_readable(block, text), text.term, std::move(codes),
                            {0, dictionary->size()});
  const Flag missing =
      all_found ? never
                : compare(block, code, plan::Function::equal, constant(block, dictionary->size()));
  Value result =
      text.with(assume(block, code, all_codes(*dictionary)), block.either(text.null, missing));
  result.dictionary = dictionary;
  return result;
}

Flag texts_equal(Block& block, const Value& left, const Value& right) {
  if (left.dictionary && left.dictionary == right.dictionary) {
    return compare(block, left.term, plan::Function::equal, right.term);
  }
  return block.test(Op::equal_texts, {text_address(block, left), text_address(block, right)});
}

Flag text_in(Scope& scope, const Value& text, std::vector<std::string_view> list) {
  Block& block = scope.block;
  if (list.empty()) return never;
  if (text.dictionary) return code_in(scope, text, list);
  if (list.size() == 1) return texts_equal(block, text, text_constant(scope, text.type, list[0]));

  std::sort(list.begin(), list.end());
  column::TextPool pool;
  std::vector<std::uint64_t> places;
  places.reserve(list.size());
  for (const std::string_view item : list) places.push_back(pool.append(item));
  const std::uint64_t start = scope.environment.place(std::as_bytes(std::span(pool.bytes)));
  for (std::uint64_t& place : places) place += start;
  const Term table = block.arguments().word(scope.environment.place_array(places));
  const Term count = block.arguments().word(places.size());
  return block.test(Op::in_sorted_texts, {table, count, text_address(block, text)});
}

Flag limit_search(Block& block, const Value& text, const Value& sought) {
  if (!may_search_long(text.longest_text, sought.longest_text)) return always;
  const auto bytes = [&](const Value& value) {
    return block.define({0, value.longest_text}, Op::byte_count, {text_address(block, value)});
  };
  const Term steps = multiply(block, bytes(text), bytes(sought));
  const Flag is_too_long = block.both(
      compare(block, bytes(sought), plan::Function::greater, literal(longest_always_sought)),
      compare(block, steps, plan::Function::greater, literal(most_search_steps)));
  block.fail_if(is_too_long, kernel::too_long);
  return negation(is_too_long);
}

Value lower_like(Scope& scope, const plan::Expression& like) {
  Block& block = scope.block;
  const Value text = lower(scope, like.arguments.at(0));
  const plan::Value& given = scope.environment.parameter(like.arguments.at(1).index);
  const auto* pattern = std::get_if<std::string>(&given);
  if (pattern == nullptr) return boolean(never, always);
  const std::uint32_t padded_length = text.type.padded_length;

  if (text.dictionary && text.dictionary->size() <= most_codes_matched_ahead &&
      !may_search_long(text.longest_text, pattern->size())) {
    column::TextPool pool;
    pool.append(*pattern);
    pool.bytes.append(sizeof(kernel::u64), 0);
    const auto pattern_address = reinterpret_cast<std::uint64_t>(pool.bytes.data());
    std::vector<std::uint8_t> marks(text.dictionary->size());
    for (std::uint32_t code = 0; code < marks.size(); ++code) {
      marks[code] =
          kernel::like(text.dictionary->host_address(code), padded_length, pattern_address) ? 1 : 0;
    }
    return boolean(is_marked(scope, text, std::move(marks)), text.null);
  }
  const Value placed = text_constant(scope, text.type, *pattern);
  const Guard searched(block, limit_search(block, text, placed));
  const Term address = text_address(block, text);
  return boolean(block.test(Op::like, {address, literal(padded_length), placed.term}), text.null);
}

Term order_by_weights(Scope& scope, const Value& left, const Value& right,
                      plan::Collation collation) {
  Block& block = scope.block;
  const std::uint64_t weights = scope.environment.weights(collation);
  if (weights == 0) throw device::unrepresentable("only PostgreSQL can follow the collation");
  return block.define({-1, kernel::undecided}, Op::compare_weights,
                      {text_address(block, left), text_address(block, right),
                       block.arguments().word(weights, "weights")});
}

Term order_of(Block& block, const Value& left, const Value& right) {
  return block.define(bounds_of<std::int32_t>, Op::compare_texts,
                      {text_address(block, left), text_address(block, right)});
}

Term order_of(Scope& scope, const Value& left, const Value& right, plan::Collation collation) {
  Block& block = scope.block;
  if (collation == plan::bytewise) return order_of(block, left, right);
  const Guard present(block, negation(block.either(left.null, right.null)));
  const Term order = order_by_weights(scope, left, right, collation);
  block.doubt_if(compare(block, order, plan::Function::equal, literal(kernel::undecided)));
  return order;
}

Term order_against(Scope& scope, const Value& text, std::string_view constant,
                   plan::Collation collation) {
  if (!text.dictionary) {
    return order_of(scope, text, text_constant(scope, text.type, constant), collation);
  }
  const Dictionary& dictionary = *text.dictionary;
  const auto codes = scope.environment.sorted_codes(dictionary, collation);
  const auto split = std::partition_point(codes->begin(), codes->end(), [&](std::uint32_t code) {
    return dictionary.text(code) != constant &&
           scope.environment.sorts_before(dictionary.text(code), constant, collation);
  });
  std::vector<std::uint8_t> sides(dictionary.size(), 2);
  std::for_each(codes->begin(), split, [&](std::uint32_t code) { sides[code] = 0; });
  if (const auto equal = dictionary.find(constant)) sides[*equal] = 1;
  const Term side =
      look_up(scope, is_readable(scope.block, text), text.term, std::move(sides), {0, 2});
  return subtract(scope.block, side, literal(1));
}

Term rank_of(Scope& scope, const Value& text, plan::Collation collation) {
  const auto codes = scope.environment.sorted_codes(*text.dictionary, collation);
  std::vector<std::uint32_t> ranks(codes->size());
  for (std::uint32_t rank = 0; rank < codes->size(); ++rank) ranks[(*codes)[rank]] = rank;
  return look_up(scope, is_readable(scope.block, text), text.term, std::move(ranks),
                 all_codes(*text.dictionary));
}

Term code_at_rank(Scope& scope, const Dictionary& dictionary, const Term& rank,
                  plan::Collation collation) {
  return look_up(scope, scope.block.guard, rank,
                 *scope.environment.sorted_codes(dictionary, collation), all_codes(dictionary));
}

std::vector<Term> text_sort_words(Block& block, const Value& text) {
  const Term address = text_address(block, text);
  const Bounds bounds{0, (Int128{1} << 8 * kernel::sort_word_bytes) - 1};
  std::vector<Term> words;
  for (std::uint32_t first = 0; first == 0 || first < text.longest_text;
       first += kernel::sort_word_bytes) {
    words.push_back(block.define(bounds, Op::text_sort_word, {address, literal(first)}));
  }
  // Other bytes than characters may end in zeros, like the padding.
  if (text.type.content == plan::Content::varlena) {
    words.push_back(block.define({0, text.longest_text}, Op::byte_count, {address}));
  }
  return words;
}

}  // namespace pg_gpu::codegen
