#include "solver/formats.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "solver/error.h"

namespace pg_gpu::solver {
namespace {

using Kind = ProblemError::Kind;
using Rows = std::map<std::string, Utility>;  // By the digits of variables and values, as "01=12".

// Two of its functions have one scope, one has a tuple at the upper bound, and none has variable 2.
constexpr std::string_view wcsp =
    "name 3 3 3 10\n2 3 2\n2 0 1 1 2\n0 2 10\n1 0 4\n2 0 1 0 1\n1 0 3\n1 1 10 1\n2 9";
constexpr std::string_view uai = "MARKOV\n2\n2 3\n2\n1 0\n2 1 0\n2\n0.5 2e0\n6\n1 2\n0 4\n5 6";

Rows rows_of(Reader* read, std::string_view text) {
  Rows rows;
  read(text, [&](Numbers variables, Numbers values, Utility utility) {
    const auto name = fmt::format("{}={}", fmt::join(variables, ""), fmt::join(values, ""));
    EXPECT_TRUE(rows.emplace(name, utility).second) << name;
  });
  return rows;
}

std::string respaced(std::string_view text, std::string_view blank, std::string_view line_end) {
  std::string result;
  for (const char& each : text) {
    result += each == ' ' ? blank : each == '\n' ? line_end : std::string_view(&each, 1);
  }
  return result;
}

TEST(Formats, WcspFunctionsOfOneScopeAddUpAndTheUpperBoundForbids) {
  const Rows expected{{"01=00", 1}, {"01=01", 1}, {"01=10", 7}, {"01=11", 1},
                      {"01=12", 1}, {"1=2", 9},   {"2=0", 0},   {"2=1", 0}};
  EXPECT_EQ(rows_of(read_wcsp, wcsp), expected);
  const RowSink ignore = [](Numbers, Numbers, Utility) {};
  EXPECT_EQ(read_wcsp(wcsp, ignore), 10);
  EXPECT_EQ(read_wcsp("unreached 1 2 1 10\n2\n1 0 9 0", ignore), std::nullopt);
}

TEST(Formats, WcspCostsKeepEveryDigitOfABigint) {
  EXPECT_EQ(rows_of(read_wcsp, "p 1 2 1 9223372036854775807\n2\n1 0 9223372036854775806 1\n1 1"),
            (Rows{{"0=0", INT64_MAX - 1}, {"0=1", 1}}));
}

TEST(Formats, UaiEntriesBecomeLogarithmsWithTheLastVariableChangingFastest) {
  Rows expected{{"0=0", 0.5}, {"0=1", 2},   {"10=00", 1}, {"10=01", 2},
                {"10=11", 4}, {"10=20", 5}, {"10=21", 6}};
  for (auto& [name, entry] : expected) entry = std::log(static_cast<double>(entry));
  EXPECT_EQ(rows_of(read_uai, uai), expected);
  EXPECT_EQ(rows_of(read_uai, "Bayes" + std::string(uai.substr(6))), expected);
}

TEST(Formats, LineEndsSpacingAndAByteOrderMarkChangeNothing) {
  for (const auto& [read, text] : {std::pair(&read_wcsp, wcsp), std::pair(&read_uai, uai)}) {
    for (const char* line_end : {"\r\n", "\r", "\n\n", " \r\n\t\r\n  ", " "}) {
      for (const char* blank : {" ", "\t", "   ", "\n"}) {
        for (const std::string start : {"", "\xEF\xBB\xBF", "\r\n "}) {
          const std::string saved = start + respaced(text, blank, line_end) + line_end;
          EXPECT_EQ(rows_of(read, saved), rows_of(read, text)) << saved;
        }
      }
    }
  }
}

TEST(Formats, ATextThatIsCutShortIsRefused) {
  for (const auto& [read, text] : {std::pair(&read_wcsp, wcsp), std::pair(&read_uai, uai)}) {
    for (std::size_t size = 0; size < text.size(); ++size) {
      EXPECT_THROW(rows_of(read, text.substr(0, size)), ProblemError) << size;
    }
  }
}

TEST(Formats, ErrorsNameTheLineAndTheCauseWhateverTheLineEnds) {
  const auto expect = [](Reader* read, std::string_view text, const char* start,
                         Kind kind = Kind::malformed) {
    const auto error =
        testing::AllOf(testing::Property(&ProblemError::what, testing::StartsWith(start)),
                       testing::Field(&ProblemError::kind, kind));
    for (const char* line_end : {"\n", "\r\n", "\r"}) {
      EXPECT_THAT([&] { rows_of(read, respaced(text, " ", line_end)); },
                  testing::Throws<ProblemError>(error));
    }
  };
  expect(read_wcsp, "p 1 2 1 9\n2\n\n1 1 0 0", "line 4: expected a variable, from 0 to 0");
  expect(read_wcsp, "p 1 2 1 9\n2\n1 0 0 1\n2 5", "line 4: expected a value, from 0 to 1");
  expect(read_wcsp, "p 1 2 1 9\n2\n1 0 0 1\n1 0.5", "line 4: decimal costs are not supported");
  expect(read_wcsp, "p 1 2 1 9\n2\n2 0 0 0 0", "line 3: a function names a variable twice");
  expect(read_wcsp, "p 1 2 1 9\n2\n1 0 -1 salldiff", "line 3: global cost functions");
  expect(read_wcsp, "p 1 2 0 9\n2\n1 0 0 0", "line 3: expected the end");
  expect(read_wcsp, "p 1 2 1 9\n2\n1 0 9 0", "line 3: the problem is infeasible", Kind::infeasible);
  expect(read_wcsp, "p 2 5000 1 9\n5000 5000\n2 0 1 0 0", "line 3: the functions have over",
         Kind::too_large);
  expect(read_wcsp, uai, "line 1: the text seems to be in the UAI format");
  expect(read_uai, wcsp, "line 1: the text seems to be in the WCSP format");
  expect(read_uai, "MARKOV\n# sizes\n1", "line 2: comments are not supported");
  expect(read_uai, "MARKOV\n1\n2\n1\n1 0\n3", "line 6: expected the number of a table's entries");
  expect(read_uai, "MARKOV\n1\n2\n1\n1 0\n2\n0,5 1", "line 7: expected an entry");
  expect(read_uai, "MARKOV\n1\n2\n1\n1 0\n2\n1 -1", "line 7: negative entries");
  expect(read_uai, "MARKOV\n1\n2\n1\n1 0\n2\n1\n", "line 7: the text ends before an entry");
}

}  // namespace
}  // namespace pg_gpu::solver
