"""Sorts records of 100 bytes by a key of 10, in a tenth of their size."""

import argparse
import hashlib
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from driver.server import CORES, engine_peak_mb
from scratch import Cluster, Settings

QUERY = "SELECT * FROM records ORDER BY key"
SHARE = """INSERT INTO records
SELECT substr(sha256(int8send(g)), 1, 10),
       substr(sha512(int8send(g)) || sha256(int8send(-g)), 1, 90)
FROM generate_series({}::bigint, {}, {}) AS g"""
OFFLOADED = "SET pg_gpu.offload = always;"
WORK_MB = 4
READERS = 4 if CORES > 4 else 0


def settings_for_sort(limit_mb: int) -> Settings:
    limits = dict.fromkeys(("pg_gpu.memory_limit", "pg_gpu.host_memory_limit"), f"{limit_mb}MB")
    return {**limits, "work_mem": f"{WORK_MB}MB", "max_parallel_workers_per_gather": READERS}


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_seconds(work: Callable[[], object], rounds: int) -> float:
    return statistics.median(seconds_of(work) for _ in range(rounds))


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


def report_phases(cluster: Cluster, megabytes: int, whole: float, rounds: int) -> None:
    """The runs are written before the first row comes, and merged as the others are printed."""
    first_row = f"{OFFLOADED} BEGIN; DECLARE c CURSOR FOR {QUERY}; MOVE 1 IN c"
    making = median_seconds(partial(cluster.psql, first_row), rounds)
    writing, reading = disk_seconds(cluster.data / "disk-rate", megabytes)
    for phase, own, disk in ("making runs", making, writing), ("merging", whole - making, reading):
        print(f"{phase}: {own:.2f} s, {disk / own:.0%} of the disk's {megabytes / disk:.0f} MB/s")


def sort(cluster: Cluster, options: argparse.Namespace) -> bool:
    """PostgreSQL gets all of pg_gpu's memory, shared among a few workers or one for each core."""
    memory_mb = 2 * options.limit + (1 + READERS) * WORK_MB
    cluster.psql(
        f"CREATE TABLE records (key bytea, payload bytea) WITH (parallel_workers = {CORES})"
    )
    rows = 10 * (memory_mb << 20) // 100
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(cluster.psql, (SHARE.format(i, rows, CORES) for i in range(1, CORES + 1))))
    cluster.psql("VACUUM ANALYZE records; CHECKPOINT")
    setups = {"pg_gpu": OFFLOADED}
    for workers in sorted({0, READERS, CORES - 1}):
        setups[f"PostgreSQL with {workers} workers"] = f"""SET pg_gpu.offload = off;
            SET work_mem = '{(memory_mb << 10) // (1 + workers)}kB';
            SET max_parallel_workers_per_gather = {workers};"""

    def copy(setup: str, target: str = "'/dev/null'", source: str = f"({QUERY})") -> None:
        cluster.psql(f"{setup} COPY {source} TO {target} (FORMAT binary)")

    def digest(setup: str) -> bytes:
        file = cluster.data / "sorted"
        copy(setup, f"'{file}'")
        with file.open("rb") as copied:
            file.unlink()
            return hashlib.file_digest(copied, "sha256").digest()

    agree = digest(OFFLOADED) == digest(list(setups.values())[-1])
    print(f"{10 * memory_mb} MB in {memory_mb} MB; the same bytes in the same order: {agree}")
    times = {
        name: median_seconds(partial(copy, each), options.rounds) for name, each in setups.items()
    }
    for name, seconds in times.items():
        print(f"{name}: {seconds:.2f} s, {seconds / times['pg_gpu']:.1f} times pg_gpu's")
    print(f"the same COPY with no sort: {seconds_of(partial(copy, '', source='records')):.2f} s")
    print(f"the engine's peak: {engine_peak_mb(cluster, 'postgres')} MB")
    report_phases(cluster, 10 * memory_mb, times["pg_gpu"], options.rounds)
    in_pieces = int(cluster.psql("SELECT runs_in_pieces FROM gpu.stats"))
    return agree and in_pieces == 2 * options.rounds + 1
