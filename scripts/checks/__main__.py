"""Runs the jobs, one to a core, and adds up their counts."""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path

from checks.job import CORES, Job, Outcome
from checks.linters import lint_jobs
from checks.passes import AS_SHIPPED, IN_PIECES, MIMICKING, OLDER_SERVER, mutation_job, server_job
from checks.suites import regress_job, sanitized_job, unit_jobs
from checks.tidy import tidy_jobs
from scratch import ProgramError, isolate_process, temporary_folder


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("--binaries", type=Path, required=True)
    parser.add_argument("--parts", nargs="+", required=True)
    parser.add_argument("--servers", nargs="*", default=[])
    parser.add_argument("pytest_arguments", nargs="*")
    return parser.parse_args()


def choose_jobs(options: argparse.Namespace, folder: Path) -> list[Job]:
    """The long ones come first, so that the cores end together."""
    jobs = []
    pytest = partial(server_job, options.servers, folder, options.pytest_arguments)
    if "server" in options.parts:
        jobs += [pytest(MIMICKING), pytest(AS_SHIPPED)]
        jobs += [pytest(OLDER_SERVER)] if len(options.servers) > 1 else []
    if "pieces" in options.parts:
        jobs.append(pytest(IN_PIECES))
    if "mutate" in options.parts:
        jobs.append(mutation_job(options.servers[-1], options.binaries, folder))
    if "sanitize" in options.parts:
        jobs.append(sanitized_job(folder))
    if "regress" in options.parts:
        *older, newest = options.servers
        jobs.append(regress_job(newest, folder, AS_SHIPPED.variables))
        jobs += [regress_job(server, folder, {}) for server in older]
    if "unit" in options.parts:
        jobs += unit_jobs(options.binaries, folder)
    if "lint" in options.parts:
        jobs += lint_jobs()
    if "tidy" in options.parts:
        jobs += tidy_jobs(options.binaries, folder)
    return jobs


def run(job: Job) -> tuple[str, Outcome]:
    started = time.monotonic()
    try:
        outcome = job.run()
    except (ProgramError, OSError) as error:
        outcome = Outcome(str(error), failed=1)
    return f"{job.name} ({time.monotonic() - started:.0f} s): {outcome}", outcome


def run_all(jobs: list[Job], at_once: int) -> Outcome:
    total = Outcome()
    pool = ThreadPoolExecutor(at_once)
    try:
        for future in as_completed([pool.submit(run, job) for job in jobs]):
            line, outcome = future.result()
            if outcome.failed:
                print(f"\n{outcome.output}")
                total.output += f"FAILED {line}\n"
            print("FAILED" if outcome.failed else "ok    ", line, flush=True)
            total.passed += outcome.passed
            total.failed += outcome.failed
            total.skipped += outcome.skipped
    finally:
        pool.shutdown(cancel_futures=True)
    return total


if __name__ == "__main__":
    isolate_process()
    chosen = parse_options()
    # A later pass records only where it differs from an earlier one.
    lanes = 1 if "--record-places" in chosen.pytest_arguments else CORES
    try:
        with temporary_folder() as scratch_folder:
            counts = run_all(choose_jobs(chosen, scratch_folder), lanes)
    except KeyboardInterrupt:
        sys.exit(130)
    print(f"\n{counts.output}{counts}")
    sys.exit(1 if counts.failed or not counts.passed else 0)
