#include "kernels/calendar.h"

#include <gtest/gtest.h>

#include <chrono>

namespace pg_gpu::kernel {
namespace {

TEST(Calendar, AgreesWithTheStandardLibrary) {
  using namespace std::chrono;
  const sys_days epoch = 2000y / January / 1;
  for (i32 day = -2'451'545; day < 2'000'000; day += 13) {
    const year_month_day expected = epoch + days(day);
    const CivilDate date = civil_date(day);
    ASSERT_EQ(year(date.year) / date.month / date.day, expected) << day;
    ASSERT_EQ(first_of_month(date.year, date.month), day - date.day + 1) << day;
  }
}

}  // namespace
}  // namespace pg_gpu::kernel
