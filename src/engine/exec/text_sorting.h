#pragma once

// Sorts and merges distinct texts that lie on the device. A collation's primary weights decide
// nearly all comparisons there. The backend sorts only the texts that tie or have a doubtful
// character, and finishes the binary searches that place them among the rest.

#include "engine/exec/context.h"
#include "engine/storage/relation.h"
#include "engine/storage/text_orders.h"

namespace pg_gpu::engine {

// As a column, which can be read at any place.
StoredColumn column_of(const TextList& texts, plan::Type type, std::uint32_t longest_text);

// None has more bytes than `longest_text`.
TextList sort_texts(Context& context, const TextList& texts, std::uint32_t longest_text,
                    plan::Collation collation);
// Of two sorted lists with no text in common.
TextList merge_texts(Context& context, const TextList& old_texts, const TextList& new_texts,
                     plan::Collation collation);

// The dictionary's codes in the order of their texts.
DictionaryVersion::Codes sort_dictionary(Context& context, const DictionaryVersion& dictionary,
                                         plan::Collation collation);

}  // namespace pg_gpu::engine
