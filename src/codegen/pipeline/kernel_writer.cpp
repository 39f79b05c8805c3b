#include "codegen/pipeline/kernel_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "codegen/expressions/lower.h"
#include "plan/traversal.h"

namespace pg_gpu::codegen {
namespace {

using plan::Expression;
using plan::Function;

constexpr const char* kernel_pattern = R"(
using namespace pg_gpu::kernel;

struct Pipeline {{
  static constexpr int arguments = {arguments};
  static constexpr int counters = {counters};
  static constexpr int fetches = {fetches};
  static constexpr int copies = {copies};
  using Chunk = pg_gpu::kernel::Chunk<{parts}>;
{sink}
  struct Prefiltered {{
{tiles}    KERNEL_CODE Prefiltered(const Chunk& chunk, u32 first){tile_loads} {{}}
  }};

  static KERNEL_CODE bool prefilter(const u64* a, Worker<counters>& worker, const Chunk& chunk,
                                const Prefiltered& in, u32 i, u32 row, bool alive) {{
{prefilter}    return {passes};
  }}

  struct Fetched {{
{codes}  }};

  static KERNEL_CODE Fetched fetch(const Chunk& chunk, u32 row) {{
    return {{{code_loads}}};
  }}

  static KERNEL_CODE void consume(const u64* a, Worker<counters>& worker, Sink& sink,
                                  const Chunk& chunk, const Fetched& in, u32 row) {{
    do {{
{consume}    {close_loops}}} while (false);
  }}
}};

KERNEL_ENTRY(Pipeline)
)";

constexpr const char* stop_if_asked = "if (worker.should_stop_matching()) return;";

// Whether it only compares columns and constants, and so is safe on rows that a step would drop.
bool cannot_fail(const Expression& expression) {
  const bool is_leaf =
      expression.function == Function::column || expression.function == Function::parameter;
  return (is_leaf || expression.type.kind == plan::Kind::boolean) &&
         expression.function != Function::checked &&
         std::all_of(expression.arguments.begin(), expression.arguments.end(), cannot_fail);
}

// A bitmap that nearly every row passes is not worth reading twice.
bool is_selective(const JoinTable& table) {
  return table.key && table.has_bitmap && table.rows < table.key->size() / 2;
}

Flag in_bitmap(Block& block, const JoinTable& table, const Term& key) {
  Arguments& arguments = block.arguments();
  const std::string bitmap = arguments.word(table.bitmap);
  const std::string value = key.word == Word::i32 ? "u32(" + key.text + ")" : key.text;
  if (table.dense) return block.test(fmt::format("bit_at({}, {})", bitmap, value));
  return block.test(
      fmt::format("in_filter({}, {}, {})", bitmap, arguments.word(table.bitmap_shift), value));
}

Flag may_match(Scope& prefilter, const Probe& probe) {
  Block& block = prefilter.block;
  auto [key, can_match] = probe.table.key->write(prefilter, probe.keys);
  if (block.may_have_failed()) {
    // The prefilter cannot return on a fault, and the key may then be anything.
    const std::string size = block.arguments().word(probe.table.key->size());
    key =
        block.define(key.word, key.bounds, fmt::format("u64({0}) < {1} ? {0} : 0", key.text, size));
  }
  return block.both(can_match, in_bitmap(block, probe.table, key));
}

void count_rows(Block& block, const Count& count) {
  block.line(fmt::format("worker.row_counts[{}] += {};", count.counter, block.guard));
}

void drop_unless(Block& block, const Flag& flag) {
  block.return_on_faults();
  if (flag != always) block.line(fmt::format("if ({}) continue;", negation(flag)));
}

}  // namespace

KernelWriter::KernelWriter(const Pipeline& pipeline, Environment& environment)
    : pipeline_(pipeline),
      prefilter_(environment, pipeline.slots(), parts_, Block(arguments_, 's'), "[i]"),
      consume_(environment, pipeline.slots(), parts_, Block(arguments_, 'v'), "") {
  const std::vector<Step>& steps = pipeline.steps();
  counters_ = std::count_if(steps.begin(), steps.end(),
                            [](const Step& step) { return std::holds_alternative<Count>(step); });
  const std::vector<bool> prefiltered = write_prefilter();
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (const auto* probe = std::get_if<Probe>(&steps[i])) {
      write_probe(*probe, i, prefiltered[i]);
    } else if (prefiltered[i]) {
      continue;
    } else if (const auto* condition = std::get_if<Condition>(&steps[i])) {
      drop_unless(consume_.block, is_true(consume_.block, lower(consume_, condition->expression)));
    } else {
      count_rows(consume_.block, std::get<Count>(steps[i]));
    }
  }
}

std::vector<bool> KernelWriter::write_prefilter() {
  const std::vector<Step>& steps = pipeline_.steps();
  Block& block = prefilter_.block;
  prefilter_.keep_only("alive");
  std::vector<bool> prefiltered(steps.size());
  bool in_order = true;  // No earlier step is left for `consume`.
  const auto may_take = [&](const Expression& expression) {
    return pipeline_.is_prefilterable(expression) && (in_order || cannot_fail(expression));
  };
  // Counts are true only if no step overtakes another.
  for (std::size_t i = 0; i < steps.size() && (in_order || counters_ == 0); ++i) {
    if (const auto* condition = std::get_if<Condition>(&steps[i])) {
      prefiltered[i] = may_take(condition->expression);
      if (prefiltered[i])
        prefilter_.keep_only(is_true(block, lower(prefilter_, condition->expression)));
      in_order = in_order && prefiltered[i];
    } else if (const auto* probe = std::get_if<Probe>(&steps[i])) {
      prefiltered[i] = !plan::keeps_unmatched(probe->kind) && is_selective(probe->table) &&
                       !probe->table.key->reads_texts() &&
                       std::all_of(probe->keys.begin(), probe->keys.end(), may_take);
      if (prefiltered[i]) {
        prefilter_.keep_only(may_match(prefilter_, *probe));
      }
      in_order = false;
    } else {
      count_rows(block, std::get<Count>(steps[i]));
      prefiltered[i] = true;
    }
  }
  return prefiltered;
}

KernelWriter::Candidates KernelWriter::by_key(const Probe& probe, const std::string& match,
                                              bool bitmap_tested) {
  Block& block = consume_.block;
  const JoinTable& table = probe.table;
  const auto [key, can_match] = table.key->write(consume_, probe.keys);
  block.return_on_faults();
  Flag may_match = bitmap_tested ? always : can_match;
  if (!bitmap_tested && table.has_bitmap && !table.has_every_key)
    may_match = block.both(may_match, in_bitmap(block, table, key));
  if (!plan::keeps_unmatched(probe.kind)) drop_unless(block, std::exchange(may_match, always));

  std::string first = fmt::format("{} ? u32({}) + 1 : 0", may_match, key.text);
  if (!table.dense) {
    const std::string slots = arguments_.word(table.slots);
    first = fmt::format("{} ? find_hashed({}, {}, {}) : 0", may_match, slots,
                        arguments_.word(table.pair_shift), key.text);
  }
  if (!table.lies_by_place) {
    const std::string place = block.define(Word::i64, {0, UINT32_MAX}, first).text;
    first = fmt::format("{0} ? element<u32>({1}, {2} - 1) : 0",
                        table.dense ? may_match : place + " != 0",
                        arguments_.word(table.first_rows), place);
  }
  const std::string next = table.unique ? "0"
                                        : fmt::format("element<u32>({}, {} - 1)",
                                                      arguments_.word(table.next_rows), match);
  return {first, next};
}

KernelWriter::Candidates KernelWriter::in_stretch(const Probe& probe, const std::string& match) {
  const Term start = lower(consume_, probe.keys.at(0)).term;
  const Term end = lower(consume_, probe.keys.at(1)).term;
  consume_.block.return_on_faults();
  const auto after = [&](const std::string& row) {
    return fmt::format("(u32({0}) < u32({1}) ? {0} + 1 : 0)", row, end.text);
  };
  return {after(start.text), after(match)};
}

void KernelWriter::write_probe(const Probe& probe, std::size_t step, bool bitmap_tested) {
  Block& block = consume_.block;
  const JoinTable& table = probe.table;
  const std::string match = match_variable(step);
  const auto [first, next] =
      table.key ? by_key(probe, match, bitmap_tested) : in_stretch(probe, match);
  block.line(fmt::format("u32 {} = {};", match, first));

  if (table.unique && !plan::keeps_unmatched(probe.kind)) {
    if (!table.dense) block.line(fmt::format("if ({} == 0) continue;", match));
    write_conditions(probe);
  } else if (probe.kind == plan::JoinKind::inner) {
    open_loop(fmt::format("for (; {0} != 0; {0} = {1})", match, next));
    write_conditions(probe);
  } else if (probe.kind == plan::JoinKind::left && !table.unique) {
    // The first round goes on even if it finds nothing.
    open_loop(fmt::format(
        "for (bool first = true; first || ({0} != 0 && ({0} = {1}) != 0); first = false)", match,
        next));
    write_search(probe, match, next);
    block.line(fmt::format("if ({} == 0 && !first) break;", match));
  } else {
    write_search(probe, match, next);
    if (probe.kind == plan::JoinKind::left || probe.kind == plan::JoinKind::any) return;
    block.line(fmt::format("if ({} {} 0) continue;", match,
                           probe.kind == plan::JoinKind::semi ? "==" : "!="));
  }
}

// Moves `match` on to the first row that meets the conditions, or to 0.
void KernelWriter::write_search(const Probe& probe, const std::string& match,
                                const std::string& next) {
  if (probe.conditions.empty()) return;
  consume_.nested(fmt::format("for (; {0} != 0; {0} = {1})", match, next), [&] {
    if (!probe.table.unique) consume_.block.line(stop_if_asked);
    write_conditions(probe);
    consume_.block.line("break;");
  });
}

void KernelWriter::write_conditions(const Probe& probe) {
  for (const Expression& condition : probe.conditions) {
    drop_unless(consume_.block, is_true(consume_.block, lower(consume_, condition)));
  }
}

// All that follows is in the loop.
void KernelWriter::open_loop(const std::string& head) {
  consume_.block.line(head + " {");
  consume_.block.line(stop_if_asked);
  ++open_loops_;
}

void KernelWriter::mark_match(std::uint64_t marks) {
  const auto& probe = std::get<Probe>(pipeline_.steps().back());
  Block& block = consume_.block;
  block.line(fmt::format("u8* mark = at_address<u8>({}) + {} - 1;", arguments_.word(marks),
                         match_variable(pipeline_.steps().size() - 1)));
  // Whoever marked this row goes on to mark all others with its key.
  if (!probe.table.unique && probe.conditions.empty())
    block.line("if (load_shared(mark) != 0) break;");
  block.line("*mark = 1;");
}

Program KernelWriter::finish(const std::string& sink) {
  std::string tiles;
  std::uint32_t prefiltered_bytes = 0;
  std::vector<std::string> tile_loads;
  for (const auto& [part, width] : prefilter_.loaded_parts()) {
    tiles += fmt::format("    Tile<{}> c{};\n", code_type(width), part);
    prefiltered_bytes += width;
    tile_loads.push_back(fmt::format("c{0}(chunk.part[{0}], first)", part));
  }
  std::string codes;
  std::vector<std::string> code_loads;
  for (const auto& [part, width] : consume_.loaded_parts()) {
    codes += fmt::format("    {} c{};\n", code_type(width), part);
    code_loads.push_back(
        fmt::format("element<{}>(chunk.part[{}].address, row)", code_type(width), part));
  }
  // A row with many columns has enough loads in flight by itself.
  const std::string& body = consume_.block.text();
  const auto lines = std::count(body.begin(), body.end(), '\n');
  const bool is_short = open_loops_ == 0 && lines < 32 && !code_loads.empty();
  const int fetches = !is_short ? 1 : code_loads.size() <= 2 ? 4 : 2;
  const bool is_tiny = lines < 8 && sink.find("TotalSink") != std::string::npos;

  std::vector<kernel::u64> words = arguments_.words();
  if (words.empty()) words.push_back(0);
  std::string source = fmt::format(
      fmt::runtime(kernel_pattern), fmt::arg("arguments", words.size()),
      fmt::arg("counters", counters_), fmt::arg("fetches", fetches),
      fmt::arg("copies", is_tiny ? fetches : 1), fmt::arg("parts", parts_.size() + 1),
      fmt::arg("sink", sink), fmt::arg("tiles", tiles),
      fmt::arg("tile_loads", (tile_loads.empty() ? "" : " : ") + joined(tile_loads)),
      fmt::arg("prefilter", prefilter_.block.text()), fmt::arg("passes", prefilter_.block.guard),
      fmt::arg("codes", codes), fmt::arg("code_loads", joined(code_loads)),
      fmt::arg("consume", body), fmt::arg("close_loops", std::string(open_loops_, '}')));
  return {std::move(source), std::move(words), parts_, counters_, prefiltered_bytes};
}

Described describe_value(const Pipeline& pipeline, Environment& environment,
                         const plan::Expression& expression) {
  Arguments arguments;
  std::vector<SourcePart> parts;
  Scope scratch(environment, pipeline.slots(), parts, Block(arguments, 'v'), "");
  plan::for_each_column(expression, [&](const Expression& column) { lower(scratch, column); });
  scratch.block.take_risk_of_width();
  const Value value = lower(scratch, expression);
  return {layout_of(scratch.block, value), value.null == always,
          scratch.block.take_risk_of_width()};
}

}  // namespace pg_gpu::codegen
