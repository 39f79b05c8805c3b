#include "postgres/types/letter_case.h"

#include <algorithm>
#include <map>

#include "postgres/common/scratch_memory.h"

extern "C" {
#include "mb/pg_wchar.h"
#include "utils/formatting.h"
}

namespace pg_gpu::postgres {
namespace {

// Latin, Greek, Cyrillic and Armenian. Asking about every character would take too long.
constexpr std::initializer_list<CharacterRange> cased_ranges{
    {0x1, 0x58f}, {0x1e00, 0x1fff}, {0x2100, 0x218f}, {0xff00, 0xffef}};
// Hebrew to Burmese; punctuation and symbols; Chinese, Japanese and Korean; variation selectors.
constexpr std::initializer_list<CharacterRange> caseless_ranges{
    {0x590, 0x109f},  {0x2000, 0x20ff}, {0x2190, 0x24b5}, {0x2500, 0x2bff},
    {0x3000, 0x9fff}, {0xac00, 0xd7a3}, {0xfe00, 0xfe0f}};

CaseMap make_case_map(LetterCase wanted, Oid collation) {
  const ScratchMemory memory;
  const auto convert = [&](const std::string& text) { return in_case(wanted, text, collation); };
  // Between them, these bring out each of Unicode's rules that look at a neighbour.
  const std::string before = "i";
  const std::string iota = in_utf8(0x3b9);
  const std::string accent = in_utf8(0x301);
  const std::string converted_before = convert(before);
  const std::string converted_iota = convert(iota);

  CaseMap map{all_doubtful(), {}};
  for (const auto [first, last] : caseless_ranges)
    std::fill(&map.changes[first], &map.changes[last + 1], 0);
  for (const auto [first, last] : cased_ranges) {
    for (char32_t character = first; character <= last; ++character) {
      const std::string own = in_utf8(character);
      const std::string other = convert(own);
      const char32_t code = utf8_to_unicode(reinterpret_cast<const unsigned char*>(other.c_str()));
      if (other.size() == own.size() && other == in_utf8(code) &&
          convert(before + own) == converted_before + other &&
          convert(iota + own) == converted_iota + other &&
          convert(own + iota) == other + converted_iota &&
          convert(own + accent) == other + accent) {
        map.changes[character] = character ^ code;
      }
    }
  }
  if (std::ranges::count(std::span(map.changes).first(0x80), doubtful) == 0)
    map.encoded = encode_map(map.changes);
  return map;
}

}  // namespace

std::string in_case(LetterCase wanted, const std::string& text, Oid collation) {
  const auto convert = wanted == LetterCase::lower ? str_tolower : str_toupper;
  return call_postgres([&] { return convert(text.c_str(), text.size(), collation); });
}

const CaseMap& case_map(LetterCase wanted, Oid collation) {
  static std::map<std::pair<LetterCase, Oid>, CaseMap> known;
  const std::pair key(wanted, collation);
  if (!known.contains(key)) known.emplace(key, make_case_map(wanted, collation));
  return known.at(key);
}

}  // namespace pg_gpu::postgres
