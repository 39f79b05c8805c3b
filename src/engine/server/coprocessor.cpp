#include "engine/server/coprocessor.h"

#include <algorithm>

#include "device/failure.h"
#include "device/host_device.h"

namespace pg_gpu::engine {
namespace {

using device::Buffer;

constexpr std::chrono::minutes idle_lifetime(5);

std::unique_ptr<device::Device> open_host(protocol::EngineSettings settings, std::uint64_t limit) {
  settings.host_mimic_gpu = false;
  return device::open_host_device(settings, {limit, limit});
}

// Visits each with the buffer that is replaced when its contents change. That is itself, but for
// the texts to which patches add.
template <typename Visit>
void for_each_buffer_on_gpu(const Relation& relation, const Visit& visit) {
  const auto offer = [&](const Buffer& buffer, const Buffer& version) {
    if (buffer.size() != 0 && !buffer.is_on_host()) visit(buffer, version);
  };
  for (const Chunk& chunk : relation.chunks) {
    offer(chunk.visible, chunk.visible);
    for (const ColumnPointer& column : chunk.columns) {
      offer(column->values, column->values);
      offer(column->representations, column->representations);
      if (!column->has_one_pool()) throw device::out_of_memory("some texts cannot be copied");
      offer(column->pool(), column->taken_text_bytes ? column->values : column->pool());
    }
  }
}

}  // namespace

Coprocessor::Coprocessor(const protocol::EngineSettings& settings, device::MemoryBudget& host,
                         device::CompilerPool& compilers)
    : host_(host),
      borrowed_(&host, host.limit() / 4),
      processor_(settings, open_host(settings, host.limit()), compilers) {
  borrowed_.reclaim_with([this] { return drop_stalest(); });
}

std::shared_ptr<device::Queue> Coprocessor::borrow_queue() {
  std::shared_ptr<device::Queue> queue = processor_.borrow_queue();
  queue->draw_on(&borrowed_);
  return queue;
}

Coprocessor::Copies Coprocessor::copies_for(const Relation& relation, device::Queue& gpu,
                                            device::Queue& own) {
  Copies needed;
  std::vector<Buffer> lacking;
  std::uint64_t bytes = 0;
  {
    const std::lock_guard lock(mutex_);
    for_each_buffer_on_gpu(
        relation, [&, now = Clock::now()](const Buffer& original, const Buffer& version) {
          const Key key{original.address(), original.size()};
          const auto [copy, is_new] = needed.try_emplace(key, Copy{version.watch(), {}, now, {}});
          if (!is_new) return;
          bytes += original.size();
          const auto kept = copies_.find(key);
          if (kept == copies_.end() || version.size() == 0 ||
              kept->second.original.lock().get() != version.data()) {
            return lacking.push_back(original);
          }
          kept->second.last_use = now;
          copy->second.buffer = kept->second.buffer;
        });
  }
  if (lacking.empty()) return needed;
  if (bytes > host_.limit() / 2) throw device::out_of_memory("the host has no room for copies");

  // All are allocated first, so that no failure leaves a download without its target.
  const auto copy_of = [&](const Buffer& original) {
    return needed.find({original.address(), original.size()});
  };
  for (const Buffer& each : lacking) {
    copy_of(each)->second.buffer = own.allocate(each.size(), device::Lifetime::work);
  }
  for (const Buffer& each : lacking) {
    gpu.download(copy_of(each)->second.buffer.data(), each.data(), each.size());
  }
  gpu.wait();
  const std::lock_guard lock(mutex_);
  for (const Buffer& each : lacking) copies_[copy_of(each)->first] = copy_of(each)->second;
  return needed;
}

std::shared_ptr<const DictionaryVersion> Coprocessor::twin_of(const DictionaryVersion& original,
                                                              device::Queue& own) {
  std::shared_ptr<const DictionaryVersion> twin = original.twin(own);
  const std::lock_guard lock(mutex_);
  copies_[{original.address_table(), 0}] = {
      original.device_texts().watch(), {}, Clock::now(), twin};
  return twin;
}

std::shared_ptr<const Relation> Coprocessor::within_reach(const Relation& relation,
                                                          device::Queue& gpu, device::Queue& own) {
  const Copies copies = copies_for(relation, gpu, own);
  const auto reachable = [&](const Buffer& buffer) {
    const auto copy = copies.find({buffer.address(), buffer.size()});
    return copy != copies.end() ? copy->second.buffer : buffer;
  };
  auto copied = std::make_shared<Relation>();
  copied->layouts = relation.layouts;
  for (codegen::ColumnLayout& layout : copied->layouts) {
    if (!layout.dictionary) continue;
    layout.dictionary = twin_of(static_cast<const DictionaryVersion&>(*layout.dictionary), own);
  }
  copied->chunks = relation.chunks;
  for (Chunk& chunk : copied->chunks) {
    chunk.visible = reachable(chunk.visible);
    for (ColumnPointer& column : chunk.columns) {
      auto copy = std::make_shared<StoredColumn>(*column);
      copy->move_to(reachable(column->values), reachable(column->representations),
                    reachable(column->pool()));
      copy->coded_by = nullptr;  // Its versions are the GPU's.
      column = std::move(copy);
    }
  }
  return copied;
}

// The copies of one relation were last used at one time, and go together.
bool Coprocessor::drop_stalest() {
  const std::lock_guard lock(mutex_);
  auto stalest = Clock::time_point::max();
  for (const auto& [key, copy] : copies_) stalest = std::min(stalest, copy.last_use);
  return std::erase_if(copies_,
                       [&](const auto& each) { return each.second.last_use == stalest; }) != 0;
}

void Coprocessor::tidy() {
  while (host_.available() < host_.limit() / 8 && drop_stalest()) {
  }
  const std::lock_guard lock(mutex_);
  std::erase_if(copies_, [oldest = Clock::now() - idle_lifetime](const auto& each) {
    return each.second.original.expired() || each.second.last_use < oldest;
  });
}

}  // namespace pg_gpu::engine
