#include "codegen/pipeline/join_key.h"

#include "codegen/expressions/lower.h"
#include "codegen/expressions/texts.h"
#include "codegen/ir/integers.h"

namespace pg_gpu::codegen {
namespace {

constexpr Bounds hashes{0, (Int128{1} << KeyPacking::word_bits) - 1};

Term define_hash(Block& block, const Operand& hash) {
  return block.define(hashes, Op::shift_right_unsigned,
                      {hash, literal(64 - KeyPacking::word_bits)});
}

// The key as an integer at `scale`, and whether it can be written so.
JoinKey::Written at_scale(Block& block, const Value& value, int scale, bool by_code) {
  const Flag present = negation(value.null);
  if (value.type.kind == plan::Kind::text && !by_code) {
    return {define_hash(block, block.compute(Op::hash_text, {text_address(block, value)})),
            present};
  }
  if (value.scale == scale) return {comparable_form(block, value), present};
  if (value.scale < scale) return {digits_at(block, value, scale), present};
  const Term unit = literal(scale_factor(value.scale - scale));
  const Flag special = negation(within(block, value.term, finite_numerics));
  const Flag whole =
      compare(block, remainder(block, value.term, unit), plan::Function::equal, literal(0));
  return {select(block, special, value.term, divide(block, value.term, unit)),
          block.both(present, block.either(special, whole))};
}

// Translating a dictionary is work for the host, in every run.
bool can_meet_by_codes(const JoinKey::Part& part) {
  constexpr std::uint32_t most_translated = 4096;
  const auto& probing = part.probing_dictionary;
  return part.built.dictionary && probing &&
         (probing == part.built.dictionary || probing->size() <= most_translated);
}

Term hash_of(Block& block, const std::vector<Term>& terms) {
  Term hash = literal(0);
  for (const Term& term : terms) {
    // Both halves whatever the word, which may differ between the sides.
    const Operand low = block.compute(Op::mix, {hash, term});
    hash = define_hash(block, block.compute(Op::mix, {low, block.compute(Op::high_word, {term})}));
  }
  return hash;
}

}  // namespace

JoinKey::JoinKey(const std::vector<Part>& parts) {
  std::vector<UInt128> sizes;
  for (const Part& part : parts) {
    const ColumnLayout& key = part.built;
    Bounds bounds{key.values.range.min, key.values.range.max};
    if (plan::is_float(key.type.kind)) bounds = hull(bounds, {0, 0});  // Which -0 becomes.
    const bool by_code = can_meet_by_codes(part);
    if (key.type.kind == plan::Kind::text && !by_code) {
      bounds = hashes;
      exact_ = false;
      reads_texts_ = true;
    }
    fields_.push_back({{bounds, part.nulls_match && key.values.range.has_nulls},
                       key.scale,
                       by_code ? key.dictionary : nullptr});
    sizes.push_back(fields_.back().ordinals.size());
  }
  packing_ = KeyPacking(sizes);
  if (packing_.word_sizes().size() > 1) exact_ = false;
}

std::uint64_t JoinKey::size() const {
  return exact_ ? packing_.word_sizes()[0] : static_cast<std::uint64_t>(hashes.size());
}

JoinKey::Written JoinKey::write(Scope& scope, const std::vector<plan::Expression>& keys) const {
  Block& block = scope.block;
  Flag can_match = always;
  std::vector<Term> terms;
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    const auto& [ordinals, scale, dictionary] = fields_[i];
    const Value value = lower(scope, keys.at(i));
    const auto [term, fits] =
        at_scale(block, dictionary ? recoded(scope, value, dictionary) : value, scale,
                 dictionary != nullptr);
    const Flag null = ordinals.nullable ? value.null : never;
    const Flag inside = block.both(fits, within(block, term, ordinals.bounds));
    can_match = block.both(can_match, block.either(null, inside));
    terms.push_back(exact_ ? ordinals.of(block, assume(block, term, ordinals.bounds),
                                         block.either(null, negation(can_match)))
                           : select(block, null, literal(0), term));
  }
  const Term key = exact_ ? packing_.pack(block, terms)[0] : hash_of(block, terms);
  return {select(block, block.both(block.guard, can_match), key, literal(0)), can_match};
}

}  // namespace pg_gpu::codegen
