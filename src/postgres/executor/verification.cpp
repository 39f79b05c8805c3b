#include "postgres/executor/verification.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "postgres/common/nodes.h"
#include "postgres/common/settings.h"
#include "postgres/common/signature.h"
#include "postgres/monitoring/counters.h"

extern "C" {
#include "common/pg_prng.h"
#include "utils/datum.h"
}

namespace pg_gpu::postgres {
namespace {

// Nothing unless the row shows a float there.
std::optional<double> float_at(const TupleTableSlot& row, const List* targets, int i) {
  if (row.tts_isnull[i] || nth<TargetEntry>(targets, i)->resjunk) return std::nullopt;
  switch (TupleDescAttr(row.tts_tupleDescriptor, i)->atttypid) {
    case FLOAT4OID: return DatumGetFloat4(row.tts_values[i]);
    case FLOAT8OID: return DatumGetFloat8(row.tts_values[i]);
    default: return std::nullopt;
  }
}

Signature hash_without_floats(const TupleTableSlot& row, const List* targets) {
  Signature hash;
  for (int i = 0; i < list_length(targets); ++i) {
    const FormData_pg_attribute* column = TupleDescAttr(row.tts_tupleDescriptor, i);
    if (nth<TargetEntry>(targets, i)->resjunk) continue;
    hash.add(row.tts_isnull[i] ? 1 : 0);
    if (row.tts_isnull[i]) continue;
    const std::optional<double> number = float_at(row, targets, i);
    if (!number) {
      hash.add(datum_image_hash(row.tts_values[i], column->attbyval, column->attlen));
    } else if (!std::isfinite(*number)) {
      hash.add(std::isnan(*number) ? 0 : *number < 0 ? 1 : 2);
    }
  }
  return hash;
}

bool is_within_rounding(const Digest::FloatSum& device, const Digest::FloatSum& native) {
  return !(std::abs(device.weighted - native.weighted) > native.tolerance);
}

}  // namespace

void Digest::add(TupleTableSlot* row, const List* targets) {
  slot_getallattrs(row);
  const Signature hash = hash_without_floats(*row, targets);
  for (int i = 0; i < list_length(targets); ++i) {
    const std::optional<double> number = float_at(*row, targets, i);
    if (!number || !std::isfinite(*number)) continue;
    const std::uint64_t drawn = Signature(hash).add(i).value();
    const double weight = 0.5 + static_cast<double>(drawn) * 0x1p-65;
    const bool is_real = TupleDescAttr(row->tts_tupleDescriptor, i)->atttypid == FLOAT4OID;
    FloatSum& sum = floats[drawn % floats.size()];
    sum.weighted += *number * weight;
    sum.tolerance += std::abs(*number) * weight * (is_real ? 1e-4 : 1e-9);
  }
  ++rows;
  exact += hash.value();
}

bool draw_for_verifying() {
  return verify_sample_rate() > 0 && pg_prng_double(&pg_global_prng_state) < verify_sample_rate();
}

void compare_digests(const Digest& device, const Digest& native) {
  count(Counter::verified);
  if (device.rows == native.rows && device.exact == native.exact &&
      std::ranges::equal(device.floats, native.floats, is_within_rounding)) {
    return;
  }
  count(Counter::differences);
  ereport(
      LOG, errmsg("pg_gpu found a difference between a device's answer and the native one"),
      errdetail("The device had " UINT64_FORMAT " rows, and the native plan " UINT64_FORMAT
                ". The native answer was returned.",
                device.rows, native.rows),
      errhint("Plans may differ in ties under a LIMIT, and in which of equal values they show."));
}

}  // namespace pg_gpu::postgres
