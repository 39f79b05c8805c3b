"""What a user gets: TPC-H queries under pg_gpu's default settings, from a cold start."""

import argparse
import statistics
import subprocess
from dataclasses import dataclass

from driver.answers import same_text
from driver.measure import Run, first_error, run_in_psql
from driver.options import query_list, scale_factor
from driver.progress import Progress
from driver.report import aligned
from driver.server import CORES, loaded_server
from driver.workload import Query
from scratch import Cluster, ProgramError, run_as_command
from tpch.workload import Tpch

WORKLOAD = Tpch()
ROUNDS = 10
REPEATS = 5  # The last ones.


@dataclass
class Timing:
    query: Query
    native: Run
    runs: tuple[Run, ...]

    def times(self) -> list[float]:
        repeated = statistics.median(run.ms for run in self.runs[-REPEATS:])
        return [self.native.ms, self.runs[0].ms, repeated]

    def is_equal(self) -> bool:
        return all(same_text(self.query, run.printed, self.native.printed) for run in self.runs)


def run_round(cluster: Cluster, queries: list[Query], settings: dict[str, str]) -> list[Run]:
    runs = run_in_psql(cluster, WORKLOAD.name, [query.text for query in queries], settings)
    if error := first_error(runs):
        raise ProgramError(error)
    return runs


def measure(cluster: Cluster, queries: list[Query]) -> list[Timing]:
    # The first round fills PostgreSQL's buffers, and neither may teach pg_gpu a time.
    with Progress("Timing PostgreSQL"):
        for _ in range(2):
            native = run_round(cluster, queries, {"learn": "off"})
    rounds = []
    with Progress("Timing pg_gpu") as progress:
        for number in range(1, ROUNDS + 1):
            progress.update(f"round {number} of {ROUNDS}")
            rounds.append(run_round(cluster, queries, {"offload": "auto"}))
    return list(map(Timing, queries, native, zip(*rounds, strict=True)))


def figures(native: float, first: float, repeated: float) -> list[str]:
    beside = [cell for ms in (first, repeated) for cell in (f"{ms:.1f}", f"{native / ms:.1f}x")]
    return [f"{native:.1f}", *beside]


def as_table(timings: list[Timing]) -> str:
    ours = ["first run ms", "speed-up", "repeated ms", "speed-up", "offloaded runs"]
    lines = [["query", "PostgreSQL ms", *ours, "answers"]]
    for timing in timings:
        offloaded = sum(run.stats["device_runs"] != 0 for run in timing.runs)
        remarks = [f"{offloaded} of {ROUNDS}", "equal" if timing.is_equal() else "DIFFER"]
        lines.append([f"Q{timing.query.number}", *figures(*timing.times()), *remarks])
    totals = map(sum, zip(*(timing.times() for timing in timings), strict=True))
    lines.append(["total", *figures(*totals)])
    return aligned(lines)


def main(options: argparse.Namespace) -> bool:
    queries = [WORKLOAD.query(number, options.scale) for number in options.queries]
    settings = {"shared_preload_libraries": "pg_gpu", "wal_keep_size": "64MB"}
    with loaded_server(WORKLOAD, None, options.scale, "keys", CORES, settings) as cluster:
        cluster.psql("CREATE EXTENSION pg_gpu", WORKLOAD.name)
        cluster.wait_for_engine(WORKLOAD.name)
        timings = measure(cluster, queries)
        plan = cluster.psql(f"EXPLAIN (COSTS off) {queries[0].text}", WORKLOAD.name)
        device = cluster.psql("SELECT name FROM gpu.devices", WORKLOAD.name).strip()
        print(f"\nThe plan of Q{queries[0].number}:\n{plan}")
        print(f"{WORKLOAD.title} at scale {options.scale:g}; {CORES} cores; device: {device}")
        print(as_table(timings))
        print(
            f"pg_gpu has its default settings and starts with an empty cache. Each query ran "
            f"{ROUNDS} times,\nand the repeated time is the median of the last {REPEATS}.",
            flush=True,
        )
        if options.then:
            environment = cluster.environment(WORKLOAD.name)
            subprocess.run(options.then, shell=True, env=environment, check=False)
    return all(timing.is_equal() for timing in timings)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    add = parser.add_argument
    add("--scale", type=scale_factor, default=1.0, help="TPC-H's factor (default: 1)")
    add("--queries", type=query_list, default=[3, 1, 5, 6], help="(default: 3,1,5,6)")
    add("--then", metavar="COMMAND", help="run at the end, with the PG* variables set: psql, say")
    options = parser.parse_args()
    if not set(options.queries) <= set(WORKLOAD.query_numbers):
        parser.error(f"the queries are numbered from 1 to {WORKLOAD.query_numbers[-1]}")
    return options


if __name__ == "__main__":
    run_as_command(lambda: main(parse_options()))
