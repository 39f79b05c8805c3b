// ExpressionTranslator, for the functions that take out or replace what a regular expression
// matches. Each becomes a test of the pattern, and cuts of the text between the pattern's pieces.

#include <algorithm>
#include <numeric>

#include "postgres/common/trees.h"
#include "postgres/planner/expressions/expressions.h"
#include "postgres/planner/expressions/formulas.h"
#include "postgres/types/automaton.h"
#include "postgres/types/pattern_pieces.h"

extern "C" {
#include "utils/fmgroids.h"
}

namespace pg_gpu::postgres {
namespace {

using plan::Ends;
using plan::Expression;
using plan::Function;
using Translated = ExpressionTranslator::Translated;

constexpr plan::Type text_type{plan::Kind::text};
// Each needs two automata, and all that come after it read the text again.
constexpr std::size_t most_pieces = 9;

// The parts of a text. They mean nothing unless the pattern `is_found`.
class Match {
 public:
  using Automaton = std::function<Expression(const std::string& pattern)>;

  Match(Expression subject, PatternPieces pattern, Automaton automaton)
      : text_(std::move(subject)), pattern_(std::move(pattern)), automaton_(std::move(automaton)) {}

  const PatternPieces& pattern() const { return pattern_; }

  Expression is_found() const {
    const std::string anywhere = search().substr(pattern_.starts_text ? 0 : 1);
    return plan::predicate(Function::matches, {text_, automaton_(anywhere)});
  }
  Expression before() const { return cut(Function::cut_first, Ends::start, text_, "", search()); }
  Expression after() const { return cut_at_end(Ends::end); }
  Expression whole() const { return pattern_.ends_text ? from_start() : cut_at_end(Ends::start); }

  Expression group(std::size_t number) const {
    const std::size_t own = pattern_.groups.at(number - 1);
    Expression rest = whole();
    for (std::size_t i = 0; i <= own && i + 1 < pattern_.pieces.size(); ++i) {
      rest = cut(Function::cut_last, i == own ? Ends::start : Ends::end, rest,
                 "^" + pattern_.pieces[i] + "$", from_piece(i + 1, true));
    }
    return rest;
  }

 private:
  std::string from_piece(std::size_t first, bool ends_text) const {
    const auto& pieces = pattern_.pieces;
    std::string all = std::accumulate(pieces.begin() + static_cast<std::ptrdiff_t>(first),
                                      pieces.end(), std::string("^"));
    if (!ends_text) return all;
    // A search ends at its first match, so the rest of the text need not be read.
    const bool takes_any_rest = all.ends_with(".*") && !all.ends_with("\\.*");
    return takes_any_rest ? all.substr(0, all.size() - 2) : all + "$";
  }
  std::string search() const { return from_piece(0, pattern_.ends_text); }

  Expression from_start() const {
    return pattern_.starts_text ? text_ : cut(Function::cut_first, Ends::end, text_, "", search());
  }
  Expression cut_at_end(Ends kept) const {
    return cut(Function::cut_last, kept, from_start(), from_piece(0, true), "");
  }

  Expression cut(Function where, Ends kept, const Expression& text, const std::string& head,
                 const std::string& tail) const {
    Expression call = plan::call(where, text_type, {text, automaton_(head), automaton_(tail)});
    call.index = static_cast<std::uint32_t>(kept);
    return call;
  }

  Expression text_;
  PatternPieces pattern_;
  Automaton automaton_;
};

// Nothing if a backslash in the replacement means neither a group, the match nor itself.
Translated replaced_by(std::string_view replacement, const Match& match,
                       const std::function<Expression(const std::string&)>& literal) {
  std::vector<Expression> parts;
  if (!match.pattern().starts_text) parts.push_back(match.before());
  while (!replacement.empty()) {
    const std::size_t plain = std::min(replacement.find('\\'), replacement.size());
    const char next = replacement.size() > 1 ? replacement[1] : ' ';
    if (plain != 0 || next == '\\') {
      parts.push_back(literal(std::string(replacement.substr(0, std::max<std::size_t>(plain, 1)))));
    } else if (next == '&') {
      parts.push_back(match.whole());
    } else if (next >= '1' && next <= '0' + std::ssize(match.pattern().groups)) {
      parts.push_back(match.group(next - '0'));
    } else {
      return std::nullopt;
    }
    replacement.remove_prefix(plain != 0 ? plain : 2);
  }
  if (!match.pattern().ends_text) parts.push_back(match.after());
  if (parts.size() > most_pieces) return std::nullopt;
  if (parts.size() <= 1) return parts.empty() ? literal("") : parts.front();
  return plan::call(Function::concatenate, text_type, std::move(parts));
}

}  // namespace

bool can_extract(const TextCall& call) {
  const std::optional<std::string> pattern = constant_text(call, 1);
  if (!pattern || automaton_for(*pattern, PatternSyntax::regex, call.collation).empty())
    return false;
  const std::optional<PatternPieces> cut = pieces_of(*pattern);
  // A group that takes no part in the match is NULL for substring(), rather than empty.
  return cut && cut->pieces.size() <= most_pieces &&
         (list_length(call.arguments) == 3 ? constant_text(call, 2).has_value()
                                           : !cut->has_optional_group);
}

Translated ExpressionTranslator::extraction(Expr* expression, const TextCall& call) {
  const Translated text = visit(nth<Expr>(call.arguments, 0));
  if (!text || text->type.is_opaque() || text->type.padded_length != 0) return std::nullopt;
  const auto parameter = [&](ParameterUse use, Oid collation) {
    return [=, this](const std::string& value) {
      return add_parameter(text_constant(value.c_str()), text_type, use, collation);
    };
  };
  const Match match(*text, pieces_of(constant_text(call, 1).value()).value(),
                    parameter(ParameterUse::regex, call.collation));
  const Oid function = functions_of(as<Node>(expression)).front();
  const bool replaces = function == F_REGEXP_REPLACE_TEXT_TEXT_TEXT;
  const bool takes_group = function == F_SUBSTRING_TEXT_TEXT && !match.pattern().groups.empty();
  const Translated found = replaces      ? replaced_by(constant_text(call, 2).value(), match,
                                                       parameter(ParameterUse::value, InvalidOid))
                           : takes_group ? match.group(1)
                                         : match.whole();
  if (!found) return std::nullopt;
  require_function(function);
  return plan::call(Function::choose, text_type,
                    {match.is_found(), *found, replaces ? *text : plan::null(text_type)});
}

}  // namespace pg_gpu::postgres
