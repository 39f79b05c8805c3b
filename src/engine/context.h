#pragma once

#include <any>
#include <functional>
#include <list>
#include <map>
#include <stop_token>
#include <vector>

#include "codegen/kernel_writer.h"
#include "device/tracing_queue.h"
#include "engine/batches.h"
#include "engine/engine.h"
#include "engine/flow.h"
#include "engine/idle_queue.h"

namespace pg_gpu::engine {

// The questions that only the backend can answer.
struct Backend {
  // With none, texts sort by their bytes under every collation.
  std::function<std::vector<std::uint32_t>(protocol::RankTexts)> rank;
  std::function<column::Batch(protocol::Compute)> compute;
  // With none, the run must fit the memory at once.
  std::function<void(protocol::ResultRows)> deliver = nullptr;
  std::function<void(protocol::Phase)> report = [](protocol::Phase /*phase*/) {};
  std::function<column::Batch(protocol::WantRows)> more_rows = nullptr;
  device::CompilerPool::Urgency urgency = device::CompilerPool::Urgency::query;
};

// Where a launch's rows go; see kernel::Launch.
struct SinkTarget {
  kernel::u64* groups = nullptr;
  std::uint64_t capacity = 0;
  std::uint64_t row_limit = 0;
};

// What the operators of one run work with.
//
// A kernel's text depends on the results of those before it, so a new query would compile them one
// after another. Instead, a run that must wait for one first has the fragment gone through by a
// second, guessing context. That runs nothing: it is told what the first has learnt so far, goes on
// with estimates, and has every kernel compiled that it meets.
class Context final : public codegen::Environment {
 public:
  // Goes through the whole fragment.
  using Walk = std::function<void(Context&)>;

  Context(Engine& engine, Processor& processor, device::Queue& queue, const protocol::Run& request,
          const Backend& backend, std::stop_token cancel, Walk walk);

  // What is placed or kept while this lasts goes with it.
  class Scope {
   public:
    explicit Scope(Context& context);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Context& context_;
    std::size_t placed_;
    std::size_t kept_;
  };

  // From now on the run has that much of the device's memory and of the host's. It is long, so it
  // waits for its kernels and guesses none.
  void work_in_pieces(std::uint64_t device_bytes, std::uint64_t host_bytes);

  // All that a run finds out from the device or the backend must come through here.
  template <typename Find, typename Guess>
  std::invoke_result_t<Find> learn(const Find& find, const Guess& guess) {
    using Found = std::invoke_result_t<Find>;
    if (!walk_ && !is_guessing()) return find();
    if (!is_guessing()) return std::any_cast<Found>(learnt_.emplace_back(find()));
    if (told_ < learnt_.size()) return std::any_cast<Found>(learnt_[told_++]);
    return guess();
  }

  column::Batch compute_in_backend(protocol::Compute question) const {
    return backend_.compute(std::move(question));
  }
  device::Queue& queue() { return *queue_; }
  device::Buffer allocate(std::size_t bytes) {
    return queue_->allocate(bytes, device::Lifetime::work);
  }
  device::Buffer allocate_cleared(std::size_t bytes);
  // Until the run ends, since the addresses of texts may outlive the columns that hold them.
  void keep(std::shared_ptr<const void> texts) { kept_.push_back(std::move(texts)); }
  // As much memory as an operator may take merely to save time.
  std::uint64_t spare_bytes() const { return device_bytes_ / 16; }
  // About how many threads' work the device does in the time that one takes for its own.
  std::uint32_t parallelism() const;
  // Throws unless the run may keep that much in host memory.
  void check_host_bytes(std::uint64_t bytes);

  // Runs a flow's program over at most `most_rows` of its source, and waits. Throws on all faults
  // but those of the sink.
  kernel::Status launch(const Flow& flow, const codegen::Program& program, SinkTarget sink,
                        std::uint64_t most_rows = UINT64_MAX);
  // For a step that reads what was placed.
  void for_each_row(const device::RowStep& step, std::uint32_t rows);

  std::string trace() const { return request_.trace ? tracing_.report() : ""; }

  bool hides_rows() const { return request_.fragment.hides_rows; }
  bool counts_rows() const { return request_.count_rows; }
  bool samples_filters() const { return request_.samples_filters; }
  std::vector<std::uint64_t> operator_rows;
  protocol::Compilations compilations;

  const plan::Value& parameter(std::uint32_t index) const override {
    const auto computed = computed_.find(index);
    return computed != computed_.end() ? computed->second : request_.parameters.at(index);
  }
  void set_parameter(std::uint32_t index, plan::Value value) {
    computed_[index] = std::move(value);
  }
  // The first of that many numbers that no other parameter has.
  std::uint32_t spare_parameters(std::uint32_t count) { return spare_parameter_ -= count; }
  std::uint64_t place(std::span<const std::byte> bytes) override;
  DictionaryVersion::Codes sorted_codes(const codegen::Dictionary& dictionary,
                                        plan::Collation collation) override;
  bool sorts_before(std::string_view left, std::string_view right,
                    plan::Collation collation) override;

 private:
  bool is_guessing() const { return queue_ == &idle_; }
  void guess_ahead();
  void compile_ahead(const std::string& source);
  kernel::Status run(const Flow& flow, const codegen::Program& program, SinkTarget sink,
                     const std::vector<Batch>& batches);
  std::shared_ptr<const device::Kernel> kernel_for(const std::string& source);
  void upload_placed();
  std::vector<std::uint32_t> sort_by_bytes(const codegen::Dictionary& dictionary);
  std::vector<std::uint32_t> sort_in_backend(const codegen::Dictionary& dictionary,
                                             plan::Collation collation);

  Engine& engine_;
  Processor& processor_;
  device::TracingQueue tracing_;
  IdleQueue idle_;
  device::Queue* queue_;
  const protocol::Run& request_;
  const Backend& backend_;
  std::stop_token cancel_;
  device::CompilerPool::Clock::time_point patient_until_;
  Walk walk_;
  std::uint64_t device_bytes_;
  device::Lease host_bytes_;
  std::uint64_t most_piece_bytes_ = 0;  // On the host; 0 unless it works in pieces.
  int guesses_ = 0;
  std::list<device::CompilerPool::Claim> guessed_;
  std::vector<std::any> learnt_;
  std::size_t told_ = 0;
  std::map<std::uint32_t, plan::Value> computed_;
  std::uint32_t spare_parameter_ = UINT32_MAX;
  std::vector<device::Buffer> placed_;
  // Small things are placed end to end, and go up together before the next launch.
  device::Buffer room_to_place_;
  std::vector<std::byte> waiting_;  // For the start of that room.
  std::vector<std::shared_ptr<const void>> kept_;
};

}  // namespace pg_gpu::engine
