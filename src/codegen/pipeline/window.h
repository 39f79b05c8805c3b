#pragma once

// Code for window functions, in a pipeline whose source is the sorted rows, as one chunk.

#include <cstdint>
#include <vector>

#include "codegen/ir/scope.h"
#include "codegen/pipeline/totals.h"
#include "kernels/window.h"
#include "plan/fragment.h"

namespace pg_gpu::codegen {

// What is known of the sorted rows. Its expressions are over the pipeline's slots.
struct WindowRows {
  std::uint32_t rows = 0;
  struct Key {
    std::uint32_t words = 0;  // The first ones.
    std::uint64_t edges = 0;  // The address of its kernel::KeyEdges.
  };
  Key partition;
  Key peers;
  plan::Frame frame;
  PlacedColumn ordering;  // The frame's, if it has one.
};

// One row's view of the others. Places count from 0, and a span does not include its end.
class WindowRow {
 public:
  struct Span {
    Term start;
    Term end;
  };

  WindowRow(Scope& scope, const WindowRows& rows);

  const Term& place() const { return place_; }
  Span partition() { return equal_rows(rows_.partition); }
  Span peers() { return equal_rows(rows_.peers); }
  Span frame();
  // What is left of the frame beside the rows that it excludes, in order. None ends before its
  // start.
  std::vector<Span> frame_parts();

  // The functions that follow from places alone.
  Value ranking(const plan::WindowCall& call);
  // The place whose value lag, lead, first_value, last_value or nth_value is; NULL for none.
  Value chosen_place(const plan::WindowCall& call);
  Value percentile(const plan::WindowCall& call, const PlacedColumn& column);
  Group totals(const std::vector<kernel::TotalTree>& trees, const std::vector<Span>& spans);

 private:
  Span equal_rows(WindowRows::Key key);
  Term edge(const plan::FrameBound& bound, bool is_end);
  Term edge_at_value(const plan::Expression& limit, bool is_end);
  Value place_in_frame(Term skipped, bool from_end);
  Value ntile(const Value& buckets);
  Value positive(const plan::Expression& count);

  Scope& scope_;
  Block& block_;
  const WindowRows& rows_;
  Bounds places_;
  Term place_;
};

}  // namespace pg_gpu::codegen
