"""Times one query, through psql or in DuckDB."""

import csv
import io
import re
import statistics
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import duckdb

from driver.server import CORES
from scratch import Cluster, Connection, ProgramError

COUNTERS = (
    "device_runs",
    "fallbacks",
    "pages_from_cache",
    "pages_from_heap",
    "runs_in_pieces",
    "host_runs",
)


@dataclass
class Run:
    ms: float
    printed: str  # As CSV, with a header.
    stats: dict[str, int] = field(default_factory=dict)  # What it added to gpu.stats.
    error: str = ""


@dataclass
class Measurement:
    """A first run, which is interpreted and may load columns, and the warm ones after it."""

    runs: list[Run]

    def best_ms(self) -> float:
        return min(run.ms for run in self.runs[1:] or self.runs)

    def ran_on_device(self) -> bool:
        return all(run.stats["device_runs"] and not run.stats["fallbacks"] for run in self.runs[1:])

    def summary(self) -> dict[str, Any]:
        first, *warm = self.runs
        times = [run.ms for run in warm or [first]]
        summary = {"first_ms": first.ms, "median_ms": statistics.median(times), "warm_ms": times}
        return summary | ({"stats": [run.stats for run in self.runs]} if first.stats else {})


def time_in_psql(
    cluster: Cluster, database: str, query: str, warm_runs: int, offload: str | None
) -> Measurement:
    settings = {"offload": offload} if offload else {}
    runs = run_in_psql(cluster, database, [query] * (1 + warm_runs), settings)
    if error := first_error(runs):
        raise ProgramError(error)
    return Measurement(runs)


def time_in_session(
    session: Connection, query: str, warm_runs: int
) -> tuple[float, float, set[frozenset[object]]]:
    """The first time, the best one, and the answers that came. Warm runs wait for their kernels."""
    times, answers = [], set()
    for compile_mode in ["auto", *["always"] * (1 + warm_runs)]:
        session.execute(f"SET pg_gpu.compile = {compile_mode}".encode())
        started = time.perf_counter()
        cursor = session.execute(query.encode())
        times.append((time.perf_counter() - started) * 1000)
        answers.add(frozenset[object](cursor))
    return times[0], min(times), answers


def first_error(runs: list[Run]) -> str | None:
    return next((run.error for run in runs if run.error), None)


def run_in_psql(
    cluster: Cluster, database: str, queries: list[str], settings: Mapping[str, str]
) -> list[Run]:
    """Runs them in one new session. With no `settings`, the server need not have the extension."""
    counters = f"SELECT concat_ws(' ', {', '.join(COUNTERS)}) AS c FROM gpu.stats \\gset\n\\echo :c"
    show_counters = counters if settings else "\\echo"
    show_error = "\\if :ERROR\n\\echo :LAST_ERROR_MESSAGE\n\\else\n\\echo\n\\endif"
    script = "SET pg_gpu.offload = off;\n"
    script += "".join(f"SET pg_gpu.{name} = '{value}';\n" for name, value in settings.items())
    script += f"{show_counters}\n"
    for query in queries:
        script += f"\\timing on\n{query}\n;\n\\timing off\n{show_error}\n{show_counters}\n"
    options = ["--no-psqlrc", "--quiet", "--csv"]
    before, output = cluster.client("psql", *options, database=database, stdin=script).split(
        "\n", 1
    )

    runs = []
    pattern = r"(?s:(.*?))^Time: ([\d.]+) ms.*\n(.*)\n(.*)\n"
    for printed, ms, error, after in re.findall(pattern, output, re.M):
        counts = zip(COUNTERS, before.split(), after.split(), strict=False)
        runs.append(
            Run(float(ms), printed, {name: int(b) - int(a) for name, a, b in counts}, error)
        )
        before = after
    return runs


def run_natively(cluster: Cluster, database: str, queries: list[str], seconds: int) -> list[Run]:
    """Each once, and for at most so long."""
    _, *runs = run_in_psql(
        cluster, database, [f"SET statement_timeout = '{seconds}s'", *queries], {}
    )
    return runs


def compile_kernels(
    cluster: Cluster, database: str, queries: list[str], settings: Mapping[str, str]
) -> None:
    """Instead of repeating them until the background has compiled all their kernels.

    Each runs several times, since `auto` may mend its plan by the rows that earlier runs counted.
    """
    waiting = {**settings, "compile": "always"}
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(lambda query: run_in_psql(cluster, database, [query] * 5, waiting), queries))


def rate_of(printed_by_pgbench: str) -> float:
    return float(re.findall(r"^tps = ([\d.]+)", printed_by_pgbench, re.M)[0])


def time_in_duckdb(database: duckdb.DuckDBPyConnection, query: str, warm_runs: int) -> Measurement:
    runs = []
    for _ in range(1 + warm_runs):
        started = time.perf_counter()
        rows = database.execute(query).fetchall()
        ms = round((time.perf_counter() - started) * 1000, 3)
        printed = io.StringIO()
        csv.writer(printed).writerows([[column[0] for column in database.description], *rows])
        runs.append(Run(ms, printed.getvalue()))
    return Measurement(runs)
