"""A report on a table whose rows are updated at random, at several rates."""

import argparse
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from driver.server import CORES
from scratch import Cluster, Connection

REPORT = b"""SELECT status, count(*), sum(amount) FROM sales WHERE shop < 700
             GROUP BY status ORDER BY status"""
UPDATE = "UPDATE sales SET amount = amount + 1, changed = now() WHERE id = :id"
PAUSE_SECONDS = 0.02


def load(cluster: Cluster, rows: int) -> None:
    cluster.psql(
        """CREATE TABLE sales (id bigint, shop int, amount numeric(10, 2), status text,
                               changed timestamptz)"""
    )
    parts = [
        f"""INSERT INTO sales SELECT n, n % 1000, n % 9973 / 100.0, 'state ' || n % 7, now()
            FROM generate_series({rows * i // CORES + 1}, {rows * (i + 1) // CORES}) AS n"""
        for i in range(CORES)
    ]
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(cluster.psql, parts))
    cluster.psql("ALTER TABLE sales ADD PRIMARY KEY (id); VACUUM ANALYZE sales; CHECKPOINT")
    cluster.psql("SELECT gpu.prewarm('sales')")


def number(cluster: Cluster, query: str) -> float:
    return float(cluster.psql(query))


def timed_ms(session: Connection) -> float:
    started = time.perf_counter()
    session.execute(REPORT).fetchall()
    return (time.perf_counter() - started) * 1000


def upkeep_seconds(cluster: Cluster) -> tuple[float, float]:
    """The time on a core of the engine, and of pg_gpu's workers."""
    engine = int(number(cluster, "SELECT engine_pid FROM gpu.devices"))
    pids = engine, cluster.worker_pid("WAL follower"), cluster.worker_pid("pg_gpu loader")
    stats = [Path(f"/proc/{pid}/stat").read_text().split(")")[1].split() for pid in pids if pid]
    seconds = [(int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK") for fields in stats]
    return seconds[0], sum(seconds[1:])


def time_reports(cluster: Cluster, seconds: int) -> bool:
    """Prints a line. Returns whether the report equals the native one under one snapshot."""
    counters = [
        "SELECT pg_stat_get_tuples_updated('sales'::regclass)",
        "SELECT device_runs FROM gpu.stats",
        "SELECT pages_from_heap FROM gpu.stats",
    ]
    with cluster.connect() as session:
        before = [number(cluster, each) for each in counters]
        times = []
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            times.append(timed_ms(session))
            time.sleep(PAUSE_SECONDS)
        updates, runs, pages = (
            number(cluster, each) - was for each, was in zip(counters, before, strict=True)
        )
        session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        answer = session.execute(REPORT).fetchall()
        session.execute("SET LOCAL pg_gpu.offload = off")
        native_ms = timed_ms(session)
        is_equal = answer == session.execute(REPORT).fetchall()
    times.sort()
    print(
        f"{updates / seconds:.0f} updates a second: median {statistics.median(times):.2f} ms,"
        f" 99th percentile {times[len(times) * 99 // 100]:.2f}, worst {times[-1]:.2f},"
        f" native {native_ms:.0f}; {runs:.0f} of {len(times)} on the device,"
        f" {pages / len(times):.0f} heap pages each",
        flush=True,
    )
    return is_equal


def live(cluster: Cluster, options: argparse.Namespace) -> bool:
    load(cluster, options.rows)
    size = "SELECT sum(bytes) FROM gpu.cache"
    script = cluster.socket_folder / "update.sql"
    script.write_text(f"\\set id random(1, {options.rows})\n{UPDATE};\n")
    clients = max(CORES // 2, 1)
    with cluster.connect() as session:
        session.execute("SET pg_gpu.compile = always")
        timed_ms(session)
    are_equal = time_reports(cluster, 3)
    for rate in options.rates:
        arguments = [f"--file={script}", f"--rate={rate}", f"--client={clients}", "--time=3600"]
        with cluster.background(
            "pgbench", "--no-vacuum", "--protocol=prepared", f"--jobs={clients}", *arguments
        ):
            time.sleep(2)
            before = upkeep_seconds(cluster)
            time.sleep(4)
            after = upkeep_seconds(cluster)
            engine, workers = ((now - was) / 4 for now, was in zip(after, before, strict=True))
            are_equal &= time_reports(cluster, options.seconds)
        print(
            f"  with no reports running, upkeep takes {engine + workers:.0%} of a core,"
            f" {engine:.0%} in the engine"
        )
    patched = number(cluster, size)
    cluster.psql("SELECT gpu.evict('sales'); SELECT gpu.prewarm('sales')")
    print(f"the cache is {patched / number(cluster, size):.2f} times a fresh load")
    print(f"answers {'equal' if are_equal else 'DIFFER'}")
    return are_equal
