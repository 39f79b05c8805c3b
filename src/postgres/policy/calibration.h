#pragma once

namespace pg_gpu::postgres {

// Times some fragments over made-up rows, fits the models, and returns how many it timed. Throws
// DeviceFailure and PostgresError.
int calibrate();

// Has a background worker do that, unless the models have samples of the device.
void calibrate_if_new();

}  // namespace pg_gpu::postgres
