"""The passes of pytest over the server tests."""

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from checks.job import CORES, Job, Outcome, execute, recount, recount_from_junit
from checks.suites import major_version


@dataclass(frozen=True)
class Pass:
    name: str
    markers: str
    variables: Mapping[str, str] = field(default_factory=dict)


# The first two together are every test.
MIMICKING = Pass("mimicking a GPU", "not as_shipped")
AS_SHIPPED = Pass(
    "as shipped", "as_shipped", {"PG_GPU_TEST_AS_SHIPPED": "1", "PG_GPU_TEST_COMPILE": "always"}
)
IN_PIECES = Pass("in pieces", "in_pieces", {"PG_GPU_TEST_PIECE_SIZE": "64kB"})
OLDER_SERVER = Pass("what depends on the version", "older_server")


def server_job(servers: list[str], folder: Path, arguments: list[str], chosen: Pass) -> Job:
    server = servers[0 if chosen is OLDER_SERVER else -1]
    report = folder / f"server {chosen.name}.xml"
    # Each worker has a server of its own, whose engine wants some cores too.
    workers = [f"--numprocesses={CORES // 2}", "--dist=loadfile"] if CORES >= 4 else []
    pytest = [sys.executable, "-m", "pytest", "--quiet", "--tb=short", f"--junitxml={report}"]
    variables = {**chosen.variables, **os.environ, **_variables_for(server, folder)}
    variables["PG_GPU_TEST_OLDER_CONFIG"] = servers[0] if servers[0] != server else ""

    def run() -> Outcome:
        outcome = execute([*pytest, *workers, "-m", chosen.markers, *arguments], variables)
        # The user's arguments may leave a pass no test, which pytest takes for a failure.
        is_empty = re.search(r"^(\d+ deselected|no tests ran) in .*\n\Z", outcome.output, re.M)
        if is_empty and arguments and "ERROR" not in outcome.output:
            return Outcome()
        return recount_from_junit(outcome, report)

    return Job(f"pytest on PostgreSQL {major_version(server)}, {chosen.name}", run)


def mutation_job(server: str, binaries: Path, folder: Path) -> Job:
    """PG_CONFIG still names the server that the objects were compiled for."""
    build = [f"PG_CONFIG={os.environ['PG_CONFIG']}", f"CMAKE_DIR={binaries}", "TESTS=1"]

    def run() -> Outcome:
        command = [sys.executable, "test/server/mutate_protocol.py", *build]
        outcome = execute(command, _variables_for(server, folder))
        verdicts = re.findall(r"^(caught|MISSED) ", outcome.output, re.M)
        return recount(outcome, verdicts.count("caught"), verdicts.count("MISSED"))

    return Job("mutations of the cache's protocol", run)


def _variables_for(server: str, folder: Path) -> dict[str, str]:
    return {"PG_CONFIG": server, "PG_GPU_TEST_KERNEL_CACHE": str(folder / "kernels")}
