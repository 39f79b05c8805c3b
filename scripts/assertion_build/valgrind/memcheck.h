// Stands in for Valgrind's header, and passes what the server tells Valgrind on to
// AddressSanitizer. That would otherwise see only malloc's blocks: neither pfree, nor the end of a
// chunk, nor the reset of a memory context, nor the unpinning of a buffer.
#pragma once

#include <sanitizer/asan_interface.h>

#define VALGRIND_MAKE_MEM_NOACCESS(start, size) __asan_poison_memory_region(start, size)
#define VALGRIND_MAKE_MEM_DEFINED(start, size) __asan_unpoison_memory_region(start, size)
#define VALGRIND_MAKE_MEM_UNDEFINED(start, size) __asan_unpoison_memory_region(start, size)
#define VALGRIND_MEMPOOL_ALLOC(pool, start, size) __asan_unpoison_memory_region(start, size)
#define VALGRIND_MEMPOOL_CHANGE(pool, old, start, size) __asan_unpoison_memory_region(start, size)

// The server marks what it clobbers, and it clobbers all that it frees.
#define VALGRIND_MEMPOOL_FREE(pool, start) ((void)0)
#define VALGRIND_CREATE_MEMPOOL(pool, redzone, is_zeroed) ((void)0)
#define VALGRIND_DESTROY_MEMPOOL(pool) ((void)0)

#define VALGRIND_CHECK_MEM_IS_DEFINED(start, size) ((void)0)
#define VALGRIND_COUNT_ERRORS 0
#define VALGRIND_PRINTF(...) ((void)0)
