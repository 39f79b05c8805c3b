// Linked into the server, so that they hold however it is started.

#include <stdlib.h>

// A report ends the process as a crash does, and a failed assertion prints its stack. The server
// frees little before it exits, and answers a failed malloc with an error.
const char* __asan_default_options(void) {
  return "abort_on_error=1:handle_abort=1:detect_leaks=0:allocator_may_return_null=1:"
         "detect_stack_use_after_return=0:quarantine_size_mb=32:print_legend=0";
}

// From version 16 on, the server has this function itself.
__attribute__((weak)) const char* __ubsan_default_options(void) {
  const char* options = getenv("UBSAN_OPTIONS");
  return options ? options : "";
}

__attribute__((constructor)) static void set_ubsan_options(void) {
  setenv("UBSAN_OPTIONS", "abort_on_error=1:print_stacktrace=1", 0);
}
