"""Times what a table under writes, and one too large for the memory, do to pg_gpu."""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from driver.measure import rate_of, time_in_psql
from driver.server import CORES, engine_peak_mb, tuned_settings
from scratch import Cluster, Settings, run_as_command

DATABASE = "postgres"
MERGE_MB = 4
PRELOAD = {"shared_preload_libraries": "pg_gpu", "wal_keep_size": "1GB", "max_wal_size": "8GB"}


def start_extension(cluster: Cluster) -> None:
    cluster.psql("CREATE EXTENSION IF NOT EXISTS pg_gpu")
    cluster.wait_for_engine()


def upkeep(cluster: Cluster, options: argparse.Namespace) -> bool:
    """A query before, and five seconds after, an update of one row in a hundred."""
    query = "SELECT k, count(*), sum(v) FROM t WHERE v > 10 GROUP BY k ORDER BY k"
    cluster.psql(
        """CREATE TABLE t AS SELECT g AS id, g % 50 AS k, (g % 1000 / 4.0)::numeric(8, 2) AS v
           FROM generate_series(1, 3000000) AS g; ANALYZE t"""
    )
    before = time_in_psql(cluster, DATABASE, query, 9, "always").runs[1:]
    cluster.psql("UPDATE t SET v = v + 1 WHERE id % 100 = 0")
    time.sleep(5)
    after = time_in_psql(cluster, DATABASE, query, 8, "always").runs
    for name, runs in ("before", before), ("after", after):
        pages = sum(run.stats["pages_from_heap"] for run in runs)
        median = statistics.median(run.ms for run in runs)
        print(f"{name}: first {runs[0].ms} ms, median {median} ms, {pages} heap pages")
    return after[0].printed == time_in_psql(cluster, DATABASE, query, 0, "off").runs[0].printed


def writers(cluster: Cluster, options: argparse.Namespace) -> bool:
    """pgbench without the extension, and with it and a report each second, in turns."""
    clients = max(CORES // 4, 1)
    cluster.client("pgbench", "--initialize", "--quiet", "--scale=10")
    # Each of pgbench's transactions adds the same amount to both sums.
    report = cluster.socket_folder / "report.sql"
    report.write_text(
        """SET pg_gpu.offload = always;
           SELECT 1 / ((SELECT sum(abalance) FROM pgbench_accounts)
                       = (SELECT sum(bbalance) FROM pgbench_branches))::int;"""
    )
    reports = ["--no-vacuum", f"--file={report}"]

    def rate() -> float:
        arguments = ["--no-vacuum", f"--client={clients}", f"--jobs={clients}"]
        return rate_of(cluster.client("pgbench", *arguments, f"--time={options.seconds}"))

    without, beside = [], []
    for _ in range(options.rounds):
        cluster.restart({"shared_preload_libraries": ""})
        cluster.psql("SELECT count(*) FROM pgbench_accounts")
        without.append(rate())
        cluster.restart({"shared_preload_libraries": "pg_gpu"})
        cluster.wait_for_engine()
        cluster.client("pgbench", *reports, "--transactions=1")
        with cluster.background("pgbench", *reports, "--rate=1", "--time=3600") as reporter:
            beside.append(rate())
            if reporter.poll() is not None:
                print("a report failed")
                return False
    print(f"transactions a second: {without} without, {beside} with pg_gpu")
    print(f"ratio of the medians: {statistics.median(beside) / statistics.median(without):.3f}")
    return True


def lookups(cluster: Cluster, options: argparse.Namespace) -> bool:
    """pgbench -S on two servers in turns, one of them without the extension."""
    arguments = ["--no-vacuum", "--select-only", f"--client={CORES}", f"--jobs={CORES}", "--time=1"]
    with Cluster({**cluster.settings, "shared_preload_libraries": ""}, locale="C") as plain:
        for each in cluster, plain:
            each.client("pgbench", "--initialize", "--quiet", "--scale=10")
            each.psql("CHECKPOINT; SELECT count(abalance) FROM pgbench_accounts")
        ratios = [
            rate_of(cluster.client("pgbench", *arguments))
            / rate_of(plain.client("pgbench", *arguments))
            for _ in range(options.seconds)
        ]
    low, median, high = statistics.quantiles(ratios, n=4)
    print(f"share of the rate without pg_gpu: {median:.3f}, quartiles {low:.3f} and {high:.3f}")
    return True


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def disk_seconds(path: Path, megabytes: int) -> tuple[float, float]:
    """For writing that much through to the disk, and for reading it back from there."""
    block = os.urandom(1 << 20)
    with path.open("w+b", buffering=0) as file:
        writing = seconds_of(lambda: [file.write(block) for _ in range(megabytes)])
        writing += seconds_of(lambda: os.fsync(file))
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        file.seek(0)
        reading = seconds_of(lambda: [len(file.read(len(block))) for _ in range(megabytes)])
    path.unlink()
    return writing, reading


def report_phases(cluster: Cluster, query: str, megabytes: int) -> None:
    """The runs are written before the first row comes, and merged as the others are fetched."""
    with cluster.connect() as session, session.transaction():
        session.execute("SET pg_gpu.offload = always")
        session.execute(f"DECLARE c NO SCROLL CURSOR FOR {query}".encode())
        making = seconds_of(lambda: session.execute("MOVE 1 IN c"))
        merging = seconds_of(lambda: session.execute("MOVE ALL IN c"))
    writing, reading = disk_seconds(cluster.data / "disk-rate", megabytes)
    for phase, own, disk in ("making runs", making, writing), ("merging", merging, reading):
        print(f"{phase}: {own:.2f} s, {disk / own:.0%} of the disk's {megabytes / disk:.0f} MB/s")


def sort(cluster: Cluster, options: argparse.Namespace) -> bool:
    """Records of 100 bytes by a key of 10, ten times as large as both limits and work_mem."""
    memory_mb = 2 * options.limit + MERGE_MB
    cluster.psql(
        f"""CREATE TABLE records AS
            SELECT substr(sha256(int8send(g)), 1, 10) AS key,
                   substr(sha512(int8send(g)) || sha256(int8send(-g)), 1, 90) AS payload
            FROM generate_series(1::bigint, {10 * (memory_mb << 20) // 100}) AS g;
            VACUUM ANALYZE records"""
    )
    query = "SELECT * FROM records ORDER BY key"
    copy = f"COPY ({query}) TO PROGRAM '{{}}' (FORMAT binary)"
    native = f"SET work_mem = '{memory_mb}MB'; SET max_parallel_workers_per_gather = 0;"
    digests = set()
    for name, mode in ("pg_gpu", "always"), ("PostgreSQL", "off"):
        setup = f"SET pg_gpu.offload = {mode}; {native if mode == 'off' else ''}"
        digest = Path(cluster.data, f"digest-{mode}")
        cluster.psql(setup + copy.format(f"cksum > {digest.name}"))
        digests.add(digest.read_text())
        run = partial(cluster.psql, setup + copy.format("cat > /dev/null"))
        print(f"{name}: {statistics.median(seconds_of(run) for _ in range(options.rounds)):.2f} s")
    unsorted = partial(cluster.psql, "COPY records TO PROGRAM 'cat > /dev/null' (FORMAT binary)")
    print(f"the same COPY with no sort: {seconds_of(unsorted):.2f} s")
    print(f"the engine's peak: {engine_peak_mb(cluster, DATABASE)} MB")
    print(f"the same bytes in the same order: {len(digests) == 1}")
    report_phases(cluster, query, 10 * memory_mb)
    in_pieces = int(cluster.psql("SELECT runs_in_pieces FROM gpu.stats"))
    return len(digests) == 1 and in_pieces == options.rounds + 2


SCENARIOS = {"upkeep": upkeep, "writers": writers, "lookups": lookups, "sort": sort}


def main() -> bool:
    parser = argparse.ArgumentParser(prog="scripts/benchmark-pressure", description=__doc__)
    parser.add_argument("scenario", choices=SCENARIOS)
    parser.add_argument("--limit", type=int, default=32, help="sort: each limit, in MB (32)")
    parser.add_argument("--seconds", type=int, default=20, help="of pgbench on each side (20)")
    parser.add_argument("--rounds", type=int, default=3, help="writers, sort: pairs of runs (3)")
    options = parser.parse_args()
    settings: Settings = {**tuned_settings(2048), **PRELOAD}
    if options.scenario == "sort":
        limits = ("pg_gpu.memory_limit", "pg_gpu.host_memory_limit")
        settings = {**settings, **dict.fromkeys(limits, f"{options.limit}MB")}
        settings["work_mem"] = f"{MERGE_MB}MB"
    with Cluster(settings, locale="C") as cluster:
        start_extension(cluster)
        return SCENARIOS[options.scenario](cluster, options)


if __name__ == "__main__":
    run_as_command(main)
