"""GoogleTest and pg_regress."""

import os
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from checks.job import CORES, Job, Outcome, execute, recount, recount_from_junit
from crashes import faults_in
from scratch import Cluster, output_of, settings_for_tests


def unit_jobs(binaries: Path, folder: Path) -> list[Job]:
    shards = min(CORES, 8)

    def run(shard: int) -> Outcome:
        report = folder / f"unit-{shard}.xml"
        command = [
            str(binaries / "pg_gpu_tests"),
            "--gtest_brief=1",
            f"--gtest_output=xml:{report}",
        ]
        variables = {"GTEST_TOTAL_SHARDS": str(shards), "GTEST_SHARD_INDEX": str(shard)}
        return recount_from_junit(execute(command, variables), report)

    return [Job(f"GoogleTest {i + 1}/{shards}", partial(run, i)) for i in range(shards)]


def sanitized_job(folder: Path) -> Job:
    """The unit tests again, in a build of their own."""
    binaries = "build/sanitize"
    options = "-DPG_GPU_SANITIZE=address,undefined -DCMAKE_CUDA_COMPILER="
    report = folder / "sanitized.xml"

    def run() -> Outcome:
        variables = ["TESTS=1", f"CMAKE_DIR={binaries}", f"CMAKE_OPTIONS={options}"]
        output_of(["make", "cmake-configure", *variables])
        output_of(["cmake", "--build", binaries, "--target", "pg_gpu_tests", f"-j{CORES}"])
        tests = [f"{binaries}/pg_gpu_tests", "--gtest_brief=1", f"--gtest_output=xml:{report}"]
        return recount_from_junit(execute(tests), report)

    return Job("GoogleTest under AddressSanitizer and UBSan", run)


def regress_job(server: str, folder: Path, variables: Mapping[str, str]) -> Job:
    major = major_version(server)
    results = Path(f"build/regress-{major}")

    def run() -> Outcome:
        results.mkdir(parents=True, exist_ok=True)
        make = ["make", "installcheck", f"PG_CONFIG={server}"]
        bindir = Path(output_of([server, "--bindir"]).strip())
        settings = settings_for_tests(folder / "kernels", {**variables, **os.environ})
        with Cluster(settings, bindir=bindir) as cluster:
            outcome = execute(
                [*make, f"EXTRA_REGRESS_OPTS=--outputdir={results}"], cluster.environment()
            )
            if faults := faults_in(cluster.log()):
                outcome = Outcome("\n".join([outcome.output, *faults]), failed=1)
            if outcome.failed:
                differences = results / "regression.diffs"
                outcome.output += "\n" + cluster.log()[-4000:]
                outcome.output += differences.read_text()[:20000] if differences.exists() else ""
        # PostgreSQL 16 changed how pg_regress reports.
        passed = re.findall(r"^ok |\.\.\. ok ", outcome.output, re.M)
        failed = re.findall(r"^not ok |\.\.\. FAILED", outcome.output, re.M)
        return recount(outcome, len(passed), len(failed))

    return Job(f"pg_regress on PostgreSQL {major}", run)


def major_version(server: str) -> str:
    return str(re.findall(r"\d+", output_of([server, "--version"]))[0])
