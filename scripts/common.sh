# Sourced by the other scripts: where the tools are that scripts/setup installs.
# shellcheck shell=bash disable=SC2034

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Root runs its servers as another user, who cannot enter root's home.
if ((EUID == 0)); then
  umask 022
  tools=${PG_GPU_TOOLS:-/var/cache/pg_gpu}
else
  tools=${PG_GPU_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/pg_gpu}
fi
python=${PG_GPU_PYTHON:-$tools/venv/bin/python}
conda=$(type -P micromamba mamba conda | head -n 1) || true

# What conda-forge's compiler builds needs a newer libstdc++ than the system's server has loaded.
is_for_system_server() { [[ ${PG_CONFIG:-} == /usr/lib/postgresql/* || ${PG_CONFIG:-} == /usr/bin/* ]]; }
has_own_toolchain() { [[ -d $tools/toolchain ]] && ! is_for_system_server; }

export PATH=$tools/linters/bin:${PATH//"$tools/toolchain/bin:"/}
is_for_system_server || PATH=$tools/toolchain/bin:$PATH
export PYTHONPATH=$root/scripts:$root/bench${PYTHONPATH:+:$PYTHONPATH}

say() { printf '%s\n' "$*" >&2; }

fail() {
  say "error: $*"
  exit 1
}

# Prints the comment at the head of the script.
usage() { sed -n '2,/^[^#]/s/^# \?//p' "$0"; }

# Prints the pg_config of the first of these major versions that has its server and headers here.
find_server() {
  local major prefixes prefix
  for major; do
    prefixes=("$tools/postgresql-$major")
    has_own_toolchain || prefixes=("/usr/lib/postgresql/$major" "${prefixes[@]}")
    for prefix in "${prefixes[@]}"; do
      if [[ -x $prefix/bin/postgres && -x $prefix/bin/pg_config &&
        -f $("$prefix/bin/pg_config" --includedir-server)/postgres.h ]]; then
        echo "$prefix/bin/pg_config"
        return
      fi
    done
  done
  return 1
}

# Prints the pg_config that `scripts/setup --assert MAJOR` installs.
assertion_build() { echo "$tools/postgresql-$1-assert/bin/pg_config"; }

# Sets $scratch to a folder that the server's user can read, and that goes when the script ends.
make_scratch() {
  scratch=$(mktemp -d -t pg_gpu.XXXXXXXX)
  trap 'rm -rf "$scratch"' EXIT
  chmod 755 "$scratch"
}
