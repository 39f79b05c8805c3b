"""Times pg_gpu under writes and kills, with little memory, and on unusual statements."""

import argparse
import os
import signal
import statistics
import time

from driver.batch_jobs import batch
from driver.cold_table import cold
from driver.collations import collations
from driver.compression import compression
from driver.external_sort import settings_for_sort, sort
from driver.growth import growth
from driver.live_table import live
from driver.measure import rate_of, time_in_psql
from driver.models import models
from driver.names import names
from driver.server import CORES, tuned_settings, without_extension
from driver.short_statements import short
from driver.vectors import vectors
from scratch import Cluster, Settings, run_as_command

DATABASE = "postgres"
PRELOAD = {"shared_preload_libraries": "pg_gpu", "wal_keep_size": "1GB", "max_wal_size": "8GB"}


def start_extension(cluster: Cluster) -> None:
    cluster.psql("CREATE EXTENSION IF NOT EXISTS pg_gpu")
    cluster.wait_for_engine()


def prepare_pgbench(cluster: Cluster) -> None:
    cluster.client("pgbench", "--initialize", "--quiet", "--scale=10")
    cluster.psql("CHECKPOINT; SELECT count(abalance) FROM pgbench_accounts")


def compare_pgbench(cluster: Cluster, plain: Cluster, seconds: int, *arguments: str) -> None:
    """A second each in turns, since a machine's speed drifts by more than the difference."""

    def rate(server: Cluster) -> float:
        return rate_of(server.client("pgbench", "--no-vacuum", "--time=1", *arguments))

    ratios = [rate(cluster) / rate(plain) for _ in range(seconds)]
    low, median, high = statistics.quantiles(ratios, n=4)
    print(f"share of the rate without pg_gpu: {median:.3f}, quartiles {low:.3f} and {high:.3f}")


def writers(cluster: Cluster, options: argparse.Namespace) -> bool:
    """pgbench with the extension and a report each second, and on a server without either."""
    clients = options.clients
    # Each of pgbench's transactions adds the same amount to both sums.
    report = cluster.socket_folder / "report.sql"
    report.write_text(
        """SET pg_gpu.offload = always;
           SELECT 1 / ((SELECT sum(abalance) FROM pgbench_accounts)
                       = (SELECT sum(bbalance) FROM pgbench_branches))::int;"""
    )
    reports = ["--no-vacuum", f"--file={report}"]
    with without_extension(cluster) as plain:
        for each in cluster, plain:
            prepare_pgbench(each)
        cluster.client("pgbench", *reports, "--transactions=1")
        with cluster.background("pgbench", *reports, "--rate=1", "--time=3600") as reporter:
            compare_pgbench(
                cluster, plain, options.seconds, f"--client={clients}", f"--jobs={clients}"
            )
            are_right = reporter.poll() is None
    runs = cluster.psql("SELECT device_runs, fallbacks FROM gpu.stats").strip()
    print(f"device runs, fallbacks: {runs}; all reports right: {are_right}")
    return are_right


def lookups(cluster: Cluster, options: argparse.Namespace) -> bool:
    """pgbench -S with the extension and without."""
    arguments = ["--select-only", f"--client={CORES}", f"--jobs={CORES}"]
    cluster.psql("SELECT gpu.calibrate()")  # A new server would do so in the midst of the runs.
    with without_extension(cluster) as plain:
        for each in cluster, plain:
            prepare_pgbench(each)
        compare_pgbench(cluster, plain, options.seconds, *arguments)
    return True


def recovery(cluster: Cluster, _: argparse.Namespace) -> bool:
    """From a signal to the engine until a device has answered a query again."""
    query = "SELECT k, sum(g) FROM t GROUP BY k ORDER BY k"
    cluster.psql("CREATE TABLE t AS SELECT g, g % 7 AS k FROM generate_series(1, 100000) AS g")
    expected = time_in_psql(cluster, DATABASE, query, 0, "off").runs[0].printed
    answers = set()

    def is_offloaded() -> bool:
        [run] = time_in_psql(cluster, DATABASE, query, 0, "always").runs
        answers.add(run.printed)
        return run.stats["device_runs"] > 0

    def seconds_to_recover(fault: signal.Signals) -> float:
        os.kill(int(cluster.psql("SELECT engine_pid FROM gpu.devices")), fault)
        started = time.perf_counter()
        while not is_offloaded() and time.perf_counter() < started + 60:
            pass
        return time.perf_counter() - started

    is_offloaded()  # Compiles it.
    for fault in signal.SIGKILL, signal.SIGSTOP:
        times = [seconds_to_recover(fault) for _ in range(3)]
        print(f"{fault.name}: median {statistics.median(times):.2f} s, at most {max(times):.2f} s")
    return answers == {expected}


SCENARIOS = {
    each.__name__: each
    for each in (
        live,
        writers,
        lookups,
        short,
        cold,
        batch,
        models,
        sort,
        recovery,
        growth,
        names,
        collations,
        compression,
        vectors,
    )
}


def main() -> bool:
    parser = argparse.ArgumentParser(prog="scripts/benchmark-pressure", description=__doc__)
    parser.add_argument("scenario", choices=SCENARIOS)
    parser.add_argument("--limit", type=int, default=32, help="sort: each limit, in MB (32)")
    parser.add_argument("--seconds", type=int, default=20, help="of timing on each side (20)")
    parser.add_argument(
        "--rounds", type=int, default=3, help="runs of each statement, where repeated (3)"
    )
    parser.add_argument(
        "--rows",
        type=int,
        default=60_000_000,
        help="batch, cold, collations, compression, live, models: of the table (60 M)",
    )
    parser.add_argument(
        "--rates", type=int, nargs="+", default=[100, 2000], help="live: updates a second"
    )
    parser.add_argument(
        "--clients",
        type=int,
        default=max(CORES // 4, 1),
        help="writers: of pgbench (one for four cores)",
    )
    parser.add_argument(
        "--collations",
        nargs="+",
        default=["en-US-x-icu"],
        help="collations: beside C (en-US-x-icu)",
    )
    parser.add_argument("--vectors", type=int, default=1_000_000, help="vectors: how many (1 M)")
    parser.add_argument("--dimensions", type=int, default=768, help="vectors: of each (768)")
    parser.add_argument("--only", default="", help="batch: a pattern for the statements' names")
    parser.add_argument(
        "--tuned", action="store_true", help="all workers, in place of the defaults"
    )
    options = parser.parse_args()
    settings: Settings = {**tuned_settings(2048), **PRELOAD}
    if options.scenario == "sort":
        settings = {**settings, **settings_for_sort(options.limit)}
    if options.scenario == "vectors":
        data_mb = 6 * options.vectors * options.dimensions >> 20
        settings = {**settings, **tuned_settings(data_mb)}
    if options.scenario in ("short", "cold", "batch", "models", "names") and not options.tuned:
        settings = {**PRELOAD}  # As a user's server has them.
    if options.scenario == "live":
        settings = {**settings, "synchronous_commit": "off"}  # Or the disk would limit the rate.
    with Cluster(settings, locale="C") as cluster:
        start_extension(cluster)
        return SCENARIOS[options.scenario](cluster, options)


if __name__ == "__main__":
    run_as_command(main)
