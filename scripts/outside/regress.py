"""Runs PostgreSQL's regression suite with `off` and with `always`, and compares the two."""

import difflib
import shutil
import subprocess
from pathlib import Path

from crashes import SURVIVING, CrashWatch
from driver.progress import Progress
from driver.server import CORES
from outside.printed import essence
from outside.regression_suite import regression_suite
from scratch import (
    Cluster,
    ProgramError,
    give_to_server,
    pg_config,
    settings_for_tests,
    temporary_folder,
)


def compare_regress(tests: list[str], output: Path) -> bool:
    with Progress("Fetching the suite"):
        suite = regression_suite()
    if unknown := [test for test in tests if not (suite / "sql" / f"{test}.sql").exists()]:
        raise ProgramError(f"the suite has no test {unknown[0]}")
    chosen = ["test_setup", *tests] if tests else [f"--schedule={suite / 'parallel_schedule'}"]
    crashes = [crash for mode in ("off", "always") for crash in _run(suite, chosen, mode, output)]

    results = sorted((output / "off").glob("*.out"))
    found = {file.stem: _differences(file, output / "always" / file.name) for file in results}
    differing = {test: lines for test, lines in found.items() if lines}
    report = output / "differences.diff"
    report.write_text("".join(f"{line}\n" for lines in differing.values() for line in lines))
    for test, lines in differing.items():
        print(f"{test}: {sum(line.startswith('@@') for line in lines)} places differ")
    for crash in crashes:
        print(f"CRASH: {crash}")
    print(f"{len(differing)} of {len(results)} tests differ, {len(crashes)} crashes; see {report}")
    return not differing and not crashes


def _run(suite: Path, chosen: list[str], mode: str, output: Path) -> list[str]:
    """Leaves what the tests printed in a folder named after the mode, and returns the crashes."""
    program = Path(pg_config("--pgxs")).parents[1] / "test" / "regress" / "pg_regress"
    with temporary_folder() as folder, Progress(f"Running with {mode}"):
        # Some tests have the server write files there.
        results = give_to_server(folder / "results")
        settings = {**settings_for_tests(folder / "kernels"), **SURVIVING, "pg_gpu.offload": mode}
        # The suite leans on the order in which rows were inserted.
        settings["pg_gpu.host_mimic_gpu"] = "off"
        with Cluster(settings, locale="C") as cluster:
            cluster.psql("CREATE EXTENSION pg_gpu")
            cluster.wait_for_engine()
            command = [str(program), f"--bindir={cluster.bindir}", f"--outputdir={folder}"]
            command += [f"--inputdir={suite}", f"--dlpath={suite}", "--load-extension=pg_gpu"]
            command += [f"--max-connections={CORES}", *chosen]
            done = subprocess.run(
                command, env=cluster.environment(), cwd=folder, capture_output=True, check=False
            )
            # 1 says only that some output is not what PostgreSQL's authors expect.
            if done.returncode > 1:
                raise ProgramError(f"pg_regress failed:\n{(done.stdout + done.stderr).decode()}")
            shutil.rmtree(output / mode, ignore_errors=True)
            shutil.copytree(results, output / mode)
            shutil.copy(cluster.log_file, output / mode)
            crashes = CrashWatch(cluster).new_crashes()
            if not crashes:
                counts = "device_runs || ' device runs, ' || fallbacks || ' fallbacks'"
                print(f"With {mode}:", cluster.psql(f"SELECT {counts} FROM gpu.stats").strip())
            return crashes


def _differences(native: Path, offloaded: Path) -> list[str]:
    before, after = (essence(file.read_text(errors="replace")) for file in (native, offloaded))
    if before == after:
        return []
    return list(difflib.unified_diff(before, after, str(native), str(offloaded), n=8, lineterm=""))
