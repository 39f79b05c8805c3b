#pragma once

// Predicts times, from the models and a statement's record.

#include "cost/experience.h"
#include "cost/fit.h"
#include "postgres/cache/scan/run_input.h"
#include "postgres/costs/records.h"
#include "postgres/plan_nodes/fragment_plan.h"

namespace pg_gpu::postgres {

struct Forecast {
  StatementRecord record;
  cost::PredictedTimes predicted;  // Its reading_ms is still 0; see add_reading.

  double host_factor = 0;  // See StatementRecord.

  cost::Choice choice() const { return choose(record.experience, predicted); }
};

// Whether there is a CPU co-processor, and this session allows it.
bool may_use_host();

// Halfway between the learned model and what the last statement of the same shape suggests.
double modelled_ms(StatementKey shape_key, cost::Place place, const cost::Work& work);
void note_error(StatementKey shape_key, cost::Place place, const cost::Sample& sample);

// With a result of that many rows, if the plan is one fragment.
cost::Work with_result(const Estimate& estimate, double rows);

// With what is remembered of its device plan, if anything.
Forecast forecast_of(StatementKey key, double modelled_native_ms);
Forecast forecast_of(const Estimate& estimate);

// What each process does to read that share of an input's table.
cost::Work heap_reading(const PlannedInput& planned, const RunInput& input, double share);
void note_reading(const cost::Sample& sample);
// Of what the cache lacks. Throws PostgresError.
void add_reading(Forecast& forecast, const FragmentPlan& fragment,
                 std::span<const RunInput> inputs);

}  // namespace pg_gpu::postgres
