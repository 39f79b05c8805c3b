#pragma once

// Makes a segment's columns anew with the rows of some pages replaced. The other rows are copied on
// the device, all columns in one launch.

#include <span>
#include <vector>

#include "column/column.h"
#include "engine/storage/relation.h"

namespace pg_gpu::engine {

class Splice {
 public:
  // `pages` ascend. The segment has `page_count` afterwards; further ones that are not among
  // `pages` are empty.
  Splice(device::Queue& queue, const std::vector<std::uint16_t>& old_page_rows,
         std::span<const std::uint16_t> pages, std::span<const std::uint16_t> rows_of_pages,
         std::uint32_t page_count);

  const std::vector<std::uint16_t>& page_rows() const { return page_rows_; }
  std::uint32_t rows() const { return rows_; }

  // `patch` has the new rows of `pages`. Null if some value has no form on a device, or the column
  // had better be loaded anew.
  ColumnPointer apply(ColumnPointer old, const column::Column& patch,
                      const std::shared_ptr<GrowingDictionary>& dictionary);
  // Only this fills the columns that `apply` has returned.
  void finish();

 private:
  struct Stretch {
    std::uint32_t from;
    std::uint32_t to;
    std::uint32_t rows;
  };
  // The codes of one part of a column, which are yet to be copied.
  struct Pending {
    device::Buffer old_codes;
    device::Buffer codes;
    std::uint8_t old_bits;
    codegen::PartLayout layout;
    UInt128 shift;
    std::size_t patch_offset;  // In `patch_codes_`.
  };
  using Values = std::vector<std::optional<Int128>>;

  StoredColumn with_numbers(ColumnPointer old, const column::Column& patch);
  std::optional<StoredColumn> with_coded_texts(const StoredColumn& old,
                                               const column::Column& patch);
  void enlarge_pool(StoredColumn& column, std::uint64_t bytes);
  void point_at_patch(StoredColumn& column, const column::Column& patch, std::uint64_t start);
  ColumnPointer with_shared_texts(const StoredColumn& old, const column::Column& patch);
  ColumnPointer with_plain_texts(const StoredColumn& old, const column::Column& patch);
  ColumnPointer with_compressed_texts(StoredColumn old, const column::Column& patch);
  void splice(codegen::PartLayout& part, device::Buffer& codes, const Values& values,
              device::Lifetime lifetime);

  device::Queue& queue_;
  std::vector<std::uint16_t> page_rows_;
  std::uint32_t old_rows_ = 0;
  std::uint32_t patch_rows_ = 0;
  std::uint32_t rows_ = 0;
  std::vector<Stretch> kept_;  // From the old column.
  std::vector<Stretch> patched_;
  std::vector<Pending> pending_;
  std::vector<std::byte> patch_codes_;
};

}  // namespace pg_gpu::engine
