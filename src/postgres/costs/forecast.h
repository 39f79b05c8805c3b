#pragma once

// Predicts times, from the models and a statement's record.

#include "cost/experience.h"
#include "cost/fit.h"
#include "postgres/costs/records.h"
#include "postgres/executor/fragment_plan.h"
#include "postgres/heap/run_input.h"

namespace pg_gpu::postgres {

struct Forecast {
  StatementRecord record;
  cost::Prospects prospects;  // With no time for reading.

  double host_factor = 0;  // See StatementRecord.

  cost::Choice choice() const { return choose(record.experience, prospects); }
};

// Whether there is a host device beside a GPU, and this session allows it.
bool may_use_host();

// By the learned model, and by how that erred for the last statement of the same kin.
double modelled_ms(StatementKey kin, cost::Place place, const cost::Work& work);
void note_error(StatementKey kin, cost::Place place, const cost::Sample& sample);

// With a result of that many rows, if the plan is one fragment.
cost::Work with_result(const Outlook& outlook, double rows);

// With what is remembered of its device plan, if anything.
Forecast forecast_of(StatementKey key, double modelled_native_ms);
Forecast forecast_of(const Outlook& outlook);

// Of reading that share of an input's table.
cost::Work heap_reading(const PlannedInput& planned, const RunInput& input, double share);
// The predicted time for reading what the cache lacks. Throws PostgresError.
double heap_reading_ms(const FragmentPlan& fragment, std::span<const RunInput> inputs);

}  // namespace pg_gpu::postgres
