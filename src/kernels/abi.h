#pragma once

// What the engine and its kernels share. The headers of this folder are freestanding: the build
// joins them into the prelude of every generated kernel, for NVRTC and for the host's compiler.

#ifdef __CUDACC__
#define KERNEL_CODE __device__ __forceinline__
// For long functions, whose copies in an unrolled loop would take most of the compiler's time.
#define KERNEL_ROUTINE static __device__ __noinline__
#else
#define KERNEL_CODE inline
#define KERNEL_ROUTINE inline
#endif

namespace pg_gpu::kernel {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using u128 = __uint128_t;
using i32 = int;
using i64 = long long;
using i128 = __int128_t;
using f32 = float;
using f64 = double;

// Work is dealt out in tiles. Every array of codes has room for a whole number of them.
constexpr u32 tile_rows = 256;

// Why a kernel stopped early. These are bits.
enum Fault : u32 {  // NOLINT(performance-enum-size): kernels OR them into a word.
  out_of_range = 1,
  division_by_zero = 2,
  too_wide = 4,
  table_full = 8,
  enough_rows = 16,
  stopped = 32,  // By a cancel, or by another thread's fault.
  set_full = 64,
  backend_error = 128,
  in_doubt = 256,
  too_long = 512,
};

struct alignas(16) Status {
  u32 cancelled;  // Set from outside while a kernel runs; the fields below start each run at 0.
  u32 faults;
  u64 produced;
  u32 paused;  // A GPU's kernel has stopped to let others in, and must be launched again.
};

// An array of codes, as column::Packed has them: a value is its code plus the base.
struct Codes {
  u64 address;
  u64 base_low;
  u64 base_high;
  u32 bits;  // Of each code, in this chunk.
};

struct ChunkHeader {
  u64 first_row;      // How many rows the chunks before this one have.
  const u8* visible;  // A bit for each row, or null if all are.
  u32 rows;
  u32 first_tile;
};

template <int parts>
struct Chunk {
  ChunkHeader header;
  Codes part[parts];
};

struct Launch {
  const void* chunks;
  u32 chunk_count;
  u32 tiles;
  Status* status;
  u64* row_counts;
  u64* groups;    // The sink's table, if it aggregates.
  u64 capacity;   // The sink's room, in rows or in groups.
  u64 row_limit;  // A sink of rows stops the kernel once it has been given more.
  // A GPU's queue fills these in.
  u32* next_tiles = nullptr;  // Where each warp has stopped.
  u64 resumes = 0;
};

template <int arguments>
struct Parameters {
  Launch launch;
  u64 argument[arguments];
};

// Devices have their addresses as plain integers, in arguments and as the values of texts.
template <typename T>
KERNEL_CODE T* at_address(u64 address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

KERNEL_CODE i128 wide(u64 low, u64 high) { return static_cast<i128>(u128{high} << 64 | low); }

}  // namespace pg_gpu::kernel
