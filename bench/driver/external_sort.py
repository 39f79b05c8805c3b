"""Sorts records of 100 bytes by a key of 10, in a tenth of their size."""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from driver.server import CORES, engine_peak_mb
from scratch import Cluster, Settings

QUERY = "SELECT * FROM records ORDER BY key"
WORK_MB = 4
WORKERS = 4 if CORES > 4 else 0


def settings_for_sort(limit_mb: int) -> Settings:
    limits = dict.fromkeys(("pg_gpu.memory_limit", "pg_gpu.host_memory_limit"), f"{limit_mb}MB")
    return {**limits, "work_mem": f"{WORK_MB}MB", "max_parallel_workers_per_gather": WORKERS}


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


def report_phases(cluster: Cluster, megabytes: int) -> None:
    """The runs are written before the first row comes, and merged as the others are fetched."""
    with cluster.connect() as session, session.transaction():
        session.execute("SET pg_gpu.offload = always")
        session.execute(f"DECLARE c NO SCROLL CURSOR FOR {QUERY}".encode())
        making = seconds_of(lambda: session.execute("MOVE 1 IN c"))
        merging = seconds_of(lambda: session.execute("MOVE ALL IN c"))
    writing, reading = disk_seconds(cluster.data / "disk-rate", megabytes)
    for phase, own, disk in ("making runs", making, writing), ("merging", merging, reading):
        print(f"{phase}: {own:.2f} s, {disk / own:.0%} of the disk's {megabytes / disk:.0f} MB/s")


def sort(cluster: Cluster, options: argparse.Namespace) -> bool:
    """PostgreSQL gets all of pg_gpu's memory: for one process, or shared with as many workers."""
    memory_mb = 2 * options.limit + (1 + WORKERS) * WORK_MB
    cluster.psql(
        f"""CREATE TABLE records AS
            SELECT substr(sha256(int8send(g)), 1, 10) AS key,
                   substr(sha512(int8send(g)) || sha256(int8send(-g)), 1, 90) AS payload
            FROM generate_series(1::bigint, {10 * (memory_mb << 20) // 100}) AS g;
            VACUUM ANALYZE records; CHECKPOINT"""
    )
    native = "SET pg_gpu.offload = off; SET work_mem = '{}MB';"
    setups = {
        "pg_gpu": "SET pg_gpu.offload = always;",
        "PostgreSQL alone": native.format(memory_mb) + "SET max_parallel_workers_per_gather = 0;",
    }
    if WORKERS:
        setups["PostgreSQL with workers"] = native.format(memory_mb // (1 + WORKERS))

    def copy(setup: str, target: str = "'/dev/null'", source: str = f"({QUERY})") -> None:
        cluster.psql(f"{setup} COPY {source} TO {target} (FORMAT binary)")

    digests = set()
    for setup in list(setups.values())[:2]:
        copy(setup, "PROGRAM 'cksum > digest'")
        digests.add((cluster.data / "digest").read_text())
    agree = len(digests) == 1
    print(f"{10 * memory_mb} MB in {memory_mb} MB; the same bytes in the same order: {agree}")
    for name, setup in setups.items():
        times = [seconds_of(partial(copy, setup)) for _ in range(options.rounds)]
        print(f"{name}: {statistics.median(times):.2f} s")
    print(f"the same COPY with no sort: {seconds_of(partial(copy, '', source='records')):.2f} s")
    print(f"the engine's peak: {engine_peak_mb(cluster, 'postgres')} MB")
    report_phases(cluster, 10 * memory_mb)
    in_pieces = int(cluster.psql("SELECT runs_in_pieces FROM gpu.stats"))
    return agree and in_pieces == options.rounds + 2
