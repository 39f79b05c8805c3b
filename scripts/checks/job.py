"""A job is one program whose tests are counted."""

import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

CORES = len(os.sched_getaffinity(0))


@dataclass
class Outcome:
    output: str = ""
    passed: int = 0
    failed: int = 0
    skipped: int = 0

    def __str__(self) -> str:
        skipped = f", {self.skipped} skipped" if self.skipped else ""
        return f"{self.passed} passed, {self.failed} failed{skipped}"


@dataclass
class Job:
    name: str
    run: Callable[[], Outcome]


def execute(command: Sequence[str | Path], variables: Mapping[str, str] | None = None) -> Outcome:
    """Counts the program as one test, by its exit status."""
    done = subprocess.run(
        command,
        env={**os.environ, **(variables or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    return Outcome(done.stdout, passed=int(done.returncode == 0), failed=int(done.returncode != 0))


def recount(program: Outcome, passed: int, failed: int, skipped: int = 0) -> Outcome:
    """Counts the program's tests instead; if it failed outside of any, that is one failure."""
    return Outcome(program.output, passed, max(failed, program.failed), skipped)


def recount_from_junit(program: Outcome, report: Path) -> Outcome:
    cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
    marks = [{child.tag for child in case} for case in cases]
    failed = sum(bool(mark & {"failure", "error"}) for mark in marks)
    skipped = sum("skipped" in mark for mark in marks)
    return recount(program, len(cases) - failed - skipped, failed, skipped)
