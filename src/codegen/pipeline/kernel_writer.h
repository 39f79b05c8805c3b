#pragma once

#include <functional>
#include <vector>

#include "codegen/pipeline/pipeline.h"

namespace pg_gpu::codegen {

// Writes a pipeline as two functions. `prefilter` sees every row of the source and has no branches:
// it takes the conditions on the source's own columns, and tests the bitmaps of the joins further
// on. `consume` does all else, for the rows that remain.
class KernelWriter {
 public:
  KernelWriter(const Pipeline& pipeline, Environment& environment);
  KernelWriter(const KernelWriter&) = delete;
  KernelWriter& operator=(const KernelWriter&) = delete;

  // In `consume`, after all steps: where the sink's code goes.
  Scope& scope() { return consume_; }

  // Sets the byte, in an array at `marks`, of the row that the last step, a Probe, has matched.
  void mark_match(std::uint64_t marks);

  Program finish(Sink sink);

 private:
  // Returns which steps need no more work.
  std::vector<bool> write_prefilter();
  void write_probe(const Probe& probe, std::size_t step, bool bitmap_tested);
  // A row's first candidate in the table, and the one after any candidate.
  struct Candidates {
    Operand first;
    std::function<Operand(const Operand&)> after;
  };
  Candidates by_key(const Probe& probe, bool bitmap_tested);
  Candidates in_stretch(const Probe& probe);
  void write_inner_loop(const Probe& probe, std::size_t step, const Candidates& candidates);
  void write_outer_loop(const Probe& probe, std::size_t step, const Candidates& candidates);
  Operand search(const Probe& probe, std::size_t step, const Candidates& candidates);
  void write_conditions(const Probe& probe, Label on_failure);
  // What to leave in order to drop the row, as it has been joined so far.
  Label row_end() const { return open_loops_.empty() ? whole_function : open_loops_.back().body; }
  void drop_unless(const Flag& flag);
  void go_on_in(Label loop, std::function<void()> advance);

  const Pipeline& pipeline_;
  Arguments arguments_;
  std::vector<SourcePart> parts_;
  Scope prefilter_;
  Scope consume_;
  std::uint32_t counters_ = 0;
  // All that follows a probe with several matches is the body of its loop.
  struct OpenLoop {
    Label loop;
    Label body;
    std::function<void()> advance;
  };
  std::vector<OpenLoop> open_loops_;
};

struct Described {
  ColumnLayout layout;  // How the expression's values would be stored.
  bool is_always_null;
  bool risks_width;  // Computing it from its columns may fail for a number that is too wide.
  bool may_doubt;
};

Described describe_value(const Pipeline& pipeline, Environment& environment,
                         const plan::Expression& expression);

inline ColumnLayout describe(const Pipeline& pipeline, Environment& environment,
                             const plan::Expression& expression) {
  return describe_value(pipeline, environment, expression).layout;
}

}  // namespace pg_gpu::codegen
