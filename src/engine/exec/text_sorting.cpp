#include "engine/exec/text_sorting.h"

#include <algorithm>
#include <numeric>

#include "engine/exec/download.h"
#include "engine/exec/text_order.h"
#include "engine/storage/working_memory.h"

namespace pg_gpu::engine {
namespace {

using device::Buffer;
using kernel::u32;
using kernel::u64;
using kernel::WeightWords;
using Numbers = std::vector<u32>;

// The backend sorts these sooner than it would weigh the characters.
constexpr u32 few_texts = 256;
// Texts that are alike for longer than this are undecided.
constexpr u32 most_weights = 128;

class Sorter {
 public:
  Sorter(Context& context, plan::Collation collation) : context_(context), collation_(collation) {}

  TextList sorted(const TextList& texts, u32 longest_text) {
    TextList all;
    if (texts.size > few_texts && context_.weights(collation_) != 0 &&
        within_memory(context_.queue(), [&] { all = sorted_by_weights(texts, longest_text); })) {
      return all;
    }
    return sorted_on_host(texts);
  }

  TextList merged(const TextList& old_texts, const TextList& new_texts) {
    if (old_texts.size == 0) return new_texts;
    if (old_texts.size < new_texts.size) return merged(new_texts, old_texts);
    if (new_texts.size == 0) return old_texts;
    const Buffer places = upload(places_among(old_texts, new_texts));
    const TextList all = allocate_list(old_texts.size + new_texts.size);
    context_.queue().for_each_row(
        kernel::MergeTexts{old_texts.data(), new_texts.data(), places.data<u32>(), new_texts.size,
                           all.data()},
        all.size);
    return all;
  }

  template <typename T>
  Buffer upload(const std::vector<T>& values) {
    Buffer buffer = context_.memory().allocate(values.size() * sizeof(T));
    context_.queue().upload(buffer.data(), values.data(), buffer.size());
    return buffer;
  }

 private:
  TextList allocate_list(u32 size) {
    return {context_.memory().allocate(size * sizeof(u64)), size};
  }

  // Those that `order` names, from its place `first` on.
  TextList picked(const TextList& texts, const Buffer& order, u32 first, u32 count) {
    const TextList some = allocate_list(count);
    context_.queue().for_each_row(kernel::GatherRows{{{texts.data(), some.data(), sizeof(u64)}},
                                                     1,
                                                     order.data<u32>(),
                                                     first,
                                                     nullptr,
                                                     count},
                                  count);
    return some;
  }

  TextList picked(const TextList& texts, const Numbers& order) {
    return picked(texts, upload(order), 0, order.size());
  }

  column::Column fetch(const TextList& texts) {
    const auto stored =
        std::make_shared<const StoredColumn>(column_of(texts, {plan::Kind::text}, 0));
    return std::move(download(context_, {texts.size, {stored}}).columns[0]);
  }

  TextList sorted_on_host(const TextList& texts) {
    if (texts.size <= 1) return texts;
    const column::Column fetched = fetch(texts);
    // The request to the backend has them twice more.
    constexpr u64 bytes_beside_a_text = 96;
    context_.memory().check_host_bytes(3 * fetched.texts.bytes.size() +
                                       texts.size * bytes_beside_a_text);
    std::vector<std::string_view> views(texts.size);
    for (u32 i = 0; i < texts.size; ++i) views[i] = fetched.text(i).value();
    return picked(texts, order_on_host(views, collation_, context_.backend(), context_.cancel()));
  }

  TextList sorted_by_weights(const TextList& texts, u32 longest_text) {
    const auto [weighed, marked, undecided] = in_order_of_weights(texts, longest_text);
    if (undecided == 0) return weighed;
    const Buffer order =
        context_.queue().sort({{{marked.data<u64>(), 33}}}, texts.size, texts.size);
    const u32 decided = texts.size - undecided;
    const TextList others = sorted_on_host(picked(weighed, order, decided, undecided));
    return merged(picked(weighed, order, 0, decided), others);
  }

  struct Weighed {
    TextList texts;
    Buffer marked;
    u32 undecided;
  };

  Weighed in_order_of_weights(const TextList& texts, u32 longest_text) {
    device::Queue& queue = context_.queue();
    // No character has more weights than bytes.
    const u32 words = 2 + std::min(longest_text, most_weights) / WeightWords::weights_of_a_word;
    const Buffer weights = context_.memory().allocate(u64{words} * texts.size * sizeof(u64));
    const WeightWords key{weights.data<u64>(), words, texts.size};
    queue.for_each_row(kernel::WeighTexts{texts.data(), {context_.weights(collation_)}, key},
                       texts.size);
    std::vector<device::SortWord> sort_words;
    sort_words.reserve(words);
    for (u32 i = 0; i < words; ++i) sort_words.push_back({&key.at(i, 0), i == 0 ? 1 : 64});
    const Buffer order = queue.sort(sort_words, texts.size, texts.size);
    const Buffer marked = context_.memory().allocate(texts.size * sizeof(u64));
    queue.for_each_row(
        kernel::MarkUndecided{key, order.data<u32>(), marked.data<u64>(), queue.status()},
        texts.size);
    const auto undecided = static_cast<u32>(queue.take_status().produced);
    return {picked(texts, order, 0, texts.size), marked, undecided};
  }

  Bounds bounds_among(const TextList& items, const TextList& things) {
    Bounds bounds{Numbers(things.size), Numbers(things.size, items.size)};
    const u64 map = context_.weights(collation_);
    if (map == 0 && collation_ != plan::bytewise) return bounds;
    const u64 bytes = things.size * sizeof(u32);
    const Buffer least = context_.memory().allocate(bytes);
    const Buffer most = context_.memory().allocate(bytes);
    device::Queue& queue = context_.queue();
    queue.for_each_row(
        kernel::BoundPlaces{
            things.data(), items.data(), items.size, {map}, least.data<u32>(), most.data<u32>()},
        things.size);
    queue.download(bounds.least.data(), least.data(), bytes);
    queue.download(bounds.most.data(), most.data(), bytes);
    queue.wait();
    return bounds;
  }

  // Of one side of some probes, each text once: one long text may be in all of them.
  class Compared {
   public:
    Compared(Sorter& sorter, const TextList& texts, const std::vector<Probe>& probes,
             u32 Probe::* side)
        : numbers_(probes.size()) {
      std::ranges::transform(probes, numbers_.begin(), side);
      std::ranges::sort(numbers_);
      numbers_.erase(std::ranges::unique(numbers_).begin(), numbers_.end());
      fetched_ = sorter.fetch(sorter.picked(texts, numbers_));
    }

    std::string_view operator[](u32 number) const {
      return fetched_.text(std::ranges::lower_bound(numbers_, number) - numbers_.begin()).value();
    }

   private:
    Numbers numbers_;
    column::Column fetched_;
  };

  Numbers places_among(const TextList& items, const TextList& things) {
    return search_together(bounds_among(items, things), [&](const std::vector<Probe>& probes) {
      const Compared left(*this, items, probes, &Probe::item);
      const Compared right(*this, things, probes, &Probe::thing);
      const auto pair_at = [&](std::size_t i) {
        return std::array{left[probes[i].item], right[probes[i].thing]};
      };
      return are_in_order(probes.size(), pair_at, collation_, context_.backend());
    });
  }

  Context& context_;
  plan::Collation collation_;
};

}  // namespace

StoredColumn column_of(const TextList& texts, plan::Type type, std::uint32_t longest_text) {
  StoredColumn column;
  column.layout.type = type;
  column.layout.values = {{codegen::addresses.min, codegen::addresses.max, false}, sizeof(u64)};
  column.layout.longest_text = longest_text;
  column.values = texts.codes;
  return column;
}

TextList sort_texts(Context& context, const TextList& texts, std::uint32_t longest_text,
                    plan::Collation collation) {
  return Sorter(context, collation).sorted(texts, longest_text);
}

TextList merge_texts(Context& context, const TextList& old_texts, const TextList& new_texts,
                     plan::Collation collation) {
  return Sorter(context, collation).merged(old_texts, new_texts);
}

DictionaryVersion::Codes sort_dictionary(Context& context, const DictionaryVersion& dictionary,
                                         plan::Collation collation) {
  return dictionary.sorted_codes(collation, [&](const Numbers& known) {
    const u32 size = dictionary.size();
    if (size <= few_texts || (known.empty() && context.weights(collation) == 0)) {
      std::vector<std::string_view> texts(size);
      for (u32 code = 0; code < size; ++code) texts[code] = dictionary.text(code);
      return order_on_host(texts, collation, context.backend(), context.cancel());
    }
    // The texts lie in the order of their codes.
    std::vector<u64> by_code(size);
    for (u32 code = 0; code < size; ++code)
      by_code[code] = dictionary.device_texts().address() + dictionary.offset(code) + 1;
    std::vector<u64> listed = by_code;
    std::ranges::transform(known, listed.begin(), [&](u32 code) { return by_code[code]; });

    Sorter sorter(context, collation);
    const Buffer all = sorter.upload(listed);
    const auto part = [&](u32 first, u32 end) {
      return TextList{all.slice(first * sizeof(u64), (end - first) * sizeof(u64)), end - first};
    };
    const TextList sorted = sorter.merged(
        part(0, known.size()), sorter.sorted(part(known.size(), size), dictionary.longest_text()));
    context.queue().download(listed.data(), sorted.data(), size * sizeof(u64));
    context.queue().wait();
    Numbers codes(size);
    std::ranges::transform(listed, codes.begin(), [&](u64 each) {
      return std::ranges::lower_bound(by_code, each) - by_code.begin();
    });
    return codes;
  });
}

}  // namespace pg_gpu::engine
