#include "engine/storage/spill_space.h"

#include "column/selection.h"
#include "device/failure.h"
#include "engine/storage/storage.h"
#include "protocol/encoding.h"

namespace pg_gpu::engine {
namespace {

// A file system gives back only whole blocks.
std::uint64_t in_whole_blocks(std::uint64_t bytes) { return (bytes + 4095) / 4096 * 4096; }

}  // namespace

std::uint64_t weight_of(const column::Batch& batch) {
  std::uint64_t weight = batch.rows * weight_of_a_row;
  for (const column::Column& column : batch.columns) {
    weight += stored_bytes(column, batch.rows) + (column.coded ? column.texts.bytes.size() : 0);
  }
  return weight;
}

void SpillSpace::occupy(std::uint64_t bytes) {
  if ((occupied_ += bytes) > allowed_.limit) {
    throw device::RunFailure(protocol::FailureKind::out_of_disk,
                             "needs more temporary space than temp_file_limit allows");
  }
}

const TemporaryFile& SpillSpace::file() {
  return file_ ? *file_ : file_.emplace(TemporaryFile::create_in(allowed_.folder));
}

SpillSpace::Block::Block(SpillSpace& space, column::Batch batch)
    : space_(space), rows_(batch.rows), weight_(weight_of(batch)), lease_(space.host_) {
  // The last eighth is for results, and for the pieces on their way.
  if (lease_.try_to_reach(column::memory_of(batch), space.host_.limit() / 8)) {
    batch_ = std::make_shared<const column::Batch>(std::move(batch));
    return;
  }
  std::string bytes;
  protocol::append_encoded(bytes, batch);
  extent_ = {space.end_, bytes.size()};
  space.occupy(in_whole_blocks(extent_.size));
  space.file().write(bytes, extent_.offset);
  space.end_ += in_whole_blocks(extent_.size);
}

SpillSpace::Block::~Block() {
  const std::uint64_t room = in_whole_blocks(extent_.size);
  if (!batch_ && space_.file_ && space_.file_->discard({extent_.offset, room}))
    space_.occupied_ -= room;
}

std::shared_ptr<const column::Batch> SpillSpace::Block::read() const {
  return batch_ ? batch_ : std::make_shared<const column::Batch>(space_.file().read_batch(extent_));
}

void SpillSpace::Block::read_ahead() const {
  if (!batch_) space_.file().read_ahead(extent_);
}

}  // namespace pg_gpu::engine
