#pragma once

// The proleptic Gregorian calendar, for days counted from 2000-01-01.

#include "kernels/abi.h"

namespace pg_gpu::kernel {

struct CivilDate {
  i32 year;  // 0 is 1 BC.
  i32 month;
  i32 day;
};

// Both count years from March, which puts the leap day last, and from a multiple of 400 years that
// lies before PostgreSQL's first date, which keeps all numbers positive.
constexpr u32 cycle_days = 146097;
constexpr i32 first_year = -4800;
constexpr u32 days_before_2000 = 17 * cycle_days - 60;

KERNEL_CODE CivilDate civil_date(i32 days) {
  const u32 elapsed = static_cast<u32>(days) + days_before_2000;
  const u32 in_cycle = elapsed % cycle_days;
  const u32 years = (in_cycle - in_cycle / 1460 + in_cycle / 36524 - in_cycle / 146096) / 365;
  const u32 in_year = in_cycle - (years * 365 + years / 4 - years / 100);
  const u32 months = (in_year * 5 + 2) / 153;
  const u32 year = elapsed / cycle_days * 400 + years + (months >= 10 ? 1 : 0);
  return {static_cast<i32>(year) + first_year, static_cast<i32>((months + 2) % 12 + 1),
          static_cast<i32>(in_year - (months * 153 + 2) / 5 + 1)};
}

KERNEL_CODE i32 first_of_month(i32 year, i32 month) {
  const u32 years = year - first_year - (month <= 2 ? 1 : 0);
  const u32 months = (month + 9) % 12;
  const u32 elapsed = years * 365 + years / 4 - years / 100 + years / 400 + (months * 153 + 2) / 5;
  return static_cast<i32>(elapsed - days_before_2000);
}

}  // namespace pg_gpu::kernel
