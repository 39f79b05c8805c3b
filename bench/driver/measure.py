"""Times one query, through psql or in DuckDB."""

import csv
import io
import re
import statistics
import time
from dataclasses import dataclass, field
from typing import Any

import duckdb

from scratch import Cluster

COUNTERS = ("device_runs", "fallbacks", "pages_from_cache", "pages_from_heap", "runs_in_pieces")


@dataclass
class Run:
    ms: float
    printed: str  # As CSV, with a header.
    stats: dict[str, int] = field(default_factory=dict)  # What it added to gpu.stats.


@dataclass
class Measurement:
    """A first run, which may load columns and compile kernels, and the warm ones after it."""

    runs: list[Run]

    def best_ms(self) -> float:
        return min(run.ms for run in self.runs[1:])

    def ran_on_device(self) -> bool:
        return all(run.stats["device_runs"] and not run.stats["fallbacks"] for run in self.runs[1:])

    def summary(self) -> dict[str, Any]:
        first, *warm = self.runs
        times = [run.ms for run in warm]
        summary = {"first_ms": first.ms, "median_ms": statistics.median(times), "warm_ms": times}
        return summary | ({"stats": [run.stats for run in self.runs]} if first.stats else {})


def time_in_psql(
    cluster: Cluster, database: str, query: str, warm_runs: int, offload: str | None
) -> Measurement:
    """Runs in a new session. With no `offload`, the server need not have the extension."""
    counters = f"SELECT concat_ws(' ', {', '.join(COUNTERS)}) AS c FROM gpu.stats \\gset\n\\echo :c"
    show_counters = counters if offload else "\\echo"
    one_run = f"\\timing on\n{query};\n\\timing off\n{show_counters}\n"
    script = f"SET pg_gpu.offload = '{offload or 'off'}';\n{show_counters}\n"
    script += one_run * (1 + warm_runs)
    options = ["--no-psqlrc", "--quiet", "--csv", "--set=ON_ERROR_STOP=1"]
    before, output = cluster.client("psql", *options, database=database, stdin=script).split(
        "\n", 1
    )

    runs = []
    for printed, ms, after in re.findall(r"(?s:(.*?))^Time: ([\d.]+) ms.*\n(.*)\n", output, re.M):
        counts = zip(COUNTERS, before.split(), after.split(), strict=False)
        runs.append(Run(float(ms), printed, {name: int(b) - int(a) for name, a, b in counts}))
        before = after
    return Measurement(runs)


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
