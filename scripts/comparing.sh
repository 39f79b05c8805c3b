# Sourced after common.sh by the scripts that compare pg_gpu with PostgreSQL at length.
# shellcheck shell=bash disable=SC2154

export PYTHONPATH=$PYTHONPATH:$root/test/server

# Exports a PG_CONFIG with pg_gpu installed: the given one if it has it, or else a new build's.
use_server_with_pg_gpu() {
  [[ ${PG_CONFIG:-} && -f $("$PG_CONFIG" --pkglibdir)/pg_gpu.so ]] && return
  "$root/scripts/setup"
  make_scratch
  PG_CONFIG=$("$root/scripts/stage" "$scratch")
  export PG_CONFIG
}
