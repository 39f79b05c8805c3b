# Sourced by the scripts that run a Python module against a server with pg_gpu.
# shellcheck shell=bash
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

export PYTHONPATH=$PYTHONPATH:$root/test/server

# Builds pg_gpu, and exports the PG_CONFIG of a copy of the server that has it.
use_new_build() {
  "$root/scripts/setup"
  make_scratch
  PG_CONFIG=$("$root/scripts/stage" "$scratch")
  export PG_CONFIG
}

needs_server() { [[ ! " $* " =~ \ (-h|--help|--schema)\  ]]; }

# Runs a module with its arguments, on the server of PG_CONFIG if that has pg_gpu, or else on a new build.
run_module() {
  [[ -x $python ]] || "$root/scripts/setup"
  if needs_server "$@" && [[ ! ${PG_CONFIG:-} || ! -f $("$PG_CONFIG" --pkglibdir)/pg_gpu.so ]]; then
    use_new_build
  fi
  "$python" -m "$@"
}
