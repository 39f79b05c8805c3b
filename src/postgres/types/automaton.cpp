#include "postgres/types/automaton.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <tuple>

#include "postgres/common/scratch_memory.h"
#include "postgres/types/letter_case.h"

extern "C" {
#include "catalog/pg_collation_d.h"
#include "regex/regguts.h"
}

namespace pg_gpu::postgres {
namespace {

using kernel::AutomatonRow;
using kernel::CharacterMap;
using CodePoints = std::vector<std::uint32_t>;

constexpr std::size_t longest_pattern = 4096;
constexpr std::size_t most_steps = 1 << 22;  // Of following an arc, in making one automaton.
constexpr std::size_t most_kept = 32;

// The subset construction. PostgreSQL calls a class of characters a color, and has special ones for
// the start and the end of the text. Color n is column n + 1.
class Determinizer {
 public:
  Determinizer(const cnfa& search, const colormap& colors) : search_(search), colors_(colors) {}

  std::size_t width() const { return search_.ncolors + 1; }

  std::optional<std::vector<std::uint16_t>> transitions() {
    const States start = successors({search_.pre}).at(search_.bos[1]);
    rows_ = {States{}, States{search_.post}, start};
    numbers_.emplace(start, static_cast<std::size_t>(AutomatonRow::start));
    std::vector<std::uint16_t> table(width(), 0);
    table.resize(2 * width(), width());
    for (std::size_t row = static_cast<std::size_t>(AutomatonRow::start); row < rows_.size();
         ++row) {
      check_for_interrupts();
      const bool has_matched = is_final(rows_[row]);
      const std::vector<States> next = successors(rows_[row]);
      table.push_back(has_matched || is_final(next.at(search_.eos[1])) ? width() : 0);
      for (const States& states : next)
        table.push_back(width() * row_of(has_matched ? States{search_.post} : states));
      if (rows_.size() * width() > UINT16_MAX || steps_ > most_steps) return std::nullopt;
    }
    return table;
  }

 private:
  using States = std::vector<int>;

  bool is_final(const States& states) const {
    return std::ranges::binary_search(states, search_.post);
  }

  // For each color.
  std::vector<States> successors(const States& states) {
    std::vector<States> next(search_.ncolors);
    for (const int state : states) {
      for (const carc* arc = search_.states[state]; arc->co != COLORLESS; ++arc) {
        steps_ += arc->co == RAINBOW ? next.size() : 1;
        if (arc->co != RAINBOW) next.at(arc->co).push_back(arc->to);
        for (std::size_t each = 0; arc->co == RAINBOW && each < next.size(); ++each) {
          if ((colors_.cd[each].flags & PSEUDO) == 0) next[each].push_back(arc->to);
        }
      }
    }
    for (States& each : next) {
      std::ranges::sort(each);
      each.erase(std::ranges::unique(each).begin(), each.end());
    }
    return next;
  }

  std::size_t row_of(const States& states) {
    if (states.empty()) return static_cast<std::size_t>(AutomatonRow::rejected);
    if (is_final(states)) return static_cast<std::size_t>(AutomatonRow::accepted);
    const auto [found, is_new] = numbers_.try_emplace(states, rows_.size());
    if (is_new) rows_.push_back(states);
    return found->second;
  }

  const cnfa& search_;
  const colormap& colors_;
  std::vector<States> rows_;
  std::map<States, std::size_t> numbers_;
  std::size_t steps_ = 0;
};

// Only right after compiling, while PostgreSQL's character classes follow the pattern's collation.
CharacterEntries columns_of(colormap& colors) {
  const std::span ranges(colors.cmranges, colors.numcmranges);
  const bool has_classes = colors.hiarraycols > 1;
  const chr first_alike = ranges.empty() ? MAX_SIMPLE_CHR + 1 : ranges.back().cmax + 1;
  const chr last_asked =
      has_classes ? CharacterMap::mapped : std::min(first_alike, CharacterMap::mapped);
  CharacterEntries columns;
  for (chr each = 0; each <= last_asked; ++each) columns.push_back(GETCOLOR(&colors, each) + 1);
  columns.resize(CharacterMap::mapped + 1, columns.back());
  if (has_classes || first_alike > CharacterMap::mapped) columns.back() = doubtful;
  return columns;
}

// With `lowering`, it matches the text in lower case.
std::string compile(const CodePoints& pattern, int flags, Oid collation, const CaseMap* lowering) {
  regex_t compiled;
  const int error = call_postgres([&] {
    return pg_regcomp(&compiled, pattern.data(), pattern.size(), flags | REG_ADVANCED | REG_NOSUB,
                      collation);
  });
  const std::unique_ptr<regex_t, decltype(&pg_regfree)> owner(
      error == REG_OKAY ? &compiled : nullptr, pg_regfree);
  check_for_interrupts();
  if (!owner || (compiled.re_info & REG_UBACKREF) != 0) return {};
  // These are no public interface, so a release could move them.
  guts& parts = *reinterpret_cast<guts*>(compiled.re_guts);
  if (parts.magic != GUTSMAGIC || parts.cmap.magic != CMMAGIC) return {};
  if ((parts.search.flags & HASLACONS) != 0) return {};

  CharacterEntries columns = columns_of(parts.cmap);
  if (lowering != nullptr) {
    const CharacterEntries of_lower_case = columns;
    for (std::size_t each = 0; each < columns.size(); ++each) {
      const std::uint16_t change = lowering->changes[each];
      columns[each] = change == doubtful ? doubtful : of_lower_case[each ^ change];
    }
  }
  Determinizer determinizer(parts.search, parts.cmap);
  const auto transitions = determinizer.transitions();
  return transitions ? encode_map(columns, determinizer.width(), *transitions) : std::string();
}

// Nothing if the pattern ends in an escape.
std::optional<CodePoints> like_as_regex(const CodePoints& pattern) {
  CodePoints regex{'^'};
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '%' || pattern[i] == '_') {
      regex.push_back('.');
      if (pattern[i] == '%') regex.push_back('*');
      // Compiling takes the cube of the number of .* in a row.
      while (pattern[i] == '%' && i + 1 < pattern.size() && pattern[i + 1] == '%') ++i;
      continue;
    }
    if (pattern[i] == '\\') ++i;
    if (i == pattern.size()) return std::nullopt;
    if (std::u32string_view(U"\\^$.|?*+()[]{}").find(pattern[i]) != std::u32string_view::npos)
      regex.push_back('\\');
    regex.push_back(pattern[i]);
  }
  // A search ends at its first match, so the rest of the text need not be read.
  const std::size_t size = regex.size();
  if (size >= 3 && regex[size - 2] == '.' && regex[size - 1] == '*') {
    regex.resize(size - 2);
  } else {
    regex.push_back('$');
  }
  return regex;
}

std::string make_automaton(const std::string& pattern, PatternSyntax syntax, Oid collation) {
  const ScratchMemory memory;
  if (syntax != PatternSyntax::like_ignoring_case) {
    const int flags = syntax == PatternSyntax::regex_ignoring_case ? REG_ICASE : 0;
    return compile(code_points_of(pattern), flags, collation, nullptr);
  }
  // ILIKE is LIKE, with both sides in lower case.
  const CaseMap& lowering = case_map(LetterCase::lower, collation);
  const auto regex = like_as_regex(code_points_of(in_case(LetterCase::lower, pattern, collation)));
  return regex && !lowering.encoded.empty() ? compile(*regex, 0, C_COLLATION_OID, &lowering)
                                            : std::string();
}

}  // namespace

std::string automaton_for(const std::string& pattern, PatternSyntax syntax, Oid collation) {
  // Planning asks several times, and then the run.
  static std::map<std::tuple<std::string, PatternSyntax, Oid>, std::string> recent;
  if (pattern.size() > longest_pattern) return {};
  const std::tuple key(pattern, syntax, collation);
  if (const auto found = recent.find(key); found != recent.end()) return found->second;
  std::string automaton = make_automaton(pattern, syntax, collation);
  if (recent.size() == most_kept) recent.clear();
  return recent[key] = std::move(automaton);
}

}  // namespace pg_gpu::postgres
