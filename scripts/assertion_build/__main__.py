"""Builds the server, for scripts/setup. The arguments are a major version and its folder."""

import os
import sys
import tempfile
from pathlib import Path

from debian_source import unpack_source
from scratch import output_of, run_as_command

HERE = Path(__file__).resolve().parent
# Only pg_gpu is instrumented. The server's own calls of memcpy and the like are still checked.
OPTIONS = [
    "--enable-cassert",
    "--with-icu",
    "--with-lz4",
    "--without-readline",
    "--without-zlib",
    "CFLAGS=-Og -g1 -fno-omit-frame-pointer -pipe -w",
]


def build(major: str, prefix: Path) -> bool:
    with tempfile.TemporaryDirectory(prefix="pg_gpu.") as name:
        source = Path(name)
        unpack_source(major, source)
        output_of(["./configure", f"--prefix={prefix}", *OPTIONS], cwd=source)

        def make(folder: str, *arguments: str) -> None:
            jobs = f"--jobs={len(os.sched_getaffinity(0))}"
            output_of(["make", "--silent", jobs, "-C", source / folder, *arguments])

        make("src/backend", "generated-headers")
        # Not through configure: the clients, and extensions' builds, are to have none of this.
        runtime = f"LDFLAGS_EX=-fsanitize=address {HERE / 'sanitizer_options.c'}"
        make("src/backend", f"PROFILE=-DUSE_VALGRIND -I{HERE}", runtime)
        make(".", "install")
        make("contrib", "install")
    return True


if __name__ == "__main__":
    run_as_command(lambda: build(sys.argv[1], Path(sys.argv[2])))
