"""Runs sqlsmith's statements over the random tables, and looks for crashes and internal errors.

sqlsmith only prints the statements. Run by itself, it would give each a second, which is too short
to compile kernels, and would not tell which statement raised an error.
"""

import re
import subprocess
import time
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing

import psycopg

from crashes import SURVIVING, CrashWatch, connect_after_recovery
from driver.progress import Progress
from offload import value
from random_sql.schema import Schema
from scratch import Cluster, Connection, ProgramError, settings_for_tests, temporary_folder

DATABASE = "postgres"
# Its statements call any function. As a plain role they cannot reach files, or end other sessions.
ROLE = "smith"
TIMEOUTS = {"off": "1s", "always": "20s"}
INTERNAL_ERROR = "XX000"
# A statement that PostgreSQL alone cannot finish, or is at fault in, says nothing about pg_gpu.
UNTELLING = (INTERNAL_ERROR, psycopg.errors.QueryCanceled.sqlstate)
DEVICE_RUNS = "SELECT device_runs FROM gpu.stats"


def run_sqlsmith(seconds: int, seed: int) -> bool:
    with temporary_folder() as kernels:
        settings = {**settings_for_tests(kernels), **SURVIVING, "jit": "off"}
        with Cluster(settings) as cluster:
            cluster.psql(f"CREATE EXTENSION pg_gpu; CREATE ROLE {ROLE};\n{Schema(seed).script()}")
            cluster.psql(f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {ROLE}")
            cluster.wait_for_engine()
            with closing(_statements(cluster, seed)) as statements:
                counts = _try_for(seconds, cluster, statements)
    print(", ".join(f"{number} {what}" for what, number in counts.items()))
    return not counts["crashes"] and not counts["internal errors"]


def _statements(cluster: Cluster, seed: int) -> Generator[str, None, None]:
    arguments = [f"--target=dbname={DATABASE}", f"--seed={seed}", "--dry-run", "--exclude-catalog"]
    with subprocess.Popen(
        ["sqlsmith", *arguments],
        env=cluster.environment(DATABASE),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as process:
        assert process.stdout
        try:
            statement = ""
            for line in process.stdout:
                statement += line
                if line.endswith(";\n"):
                    yield statement
                    statement = ""
        finally:
            process.kill()
    raise ProgramError("sqlsmith ended early")


def _try_for(seconds: int, cluster: Cluster, statements: Iterator[str]) -> Counter[str]:
    counts = Counter(dict.fromkeys(["statements", "on a device", "crashes", "internal errors"], 0))
    watch, session, reported = CrashWatch(cluster), cluster.connect(DATABASE), set()
    deadline = time.monotonic() + seconds
    with Progress("Running sqlsmith") as progress:
        while time.monotonic() < deadline:
            statement = next(statements)
            counts["statements"] += 1
            progress.update(f"{counts['statements']} statements")
            mode, native = "off", _error_of(session, statement, "off")
            if not session.closed and (not native or native.sqlstate not in UNTELLING):
                mode, runs_before = "always", value(session, DEVICE_RUNS)
                error = _error_of(session, statement, mode)
                if not session.closed:
                    counts["on a device"] += value(session, DEVICE_RUNS) > runs_before
                if error and error.sqlstate == INTERNAL_ERROR:
                    counts["internal errors"] += 1
                    if (gist := re.sub(r"\d+", "", str(error))) not in reported:
                        reported.add(gist)
                        print(f"\n-- INTERNAL ERROR: {error}\n{statement}", flush=True)
            if session.closed:
                session = connect_after_recovery(cluster, DATABASE)
            for crash in watch.new_crashes():
                counts["crashes" if mode == "always" else "crashes with off"] += 1
                print(f"\n-- CRASH with {mode}: {crash.splitlines()[0]}\n{statement}", flush=True)
    session.close()
    return counts


def _error_of(session: Connection, statement: str, mode: str) -> psycopg.Error | None:
    try:
        with session.transaction(force_rollback=True):
            session.execute(f"SET LOCAL pg_gpu.offload = {mode}; SET LOCAL ROLE {ROLE}")
            session.execute(f"SET LOCAL statement_timeout = '{TIMEOUTS[mode]}'")
            session.execute(statement)
    except psycopg.Error as error:
        return error
    return None
