#include "postgres/types/collation.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "postgres/common/compatibility.h"
#include "postgres/common/scratch_memory.h"
#include "postgres/types/character_map.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/syscache.h"
}

#if PG_VERSION_NUM < 170000
#define Anum_pg_collation_colllocale Anum_pg_collation_colliculocale
#define Anum_pg_database_datlocale Anum_pg_database_daticulocale
#endif
#if PG_VERSION_NUM < 160000
#define Anum_pg_collation_collicurules InvalidAttrNumber
#define Anum_pg_database_daticurules InvalidAttrNumber
#endif

namespace pg_gpu::postgres {
namespace {

// Those in which no two of the plain characters form a contraction, as "ch" does in Czech.
constexpr std::string_view plain_languages =
    " C af ar be bg ca de el en es et eu fi fr ga gl he id is it ko lt lv ms nl pl pt ro ru sl sv "
    "sw"
    " tr uk und vi ";

// In these, some characters begin a contraction of two, or weigh as the one before them. Those are
// doubtful, and the others have weights.
constexpr std::array<std::pair<std::string_view, std::u32string_view>, 9> contracting_languages{
    {{"bs", U"dDlLnN"},
     {"cs", U"cC"},
     {"da", U"aA"},
     {"hr", U"dDlLnN"},
     {"ja", U"ーゝゞヽヾ"},
     {"nb", U"aA"},
     {"nn", U"aA"},
     {"no", U"aA"},
     {"sk", U"cCdD"}}};

// Letters, digits and signs that stand alone. Left out are combining marks, past which a
// contraction may reach, the dots of Catalan's l·l, the vowels that Thai puts first, and all that
// is rare. A Hangul syllable with a final consonant is an expansion, for which those consonants are
// here.
// clang-format off
constexpr std::initializer_list<CharacterRange> plain_ranges{
    {0x1, 0xb6}, {0xb8, 0x2ff}, {0x370, 0x386}, {0x388, 0x482}, {0x48a, 0x58f}, {0x5d0, 0x5ea},
    {0x621, 0x64a}, {0x660, 0x66f}, {0x671, 0x6d3}, {0x901, 0x93b}, {0x93d, 0x94c}, {0x955, 0x97f},
    {0xe01, 0xe37}, {0xe45, 0xe47}, {0x10a0, 0x10ff}, {0x11a8, 0x11c2}, {0x1e00, 0x206f},
    {0x20a0, 0x20bf}, {0x2100, 0x27bf}, {0x3000, 0x3029}, {0x3041, 0x3096}, {0x309b, 0x30ff},
    {0x4e00, 0x9fff}, {0xac00, 0xd7a3}, {0xfe00, 0xfe0f}, {0xff01, 0xff5e},
    {kernel::Weights::first_emoji, kernel::Weights::first_emoji + kernel::Weights::emoji - 1}};
// clang-format on

// Where a catalog has a locale's definition.
struct LocaleColumns {
  CatalogCache cache;
  AttrNumber provider;
  AttrNumber of_libc;
  AttrNumber of_icu;
  AttrNumber rules;
};
constexpr LocaleColumns of_databases{DATABASEOID, Anum_pg_database_datlocprovider,
                                     Anum_pg_database_datcollate, Anum_pg_database_datlocale,
                                     Anum_pg_database_daticurules};
constexpr LocaleColumns of_collations{COLLOID, Anum_pg_collation_collprovider,
                                      Anum_pg_collation_collcollate, Anum_pg_collation_colllocale,
                                      Anum_pg_collation_collicurules};

// The provider's letter and the locale's name; or null, if it has rules of its own.
const char* definition_of(Oid collation) {
  const bool is_default = collation == DEFAULT_COLLATION_OID;
  const LocaleColumns& columns = is_default ? of_databases : of_collations;
  HeapTuple row =
      SearchSysCache1(columns.cache, ObjectIdGetDatum(is_default ? MyDatabaseId : collation));
  if (!HeapTupleIsValid(row)) return nullptr;
  bool is_null = true;
  const auto read = [&](AttrNumber column) {
    return SysCacheGetAttr(columns.cache, row, column, &is_null);
  };
  if (columns.rules != InvalidAttrNumber) read(columns.rules);
  const bool has_rules = !is_null;
  const char provider = DatumGetChar(read(columns.provider));
  const Datum name = read(provider == COLLPROVIDER_LIBC ? columns.of_libc : columns.of_icu);
  const char* definition =
      has_rules || is_null ? nullptr : psprintf("%c%s", provider, TextDatumGetCString(name));
  ReleaseSysCache(row);
  return definition;
}

// Of a name such as en, de-AT or en_US.UTF-8. Nothing for any other, which may ask for any order.
std::optional<std::u32string_view> doubtful_letters(std::string_view name) {
  const std::string_view language = name.substr(0, name.find_first_of("-_."));
  const std::string_view rest = name.substr(language.size());
  const std::string_view country = rest.substr(0, rest.find('.'));
  if ((!country.empty() && country.size() != 3) || rest.find('@') != std::string_view::npos)
    return std::nullopt;
  if (plain_languages.find(" " + std::string(language) + " ") != std::string_view::npos) return U"";
  for (const auto& [own, letters] : contracting_languages) {
    if (own == language) return letters;
  }
  return std::nullopt;
}

class Comparer {
 public:
  explicit Comparer(Oid collation) : collation_(collation) {}

  bool operator()(const std::string& left, const std::string& right) const {
    return call_postgres([&] {
      CHECK_FOR_INTERRUPTS();
      return compare_texts(left, right, collation_) < 0;
    });
  }

 private:
  Oid collation_;
};

struct FoundWeights {
  CharacterEntries entries = all_doubtful();
  std::vector<std::uint16_t> expansions;
};

// Numbers the classes of characters that have the same primary weights, in their order. One that
// has the weights of two classes is an expansion. One with more stays doubtful.
class WeightFinder {
 public:
  explicit WeightFinder(const Comparer& precedes) : precedes_(precedes) {}

  FoundWeights find() && {
    std::vector<Character> characters;
    for (const auto [first, last] : plain_ranges) {
      for (char32_t each = first; each <= last; ++each)
        characters.push_back({in_utf8(each), kernel::Weights::place_of(each)});
    }
    std::ranges::stable_sort(characters, precedes_, &Character::text);
    top_ = characters.back().text;

    std::vector<std::pair<const Character*, std::uint16_t>> longer;  // With their first weights.
    for (const Character& each : characters) {
      const bool begins_class = bases_.empty() ? precedes_(each.text + top_ + top_, top_ + "0")
                                               : precedes_(bases_.back() + top_ + top_, each.text);
      if (begins_class) bases_.push_back(each.text);
      if (bases_.empty() && has_weights_of("a" + each.text + "m", "am"))
        found_.entries[each.code] = kernel::Weights::ignorable;
      if (bases_.empty() || bases_.size() >= kernel::Weights::first_expansion) continue;
      if (begins_class || has_weights_of(each.text, bases_.back())) {
        found_.entries[each.code] = bases_.size();
      } else if (each.code >= 0x80) {  // Kernels take ASCII for single weights.
        longer.emplace_back(&each, bases_.size());
      }
    }
    for (const auto& [each, weight] : longer) try_as_expansion(*each, weight);
    return std::move(found_);
  }

 private:
  struct Character {
    std::string text;
    std::uint32_t code;  // Its place among the entries.
  };

  bool is_at_least(const std::string& text, const std::string& other) const {
    return precedes_(other + top_, text + top_ + top_);
  }

  bool has_weights_of(const std::string& text, const std::string& other) const {
    return is_at_least(text, other) && precedes_(text, other + "0");
  }

  void try_as_expansion(const Character& character, std::uint16_t first) {
    const auto with = [&](const std::string& second) { return bases_[first - 1] + second; };
    const auto fits = [&](std::size_t second) {
      return second != 0 && second <= bases_.size() && second < kernel::Weights::first_expansion &&
             has_weights_of(character.text, with(bases_[second - 1]));
    };
    // As with Hangul, it is mostly the successor of the last one.
    std::size_t second = found_.expansions.empty() ? 0 : found_.expansions.back() + 1;
    if (!fits(second)) {
      const auto is_not_later = [&](const std::string& base) {
        return is_at_least(character.text, with(base));
      };
      second = std::ranges::partition_point(bases_, is_not_later) - bases_.begin();
      if (!fits(second)) return;
    }
    found_.entries[character.code] =
        kernel::Weights::first_expansion + found_.expansions.size() / 2;
    found_.expansions.insert(found_.expansions.end(), {first, static_cast<std::uint16_t>(second)});
  }

  const Comparer& precedes_;
  std::string top_;
  std::vector<std::string> bases_;  // The first character of each class.
  FoundWeights found_;
};

// An administrator may have changed what a locale's name stands for.
bool orders_pairs_of_letters(const CharacterEntries& weights, const Comparer& precedes) {
  constexpr std::string_view letters = "0123456789abcdefghijklmnopqrstuvwxyz";
  std::vector<std::pair<std::array<std::uint16_t, 2>, std::string>> pairs;
  for (const unsigned char first : letters) {
    for (const unsigned char second : letters) {
      if (weights[first] == doubtful || weights[second] == doubtful) continue;
      pairs.push_back({{weights[first], weights[second]},
                       {static_cast<char>(first), static_cast<char>(second)}});
    }
  }
  std::ranges::sort(pairs);
  const auto disagree = [&](const auto& left, const auto& right) {
    return left.first != right.first && !precedes(left.second, right.second);
  };
  return std::ranges::adjacent_find(pairs, disagree) == pairs.end();
}

}  // namespace

std::uint64_t weighable_locale(Oid collation) {
  const char* definition = call_postgres([&] { return definition_of(collation); });
  if (definition == nullptr || !doubtful_letters(definition + 1)) return 0;
  return std::hash<std::string_view>()(definition) | 1;
}

std::string primary_weights(Oid collation) {
  const ScratchMemory memory;
  const Comparer precedes(collation);
  const char* definition = call_postgres([&] { return definition_of(collation); });
  const auto letters = definition != nullptr ? doubtful_letters(definition + 1) : std::nullopt;
  if (!letters) return {};
  auto [entries, expansions] = WeightFinder(precedes).find();
  for (const char32_t letter : *letters) entries[letter] = doubtful;
  return orders_pairs_of_letters(entries, precedes) ? encode_map(entries, 0, expansions)
                                                    : std::string();
}

}  // namespace pg_gpu::postgres
