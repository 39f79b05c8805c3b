#include "engine/operators/text_coding.h"

#include "codegen/pipeline/kernel_writer.h"
#include "codegen/pipeline/sort_key.h"
#include "engine/exec/download.h"
#include "engine/exec/materialize.h"
#include "engine/exec/shared_texts.h"
#include "engine/operators/distinct_values.h"
#include "engine/operators/text_ranks.h"
#include "engine/storage/storage.h"
#include "engine/storage/working_memory.h"

namespace pg_gpu::engine {
namespace {

ColumnPointer coded(Context& context, const ColumnPointer& texts, std::uint32_t rows) {
  column::Column column = std::move(download(context, {rows, {texts}}).columns[0]);
  // The index, the version and the request to the backend each have the texts.
  constexpr std::uint64_t bytes_beside_a_text = 160;
  context.memory().check_host_bytes(4 * column.texts.bytes.size() + rows * bytes_beside_a_text);

  GrowingDictionary dictionary(device::Lifetime::work, false);
  std::uint16_t added = 0;
  column.values = repack(column.values, rows, [&](Int128 number) {
    if (++added == 0) context.queue().wait();  // Which throws once the run is cancelled.
    const std::string_view text =
        column.texts.at(column.coded ? column.dictionary.at(number) : number);
    return dictionary.add({&text, 1}).value()[0];
  });
  column.type = {plan::Kind::int32};
  column.coded = false;
  StoredColumn stored =
      *Storage(context.queue(), device::Lifetime::work, rows).store(column, nullptr);
  stored.layout.type = texts->layout.type;
  stored.layout.longest_text = texts->layout.longest_text;
  stored.layout.dictionary = dictionary.current(context.queue());
  context.memory().keep(stored.layout.dictionary);
  return std::make_shared<const StoredColumn>(std::move(stored));
}

void code_texts(Context& context, Flow& flow, plan::Expression& text) {
  text = flow.add_column(text);
  Table texts = distinct_values(context, {text}, flow, flow.estimated_rows);
  texts.columns.push_back(coded(context, texts.columns.front(), texts.rows));
  look_up(context, flow, {text}, std::move(texts));
  text = plan::column(flow.columns.size() - 1, text.type);
}

// Replaces the key by its rank, unless the rows are few or their weights of little use.
bool rank_on_device(Context& context, Flow& flow, plan::SortKey& key) {
  constexpr double few_rows = 2048;
  if (flow.row_bound < few_rows || context.weights(key.collation) == 0) return false;
  Flow ranked = flow;
  const plan::Expression text = ranked.add_column(key.value);
  const bool repeats = SharedTexts::of(ranked, ranked.bind(text)).has_value();
  Table table =
      repeats ? distinct_values(context, {text}, ranked, 1) : materialize(context, ranked);
  ColumnPointer ranks = rank_texts(context, table.columns.back(), table.rows, key.collation);
  if (!ranks) return false;
  table.columns.push_back(std::move(ranks));
  if (repeats) {
    look_up(context, ranked, {text}, std::move(table));
  } else {
    ranked = Flow::over(std::move(table));
  }
  flow = std::move(ranked);
  key.value = plan::column(flow.columns.size() - 1, {plan::Kind::int64});
  key.collation = plan::bytewise;
  return true;
}

}  // namespace

bool must_be_coded(Context& context, const Flow& flow, const plan::SortKey& key) {
  if (key.value.type.kind != plan::Kind::text) return false;
  const auto layout = codegen::describe(flow.pipeline, context, flow.bind(key.value));
  return !codegen::has_sort_words(layout, key.collation);
}

void code_texts_to_sort(Context& context, Flow& flow, std::vector<plan::SortKey>& keys) {
  for (plan::SortKey& key : keys) {
    if (!must_be_coded(context, flow, key)) continue;
    if (!flow.pipeline.keeps_every_row()) flow = Flow::over(materialize(context, flow));
    bool is_ranked = false;
    within_memory(context.queue(), [&] { is_ranked = rank_on_device(context, flow, key); });
    if (!is_ranked) code_texts(context, flow, key.value);
  }
}

bool must_be_coded(Context& context, const Flow& flow, const plan::AggregateCall& call) {
  if (call.collation == plan::bytewise || !call.argument) return false;
  // Comparing texts under a collation is leakproof, but another type's operator may not be.
  const bool is_confined = context.request().fragment.hides_rows && call.argument->type.is_opaque();
  return is_confined ||
         codegen::describe(flow.pipeline, context, flow.bind(*call.argument)).is_plain_text();
}

void code_texts_to_rank(Context& context, Flow& flow, plan::AggregateCall& call) {
  if (!must_be_coded(context, flow, call)) return;
  plan::Expression& text = call.argument.value();
  if (call.filter) text = plan::only_if(*call.filter, text);
  code_texts(context, flow, text);
}

}  // namespace pg_gpu::engine
