#pragma once

// All that a backend and the engine say to each other. A run goes:
//
//   OpenInputs -> InputsOpened      pins the cached segments, and names those that are missing
//   StoreSegment -> SegmentStored
//   AddRows                         no reply; a failure is kept and answers the next request
//   Run -> Result or Failure        before which the engine may ask RankTexts -> TextRanks,
//                                   WeighCharacters -> CharacterWeights, Compute -> Computed,
//                                   WantRows -> AddRows and WantFile -> ResultFile, and may send
//                                   ResultBlocks and Progress
//
// Later, for a large result:
//
//   Print -> Done or Failure        before which the engine may ask WantRows -> AddRows, and sends
//                                   PrintedRows
//
// A backend cancels by closing its connection.

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "column/column.h"
#include "column/row_format.h"
#include "plan/fragment.h"
#include "plan/value.h"
#include "protocol/moment.h"
#include "protocol/page_mask.h"
#include "protocol/role.h"
#include "solver/problem.h"

namespace pg_gpu::protocol {

// Both sides must have the same. Raise it with every change of a message.
inline constexpr std::uint32_t version = 19;

// Relative to the data directory, which base backups copy without this folder's contents.
inline constexpr const char* socket_path = "pg_stat_tmp/pg_gpu.socket";
inline constexpr const char* lock_path = "pg_stat_tmp/pg_gpu.lock";

// Of loading that nobody waits for. It leaves queries most of a busy core, and still
// gets done.
inline constexpr int background_niceness = 4;

enum class FailureKind : std::uint8_t {
  data_error,       // PostgreSQL may raise an error here: overflow, division by zero.
  unrepresentable,  // A value or a result that the device cannot hold.
  out_of_memory,
  out_of_disk,
  too_slow,        // The backend has given up waiting, or the native plan is sure to be quicker.
  long_recursion,  // For its time or its memory. It may be endless.
  no_device,
  internal,
};

struct Failure {
  FailureKind kind = FailureKind::internal;
  std::string reason;  // For EXPLAIN. Never holds a value from a table.
};

// Starting. The engine's standard input is a socket to its supervisor, which sends EngineSettings
// and gets DeviceStatus once the engine listens, or a Failure (no_device: do not try again). Every
// later message there, whatever its kind, is answered by Done. The engine exits when that socket
// closes.

struct EngineSettings {
  std::uint64_t token = 0;  // Tells this engine from earlier ones.
  std::string device = "auto";
  std::uint32_t host_threads = 0;       // 0: one for each core.
  std::uint64_t memory_limit = 0;       // In bytes. 0: a share of what the device has.
  std::uint64_t host_memory_limit = 0;  // Likewise.
  std::string kernel_cache;             // A folder, made if missing.
  std::string host_compiler = "c++";
  bool host_optimize = true;
  bool host_mimic_gpu = false;
  std::uint64_t shared_buffers = 0;  // The server's, in bytes.
};

struct DescribeDevice {};  // Answered by DeviceStatus. A backend's first request.

struct DeviceStatus {
  std::uint64_t token = 0;
  std::string name;
  std::string kind;           // "cuda" or "host".
  std::uint32_t threads = 0;  // Of the host device.
  std::uint64_t memory_used = 0;
  std::uint64_t memory_allowed = 0;
  std::uint64_t cache_allowed = 0;  // The most bytes that cached columns may take.
  std::uint64_t host_memory_allowed = 0;
  std::uint64_t added_rows_allowed = 0;  // The most bytes of AddRows that go to the device at once.
  bool has_coprocessor = false;  // The device is a GPU, and the host device can run fragments too.
  std::string why_no_gpu = {};   // If `auto` has settled for the host device.
  std::string why_no_compiler = {};  // If the device can only interpret.
};

// The cache. The backends know which pages of a segment are still true; the engine knows which
// segments and columns it still holds, and may drop any that no run has pinned.

struct TableKey {
  std::uint32_t tablespace = 0;
  std::uint32_t database = 0;
  std::uint32_t file = 0;

  auto operator<=>(const TableKey&) const = default;
};

struct ColumnKey {
  std::int16_t attribute = 0;
  std::uint32_t type = 0;
  std::int32_t modifier = -1;
  // Of a derived column: the text of the expression that gives it from the stored one. It comes
  // with a second, boolean column, which marks the rows where that raises an error.
  std::string derivation = {};
  bool marks_errors = false;

  auto operator<=>(const ColumnKey&) const = default;
};

struct SegmentUse {
  std::uint32_t segment = 0;
  std::uint64_t version = 0;  // Not 0. A later load has a larger one.
  PageMask masked_pages;      // Whose cached rows this run must not see.
};

struct Input {
  std::vector<plan::Type> types;  // Of the columns that a Scan yields.
  // Only for a table that may be cached; `columns` then matches `types`.
  std::optional<TableKey> table;
  std::vector<ColumnKey> columns;
  std::vector<SegmentUse> segments;

  bool counts_as_use = true;
  bool displaces = false;  // What it stores takes the place of hotter columns too.
  bool pinned = false;     // The table is never dropped to make room.
  std::uint32_t table_segments = UINT32_MAX;  // Any further ones have been cut off.
  Role role = server_role;
  Moment moment = end_of_time;  // Of the run's snapshot, or before it.
};

// For the rows that fit in no memory.
struct TemporarySpace {
  std::string folder = ".";  // Made if missing.
  std::uint64_t limit = UINT64_MAX;
};

// Begins a run, and ends an earlier one that was never Run.
struct OpenInputs {
  std::vector<Input> inputs;
  TemporarySpace space = {};
};

// A segment that is no part of the run, because the engine lacks the version or one of the columns.
struct MissingSegment {
  std::uint32_t input = 0;
  std::uint32_t segment = 0;
  std::vector<ColumnKey> held_columns;  // What it does hold of that version.
  bool is_version_held = false;
};

// Pages that were patched after the version that the run named, or after its moment, and unfilled
// ones. They are masked too. The engine holds another version than was named only if it lists the
// segment here.
struct NewerPages {
  std::uint32_t input = 0;
  std::uint32_t segment = 0;
  PageMask pages;
  PageMask unfilled =
      {};  // Those among them that lack some column's values until they are patched.
};

struct InputsOpened {
  std::vector<MissingSegment> missing;
  std::vector<NewerPages> newer = {};
};

// Caches columns of a segment of the input's table, and makes the segment part of the run, less
// `use.masked_pages`. A new version replaces an older one. Together with a MissingSegment's
// `held_columns`, if it adds to those, its columns cover the input's, and may be more.
struct StoreSegment {
  std::uint32_t input = 0;
  SegmentUse use;
  std::vector<std::uint16_t> page_rows;  // How many of the batch's rows each page gave.
  std::vector<ColumnKey> columns;
  column::Batch batch;
  // To that version or its latest patch. Pages that are masked or patched since stay unfilled.
  bool adds_columns = false;
};

struct SegmentStored {
  // Unless it is kept, it is no part of the run either.
  enum class Outcome : std::uint8_t { kept, lacks_room, lacks_base };

  Outcome outcome = Outcome::lacks_room;
  PageMask masked_pages = {};  // Which may be more than were asked for.
};

// Makes a new version of a segment from an earlier one, with the rows of some pages replaced. It is
// part of no run.
struct PatchSegment {
  TableKey table;
  std::uint32_t segment = 0;
  std::uint64_t base_version = 0;
  std::uint64_t version = 0;
  Moment moment;                         // Of the snapshots that read the pages, or after them.
  std::uint32_t page_count = 0;          // No fewer than before. New pages start out empty.
  std::vector<std::uint16_t> pages;      // In ascending order.
  std::vector<std::uint16_t> page_rows;  // For each of those.
  std::vector<ColumnKey> columns;
  column::Batch batch;
  std::vector<ColumnKey> shed_columns = {};  // Which the segment is to lose.
  std::uint64_t most_bytes = UINT64_MAX;     // That it may grow to.
};

struct SegmentPatched {
  enum class Outcome : std::uint8_t {
    kept,
    lacks_base,
    lacks_room,
    has_more_columns,  // Than were sent or shed.
  };
  Outcome outcome = Outcome::kept;  // With any other, nothing has changed.
  bool changes_form = false;        // So the table's other segments must be recoded to match.
};

// Many at a time, since a small patch costs less than a message does.
struct PatchSegments {
  std::vector<PatchSegment> patches;
};

struct SegmentsPatched {
  std::vector<SegmentPatched> outcomes;
};

// Rows for this run alone, with the input's columns.
struct AddRows {
  std::uint32_t input = 0;
  column::Batch batch;
};

struct CloseInputs {};  // Ends a run that only loads. Answered by Done or Failure.
struct Done {};

// Has the engine do now what it would soon do in the background. Answered by Done or Failure.
struct ShrinkTexts {
  TableKey table;
};

// Answered by Done.
struct DropTables {
  std::vector<TableKey> tables;
};

// Answered by CacheListing.
struct ListCache {
  std::optional<TableKey> table = {};  // Or else all.
};

struct CachedColumn {
  TableKey table;
  ColumnKey column;
  std::uint64_t bytes = 0;
  std::string encoding;
  std::uint64_t device_bytes = 0;  // The others lie in host memory.
  std::uint64_t uses = 0;
  std::vector<SegmentUse> segments;  // With no masks.
};

struct CacheListing {
  std::vector<CachedColumn> columns;
  std::uint64_t order_bytes = 0;  // Of all cached orders of texts.
};

// Running.

// When a pipeline runs as a compiled kernel, and not in the interpreter.
enum class Compile : std::uint8_t { when_hot, always, off };

struct Run {
  plan::Fragment fragment;
  std::vector<plan::Value> parameters;
  bool count_rows = false;  // For EXPLAIN ANALYZE.
  Compile compile = Compile::when_hot;
  double compile_ms = 250;  // What compiling a kernel is expected to take.
  bool trace = false;
  std::uint64_t piece_bytes = 0;  // For tests: run in pieces of this size, though all would fit.
  bool samples_filters = false;   // Finds out what share of its rows each scan's conditions pass.
  std::vector<std::uint32_t> unsent_inputs = {};  // They have more rows, for WantRows.
  std::uint64_t result_bytes = UINT64_MAX;  // What the backend may hold of the result at a time.
  bool on_host = false;        // On the CPU co-processor, unless the inputs need pieces.
  double recursion_ms = 1000;  // What each recursion may take after its first few steps.
};

enum class Phase : std::uint8_t { running, compiling, queued };

// When a run begins or ends to wait.
struct Progress {
  Phase phase = Phase::running;
};

// A batch ends soon after it has reached either.
struct BatchSize {
  std::uint64_t rows = 0;
  std::uint64_t bytes = 0;
};

// Answered by AddRows, with no rows once there are no more.
struct WantRows {
  std::uint32_t input = 0;
  BatchSize size;
};

struct RankTexts {
  plan::Collation collation = plan::bytewise;
  std::vector<std::string> texts;
  bool in_pairs =
      false;  // Only the order within each pair matters. Those that matter are distinct.
};

struct TextRanks {
  std::vector<std::uint32_t> ranks;  // For each text, how many of them sort before it.
};

struct WeighCharacters {
  plan::Collation collation;  // One that has a locale.
};

struct CharacterWeights {
  std::string map;  // A kernel::CharacterMap; or empty, if the collation turns out to have none.
};

// For a plan::Evaluate, a plan::Expand, or a window that assembles.
struct Compute {
  std::uint32_t call = 0;
  column::Batch arguments;
};

struct Computed {
  // For each row the value, and whether computing it raised an error. Of sets, for each member its
  // columns, and the number of its row of arguments.
  column::Batch results;
};

// A result that the engine or the backend cannot hold at once lies in blocks, which are encoded
// batches, none of them empty. The first come in these messages, and the backend keeps them end to
// end.
struct ResultBlocks {
  std::string bytes;
};

// The backend moves them to a temporary file, to which the engine appends the others.
struct WantFile {};
struct ResultFile {
  std::string path;
};

struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  std::uint64_t end() const { return offset + size; }
};
using Blocks = std::vector<Extent>;

// One run of blocks; or, with `merge_keys`, several sorted ones.
struct StoredRows {
  std::uint64_t rows = 0;
  std::vector<Blocks> runs = {};
  // Each is a column of the blocks, which may for that have more columns than the result.
  std::vector<plan::SortKey> merge_keys = {};
};

inline constexpr std::uint64_t unknown_rows = UINT64_MAX;

// Of a run's pipelines. One that a kernel has taken over counts for both.
struct Launches {
  std::uint32_t interpreted = 0;
  std::uint32_t compiled = 0;
  std::uint32_t compilations = 0;  // That the run has waited for.
  double compiling_ms = 0;
  double forgone_ms = 0;  // What kernels that can still come are expected to save.
};

struct Result {
  column::Batch rows;
  std::vector<std::uint64_t> input_rows;  // Visible rows of each input.
  // What each operator yielded. Without `count_rows`, only what the run happened to find out.
  std::vector<std::uint64_t> operator_rows;
  std::string trace = {};             // If asked for: where the time went.
  std::uint64_t pieces = 0;           // Handled by all operators together; 0 if all fitted at once.
  std::uint64_t temporary_bytes = 0;  // Written to a file.
  Launches launches = {};
  StoredRows stored = {};  // In place of `rows`.
  bool on_host = false;
  double copying_ms = 0;  // Of the GPU's columns, for that.
};

// Of the rows in a ResultFile, less the first few. With no path, of those that WantRows brings.
struct Print {
  column::RowFormat format;
  std::string path = {};
  StoredRows stored = {};  // Its keys need no collation.
  std::uint64_t skipped_rows = 0;
};

struct PrintedRows {
  std::string bytes;
  std::vector<std::uint32_t> sizes;
};

// Answered by solver::Solution.
struct Solve {
  solver::Problem problem;
};

using Message =
    std::variant<Failure, EngineSettings, DescribeDevice, DeviceStatus, OpenInputs, InputsOpened,
                 StoreSegment, AddRows, CloseInputs, Done, DropTables, ListCache, CacheListing, Run,
                 RankTexts, TextRanks, Result, Compute, Computed, SegmentStored, ResultBlocks,
                 Progress, Solve, solver::Solution, WantRows, PatchSegments, SegmentsPatched,
                 WeighCharacters, CharacterWeights, ShrinkTexts, WantFile, ResultFile, Print,
                 PrintedRows>;

}  // namespace pg_gpu::protocol
