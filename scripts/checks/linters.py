"""clang-format, ruff, mypy, shellcheck, and the order of the source's folders."""

import sys
from functools import partial
from pathlib import Path

from checks.job import Job, execute


def cxx_files(*suffixes: str) -> list[Path]:
    files = (file for top in ("src", "cuda", "test", "bench") for file in Path(top).rglob("*"))
    return sorted(file for file in files if file.suffix in suffixes)


def lint_jobs() -> list[Job]:
    cxx = map(str, cxx_files(".h", ".cpp", ".cuh", ".cu"))
    shell = [str(f) for f in Path("scripts").iterdir() if f.is_file() and f.suffix in ("", ".sh")]
    shell += map(str, Path("test").rglob("*.sh"))
    commands = {
        "clang-format": ["clang-format-19", "--dry-run", "--Werror", *cxx],
        "ruff format": [sys.executable, "-m", "ruff", "format", "--diff"],
        "ruff check": [sys.executable, "-m", "ruff", "check"],
        "mypy": [sys.executable, "-m", "mypy"],
        "layering": [sys.executable, "-m", "checks.layering", "src"],
        "shellcheck": ["shellcheck", "--external-sources", ".ci/run", *shell],
    }
    return [Job(name, partial(execute, command)) for name, command in commands.items()]
