#pragma once

// Prints a column of a device's result as its type's own functions would, but the common types
// without making a Datum or allocating.

#include <array>
#include <cstring>
#include <span>

#include "column/column.h"
#include "postgres/common/postgres.h"

extern "C" {
#include "fmgr.h"
}

namespace pg_gpu::postgres {

// One value's bytes.
struct Printed {
  static constexpr int null_length = -1;
  static constexpr int copied_at_once = 16;

  const char* bytes;  // `own`; or, only if they are more than `copied_at_once`, elsewhere.
  int length;
  std::array<char, 52> own;

  std::string_view view() const { return {bytes, static_cast<std::size_t>(length)}; }
  // Room for so many, in the current memory context unless they are few.
  char* allocate(std::size_t size);
  // They must last, unless they are few.
  void assign(std::string_view value);

  // Returns their end, past which it may write up to `copied_at_once` more. It must not be NULL.
  char* copy_to(char* target) const {
    length <= copied_at_once ? std::memcpy(target, bytes, copied_at_once)
                             : std::memcpy(target, bytes, length);
    return target + length;
  }
};

// It has no destructor, and raises errors.
class ValueOutput {
 public:
  ValueOutput(Oid type, plan::Type held_as, bool is_binary);

  // Whether it is far quicker than the type's function. A text is only copied either way.
  static bool is_quick(Oid type);

  // Prints the rows from `first` on, and returns how many: at least one, but fewer than there is
  // room for once they have taken much memory. A text is in the database's encoding, also in
  // binary.
  std::size_t print(const column::Column& column, std::size_t first, std::span<Printed> values);

  // Whether a value has nothing but letters and digits of ASCII, and these.
  static constexpr std::string_view signs_of_numbers = "+-.: ";
  bool prints_numbers() const { return way_ <= Way::timestamp; }

 private:
  enum class Way : std::uint8_t {
    boolean,
    integer,
    numeric,
    float64,
    uuid,
    date,
    timestamp,
    text,
    big_endian,
    output,
    send
  };

  void print_by_function(Printed& out, const column::Column& column, std::size_t row);

  Way way_ = Way::output;
  int bytes_ = 0;
  FmgrInfo function_{};
};

}  // namespace pg_gpu::postgres
