#!/bin/sh
# A pg_gpu.host_compiler that precompiles the prelude of all kernels once, into its own folder.
set -eu
body='/^using namespace pg_gpu::kernel;$/,$'
header=${0%/*}/prelude.h

# The source is a file, which /dev/stdin opens anew.
precompile() {
  grep -q '^using namespace pg_gpu::kernel;$' /dev/stdin || return
  flags=$*
  sed "${body}d" /dev/stdin >"$header.$$" && mv "$header.$$" "$header"
  # shellcheck disable=SC2086
  c++ ${flags%% -xc++ *} -xc++-header "$header" -o "$header.$$" && mv "$header.$$" "$header.gch"
}

if [ -s /dev/stdin ] && { [ -f "$header.gch" ] || precompile "$@"; }; then
  sed -n "${body}p" | c++ -include "$header" "$@"
else
  exec c++ "$@"
fi
