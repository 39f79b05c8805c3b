#pragma once

// Dates and times, as PostgreSQL prints them under DateStyle ISO.

#include "kernels/calendar.h"
#include "kernels/printing/digits.h"
#include "kernels/zone.h"

namespace pg_gpu::kernel {

constexpr i64 second_microseconds = 1'000'000;
constexpr i64 day_microseconds = 86'400 * second_microseconds;

// Beyond the instants for which its changes are listed, they repeat every 400 years.
struct ListedZone {
  Zone zone;
  i64 listed_from;
  i64 listed_until;

  KERNEL_CODE i64 offset_at(i64 instant) const {
    constexpr i64 cycle = cycle_days * day_microseconds;
    if (instant >= listed_until) instant = listed_until - cycle + (instant - listed_until) % cycle;
    if (instant < listed_from) instant = listed_from + cycle - (listed_from - instant) % cycle;
    return Clocks<Zone>{zone}.offset_at(instant);
  }
};

template <typename Sink>
KERNEL_CODE void put_pair_after(Sink& sink, u8 separator, u32 number) {
  sink.put(separator);
  put_digits(sink, number, 2);
}

// With whatever `put_time` puts between the day and the era.
template <typename Sink, typename PutTime>
KERNEL_CODE void put_day(Sink& sink, i32 days, const PutTime& put_time) {
  const CivilDate date = civil_date(days);
  const u32 year = date.year > 0 ? date.year : 1 - date.year;
  year < 10'000 ? put_digits(sink, year, 4) : put_decimal(sink, year, 0);
  put_pair_after(sink, '-', date.month);
  put_pair_after(sink, '-', date.day);
  put_time();
  if (date.year <= 0) put_word(sink, " BC");
}

template <typename Sink>
KERNEL_CODE void put_date(Sink& sink, i32 days) {
  constexpr i32 infinity = 0x7fffffff;
  if (days == infinity || days == ~infinity)
    return put_word(sink, days < 0 ? "-infinity" : "infinity");
  put_day(sink, days, [] {});
}

template <typename Sink>
KERNEL_CODE void put_time(Sink& sink, u64 microseconds) {
  const auto seconds = static_cast<u32>(microseconds / second_microseconds);
  put_digits(sink, seconds / 3600, 2);
  put_pair_after(sink, ':', seconds / 60 % 60);
  put_pair_after(sink, ':', seconds % 60);
  auto fraction = static_cast<u32>(microseconds % second_microseconds);
  if (fraction == 0) return;
  u32 count = 6;
  for (; fraction % 10 == 0; fraction /= 10) --count;
  sink.put('.');
  put_digits(sink, fraction, count);
}

template <typename Sink>
KERNEL_CODE void put_offset(Sink& sink, i64 microseconds) {
  const auto seconds =
      static_cast<u32>((microseconds < 0 ? -microseconds : microseconds) / second_microseconds);
  sink.put(microseconds < 0 ? '-' : '+');
  put_digits(sink, seconds / 3600, seconds < 100 * 3600 ? 2 : 3);
  if (seconds % 3600 != 0) put_pair_after(sink, ':', seconds / 60 % 60);
  if (seconds % 60 != 0) put_pair_after(sink, ':', seconds % 60);
}

// `zone` is null for a timestamp that has none.
template <typename Sink>
KERNEL_CODE void put_timestamp(Sink& sink, i64 instant, const ListedZone* zone) {
  constexpr i64 infinity = 0x7fffffffffffffff;
  if (instant == infinity || instant == ~infinity)
    return put_word(sink, instant < 0 ? "-infinity" : "infinity");
  const i64 offset = zone != nullptr ? zone->offset_at(instant) : 0;
  const i64 local = instant + offset;
  const i64 days = local / day_microseconds - (local % day_microseconds < 0 ? 1 : 0);
  put_day(sink, static_cast<i32>(days), [&] {
    sink.put(' ');
    put_time(sink, local - days * day_microseconds);
    if (zone != nullptr) put_offset(sink, offset);
  });
}

}  // namespace pg_gpu::kernel
