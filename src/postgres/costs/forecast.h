#pragma once

// Puts the models and a statement's record together. Nothing here raises an error.

#include "cost/experience.h"
#include "cost/fit.h"
#include "postgres/costs/records.h"

namespace pg_gpu::postgres {

// What the planner expects of a statement. Each fragment carries it, to decide again at execution.
struct Outlook {
  StatementKey key = 0;
  StatementKey kin = 0;
  double native_ms = 0;         // By the model.
  cost::Work device_work = {};  // Of all its fragments.
  double native_parts_ms = 0;   // Of the rest of the device plan.
  double kernels = 0;
  bool is_mixed = false;
  bool hides_rows = false;  // As in Findings.
  int native_jit_flags = 0;

  std::uint64_t fingerprint = 0;  // Of this fragment and its tables, whatever the constants.
};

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

void count_trial(StatementKey key, const cost::Choice& choice);

}  // namespace pg_gpu::postgres
