#pragma once

#include <string>
#include <vector>

#include "codegen/pipeline/pipeline.h"

namespace pg_gpu::codegen {

// A kernel's text, which is the same for every device, and what it must be launched with.
struct Program {
  std::string source;
  std::vector<kernel::u64> arguments;
  std::vector<SourcePart> parts;  // Of each kernel::Chunk. There is room for one more.
  std::uint32_t counters = 0;
  std::uint32_t prefiltered_bytes = 0;  // What it reads of every row before it drops any.
};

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

  // `sink` declares the type Sink.
  Program finish(const std::string& sink);

 private:
  // Returns which steps need no more work.
  std::vector<bool> write_prefilter();
  void write_probe(const Probe& probe, std::size_t step, bool bitmap_tested);
  // The texts of a row's first candidate in the table, and of the one after `match`.
  struct Candidates {
    std::string first;
    std::string next;
  };
  Candidates by_key(const Probe& probe, const std::string& match, bool bitmap_tested);
  Candidates in_stretch(const Probe& probe, const std::string& match);
  void write_search(const Probe& probe, const std::string& match, const std::string& next);
  void write_conditions(const Probe& probe);
  void open_loop(const std::string& head);

  const Pipeline& pipeline_;
  Arguments arguments_;
  std::vector<SourcePart> parts_;
  Scope prefilter_;
  Scope consume_;
  std::uint32_t counters_ = 0;
  int open_loops_ = 0;
};

struct Described {
  ColumnLayout layout;  // How the expression's values would be stored.
  bool is_always_null;
  bool risks_width;  // Computing it from its columns may fail for a number that is too wide.
};

Described describe_value(const Pipeline& pipeline, Environment& environment,
                         const plan::Expression& expression);

inline ColumnLayout describe(const Pipeline& pipeline, Environment& environment,
                             const plan::Expression& expression) {
  return describe_value(pipeline, environment, expression).layout;
}

}  // namespace pg_gpu::codegen
