"""GoogleTest, pg_regress and pytest."""

import re
import sys
from functools import partial
from pathlib import Path

from checks.job import CORES, Job, Outcome, execute, recount, recount_from_junit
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
    options = "-DPG_GPU_TESTS=ON -DPG_GPU_SANITIZE=address,undefined -DCMAKE_CUDA_COMPILER="
    report = folder / "sanitized.xml"

    def run() -> Outcome:
        output_of(["make", "cmake-configure", f"CMAKE_DIR={binaries}", f"CMAKE_OPTIONS={options}"])
        output_of(["cmake", "--build", binaries, "--target", "pg_gpu_tests", f"-j{CORES}"])
        tests = [f"{binaries}/pg_gpu_tests", "--gtest_brief=1", f"--gtest_output=xml:{report}"]
        return recount_from_junit(execute(tests), report)

    return Job("GoogleTest under AddressSanitizer and UBSan", run)


def regress_job(server: str, folder: Path) -> Job:
    major = _major_version(server)
    results = Path(f"build/regress-{major}")

    def run() -> Outcome:
        results.mkdir(parents=True, exist_ok=True)
        make = ["make", "installcheck", f"PG_CONFIG={server}"]
        bindir = Path(output_of([server, "--bindir"]).strip())
        with Cluster(settings_for_tests(folder / "kernels"), bindir=bindir) as cluster:
            outcome = execute(
                [*make, f"EXTRA_REGRESS_OPTS=--outputdir={results}"], cluster.environment()
            )
            if outcome.failed:
                differences = results / "regression.diffs"
                outcome.output += cluster.log()[-4000:]
                outcome.output += differences.read_text()[:20000] if differences.exists() else ""
        # PostgreSQL 16 changed how pg_regress reports.
        passed = re.findall(r"^ok |\.\.\. ok ", outcome.output, re.M)
        failed = re.findall(r"^not ok |\.\.\. FAILED", outcome.output, re.M)
        return recount(outcome, len(passed), len(failed))

    return Job(f"pg_regress on PostgreSQL {major}", run)


def server_job(server: str, oldest: str, folder: Path, arguments: list[str]) -> Job:
    major = _major_version(server)
    report = folder / f"server-{major}.xml"
    # Each worker has a server of its own, whose engine wants some cores too.
    workers = [f"--numprocesses={CORES // 2}", "--dist=loadfile"] if CORES >= 4 else []
    pytest = [sys.executable, "-m", "pytest", "--quiet", "--tb=short", f"--junitxml={report}"]
    variables = {"PG_CONFIG": server, "PG_GPU_TEST_KERNEL_CACHE": str(folder / "kernels")}
    variables["PG_GPU_TEST_OLDER_CONFIG"] = oldest if oldest != server else ""
    return Job(
        f"pytest on PostgreSQL {major}",
        lambda: recount_from_junit(execute([*pytest, *workers, *arguments], variables), report),
    )


def _major_version(server: str) -> str:
    return str(re.findall(r"\d+", output_of([server, "--version"]))[0])
