#include "postgres/executor/verification.h"

#include <cmath>

#include "postgres/admin/settings.h"
#include "postgres/admin/statistics.h"
#include "postgres/common/nodes.h"
#include "postgres/costs/signature.h"

extern "C" {
#include "common/pg_prng.h"
#include "utils/datum.h"
}

namespace pg_gpu::postgres {

void Digest::add(TupleTableSlot* row, const List* targets) {
  slot_getallattrs(row);
  Signature hash;
  for (int i = 0; i < row->tts_tupleDescriptor->natts; ++i) {
    const FormData_pg_attribute* column = TupleDescAttr(row->tts_tupleDescriptor, i);
    const Datum value = row->tts_values[i];
    if (nth<TargetEntry>(targets, i)->resjunk) continue;
    hash.add(row->tts_isnull[i] ? 1 : 0);
    if (row->tts_isnull[i]) continue;
    if (column->atttypid != FLOAT4OID && column->atttypid != FLOAT8OID) {
      hash.add(datum_image_hash(value, column->attbyval, column->attlen));
      continue;
    }
    const double number =
        column->atttypid == FLOAT4OID ? DatumGetFloat4(value) : DatumGetFloat8(value);
    if (std::isfinite(number)) {
      floats += number;
      magnitude += std::abs(number) * (column->atttypid == FLOAT4OID ? 1e5 : 1);
    } else {
      hash.add(std::isnan(number) ? 0 : number < 0 ? 1 : 2);
    }
  }
  ++rows;
  exact += hash.value();
}

bool draw_for_verifying() {
  return verify_sample_rate() > 0 && pg_prng_double(&pg_global_prng_state) < verify_sample_rate();
}

void compare_digests(const Digest& device, const Digest& native) {
  constexpr double rounding = 1e-9;
  count(Counter::verified);
  if (device.rows == native.rows && device.exact == native.exact &&
      !(std::abs(device.floats - native.floats) > rounding * native.magnitude)) {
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
