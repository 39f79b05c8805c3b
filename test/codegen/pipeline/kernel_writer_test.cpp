#include "codegen/pipeline/kernel_writer.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "codegen/backends/printer.h"
#include "support/query.h"

namespace pg_gpu::codegen {
namespace {

using plan::Function;
using support::compare;

// Keeps what would go to the device.
struct RecordingEnvironment final : Environment {
  const plan::Value& parameter(std::uint32_t index) const override {
    return query.request.parameters.at(index);
  }
  std::uint64_t place(std::span<const std::byte> bytes) override {
    placed.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return placed.size() - bytes.size();
  }
  std::shared_ptr<const std::vector<std::uint32_t>> sorted_codes(const Dictionary&,
                                                                 plan::Collation) override {
    throw std::logic_error("no column has a dictionary");
  }
  bool sorts_before(std::string_view left, std::string_view right, plan::Collation) override {
    return left < right;
  }
  std::uint64_t weights(plan::Collation /*collation*/) override { return 0; }

  support::Query query;
  std::string placed;
};

// Of a filter that uses the constant in each way that its type allows.
Program program_for(RecordingEnvironment& run, plan::Type type, const plan::Value& constant,
                    int list_length = 20) {
  ColumnLayout layout;
  layout.type = type;
  layout.values = {{0, 1'000'000, true}, 4};
  Pipeline pipeline;
  const plan::Expression column = pipeline.add_source_column(0, layout);
  const plan::Expression given = run.query.constant(type, constant);
  std::vector uses{compare(column, Function::equal, given), compare(given, Function::less, column),
                   plan::predicate(Function::in_list, {column, given, given}),
                   plan::predicate(Function::in_list, {column}),
                   type == support::text ? compare(column, Function::like, given)
                                         : compare(plan::call(Function::add, type, {column, given}),
                                                   Function::less, column)};
  uses[3].arguments.resize(1 + list_length, given);
  pipeline.add_step(Condition{plan::predicate(Function::logical_or, uses)});
  return KernelWriter(pipeline, run).finish(RowSink{});
}

void expect_one_source(plan::Type type, const std::vector<plan::Value>& constants) {
  RecordingEnvironment first_run;
  const Program first = program_for(first_run, type, constants[0]);
  for (std::size_t i = 1; i < constants.size(); ++i) {
    RecordingEnvironment run;
    const Program other = program_for(run, type, constants[i], 5'000);
    EXPECT_EQ(other.key(), first.key()) << "constant " << i;
    EXPECT_NE(other.arguments, first.arguments) << "constant " << i;
  }
}

TEST(KernelWriter, NewNumbersAndLongerListsKeepTheSource) {
  expect_one_source(support::int64, {7, 0, 1, -1, 1'000'000, 1'000'001, -2'000'000'000});
  expect_one_source(support::float64, {0.5, 0.0, -0.0, 1e300, -HUGE_VAL, std::nan("")});
  expect_one_source(support::numeric,
                    {plan::Decimal{150, 2}, plan::Decimal{0, 2}, plan::Decimal{-99'999, 2}});
}

TEST(KernelWriter, TextsGoToTheDeviceAndNeverIntoTheSource) {
  const std::string awkward = "\"); O'Brien */ {0} %s \\\\ \n#error größer";
  expect_one_source(support::text, {"plain", "", "%", awkward, std::string(1'000, 'x')});
  RecordingEnvironment run;
  EXPECT_THAT(print(program_for(run, support::text, awkward)),
              testing::Not(testing::HasSubstr("Brien")));
  EXPECT_THAT(run.placed, testing::HasSubstr(awkward));
}

}  // namespace
}  // namespace pg_gpu::codegen
