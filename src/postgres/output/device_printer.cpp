#include "postgres/output/device_printer.h"

#include <algorithm>
#include <numeric>

#include "column/selection.h"
#include "postgres/common/guard.h"
#include "postgres/engine_client/connection.h"
#include "postgres/monitoring/counters.h"

namespace pg_gpu::postgres {
namespace {

using protocol::FailureKind;

// For each message, of which the device makes hundreds in that time.
constexpr std::chrono::seconds patience{2};

column::Batch next_rows(ResultStore& result, protocol::BatchSize size) {
  const column::Stretch stretch =
      result.next(std::min(size.rows, size.bytes * result.rows() / result.bytes() + 1));
  if (stretch.rows == 0) return {};
  return column::slice_rows(*stretch.batch, stretch.first, stretch.rows);
}

// Moves `position` past each row that it writes.
void exchange(ResultStore& result, const column::RowFormat& format, Destination& destination,
              std::uint64_t& position) {
  Connection connection(0);
  const auto wait_anew = [&] {
    connection.give_up_at(std::chrono::steady_clock::now() + patience);
  };
  wait_anew();
  connection.send(result.has_file()
                      ? protocol::Print{format, result.path(), result.stored(), position}
                      : protocol::Print{format});
  for (;; wait_anew()) {
    const protocol::Message message = connection.receive();
    if (const auto* wanted = std::get_if<protocol::WantRows>(&message)) {
      connection.send(protocol::AddRows{0, next_rows(result, wanted->size)});
      continue;
    }
    const auto* printed = std::get_if<protocol::PrintedRows>(&message);
    if (printed == nullptr) return;
    if (std::reduce(printed->sizes.begin(), printed->sizes.end(), std::uint64_t{0}) !=
            printed->bytes.size() ||
        printed->sizes.size() > result.rows() - position) {
      throw DeviceFailure{{FailureKind::internal, "the engine's reply is damaged"}};
    }
    call_postgres([&] { destination.write(printed->bytes, printed->sizes); });
    position += printed->sizes.size();
    count(Counter::printed_rows, printed->sizes.size());
  }
}

}  // namespace

bool device_can_print(const ResultStore& result, const column::RowFormat& format) {
  const auto is_given = [](const auto& field) { return field.output == kernel::Output::given; };
  if (format.fields.empty() || std::ranges::any_of(format.fields, is_given)) return false;
  return result.stored().runs.size() <= 1 ||
         (result.has_file() && std::ranges::none_of(result.stored().merge_keys, is_collated));
}

void print_on_device(ResultStore& result, const column::RowFormat& format,
                     Destination& destination) {
  std::uint64_t position = result.position();
  try {
    exchange(result, format, destination, position);
  } catch (const DeviceFailure& error) {
    call_postgres([&] {
      ereport(DEBUG1, errmsg_internal("the backend prints the other rows itself: %s",
                                      error.failure.reason.c_str()));
    });
  }
  result.seek(position);
}

}  // namespace pg_gpu::postgres
