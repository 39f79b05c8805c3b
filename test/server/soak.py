"""Compares offloaded answers with native ones beside writers, DDL, VACUUM, cancels and kills.

The primary's engine is killed at random. The standby's lives throughout, so that a leak would show.
"""

import argparse
import multiprocessing
import os
import random
import signal
import statistics
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psycopg

from offload import rows, value, wait_for_replay
from scratch import Cluster, Connection, run_as_command, temporary_folder

ROWS = 6000
SCHEMA = f"""
    CREATE EXTENSION pg_gpu;
    CREATE TABLE kinds AS SELECT k, 'kind ' || k AS name FROM generate_series(0, 19) AS k;
    CREATE TABLE items (id int PRIMARY KEY, k int, amount numeric(9, 2), note text)
        WITH (fillfactor = 50);
    INSERT INTO items SELECT i, i % 20, i % 997, 'note ' || i % 50
        FROM generate_series(1, {ROWS}) AS i;
    ANALYZE"""
QUERIES = [
    "SELECT k, count(*), sum(amount), max(note) FROM items WHERE id > {0} GROUP BY k",
    "SELECT name, avg(amount) FROM items JOIN kinds USING (k) WHERE id < {0} GROUP BY name",
    "SELECT id, amount, note FROM items WHERE id > {0} ORDER BY amount DESC, id LIMIT 5",
    "SELECT count(DISTINCT note), sum(id) FROM items WHERE note LIKE '%1%' OR id = {0}",
]
WRITES = [
    "UPDATE items SET amount = {0} % 997, note = 'note ' || {0} % 90 WHERE id = {0}",
    "UPDATE items SET amount = CASE WHEN amount < 1e6 THEN 1e6 ELSE 0 END WHERE id = 1",
    "DELETE FROM items WHERE id = {0}",
    "INSERT INTO items SELECT i, i % 20, 1, 'new' FROM generate_series({0}, {0} + 3) AS i"
    " ON CONFLICT DO NOTHING",
    "BEGIN; UPDATE items SET amount = -1 WHERE id BETWEEN {0} AND {0} + 9; ROLLBACK",
]
CHORES = [
    "VACUUM items",
    "VACUUM FREEZE ANALYZE items",
    "VACUUM FULL items",
    "CLUSTER items USING items_pkey",
    "ALTER TABLE items ALTER amount TYPE numeric(9, 2) USING amount + 0",
    "CREATE INDEX extra ON items (k); DROP INDEX extra",
    "CREATE TABLE passing AS TABLE items; COMMIT; SELECT gpu.prewarm('passing')"
    "; DROP TABLE passing",
    "SELECT gpu.prewarm('items')",
    "SELECT gpu.evict('items')",
    "SELECT gpu.evict('items'); SELECT gpu.prewarm('items', '{k}')",
    "BEGIN; LOCK items IN SHARE MODE; UPDATE items SET k = k WHERE id % 3 = 0; COMMIT",
    "CHECKPOINT",
]
# Each process has a role of its own, since gpu.stats counts for all.
OWN_RUNS = """SELECT coalesce(sum(device_runs), 0) FROM gpu.statements
              WHERE userid = current_user::text::regrole"""
OFFLOADED, NATIVE = "offloaded and equal", "fell back"
LEAST_OFFLOADED_SHARE = 0.8
MOST_GROWTH = 1.05  # From the second quarter, by when caches have filled.


def compare(session: Connection, draw: random.Random) -> str:
    time.sleep(0.015)  # Two checkers then leave a small machine room for all the rest.
    query = draw.choice(QUERIES).format(draw.randrange(ROWS))
    with session.transaction():
        session.execute(
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET LOCAL pg_gpu.offload = off"
        )
        expected = Counter(rows(session, query))
        runs_before = value(session, OWN_RUNS)
        session.execute("SET LOCAL pg_gpu.offload = always")
        if Counter(rows(session, query)) != expected:
            return f"DIFFERENT: {query}"
        session.execute("SET LOCAL pg_gpu.offload = off")
        return OFFLOADED if value(session, OWN_RUNS) > runs_before else NATIVE


def write(session: Connection, draw: random.Random) -> str:
    time.sleep(0.01)
    session.execute(draw.choice(WRITES).format(draw.randrange(ROWS)).encode())
    return "writes"


def tend(session: Connection, draw: random.Random) -> str:
    time.sleep(0.5)
    session.execute(draw.choice(CHORES).encode())
    return "chores"


def disturb(session: Connection, draw: random.Random) -> str:
    time.sleep(0.2)
    if draw.random() > 0.04:
        session.execute("SELECT pg_cancel_backend(pid) FROM gpu.activity")
        return "tries to cancel"
    if engine := value(session, "SELECT max(engine_pid) FROM gpu.devices"):
        os.kill(engine, signal.SIGKILL)
    return "kills"


def cancel(session: Connection, draw: random.Random) -> str:
    """A query of its own, at a random moment."""
    time.sleep(0.05)
    # The transaction is implicit, since the timeout could also strike a COMMIT or a ROLLBACK.
    with suppress(psycopg.errors.QueryCanceled):
        session.execute(
            f"SET LOCAL pg_gpu.offload = always; SET LOCAL statement_timeout = {draw.randint(1, 3)}"
            "; SELECT count(*) FROM items a JOIN items b ON a.k = b.k AND a.id < b.id".encode()
        )
    return "timeouts"


Step = Callable[[Connection, random.Random], str]


def work(
    cluster: Cluster,
    step: Step,
    seed: int,
    end: float,
    results: "multiprocessing.Queue[Counter[str]]",
) -> None:
    counts: Counter[str] = Counter()
    draw = random.Random(seed)
    with cluster.connect(user=f"user_{seed}") as session:
        while time.monotonic() < end:
            try:
                counts[step(session, draw)] += 1
            except psycopg.errors.QueryCanceled:
                counts["cancels"] += 1
            except psycopg.Error as error:
                counts[f"FAILED in {step.__name__}: {error}"] += 1
                time.sleep(0.1)
    results.put(counts)


def footprint(clusters: list[Cluster]) -> tuple[int, int]:
    """Private kilobytes and descriptors of the sessions, the workers and the standby's engine."""
    lasting = """SELECT pid FROM pg_stat_activity
                 WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"""
    pids = [pid for cluster in clusters for pid in cluster.psql(lasting).split()]
    pids += clusters[-1].psql("SELECT engine_pid FROM gpu.devices").split()
    for cluster in clusters:
        pids += [str(cluster.worker_pid(name)) for name in ("supervisor", "follower")]
    kilobytes = descriptors = 0
    for pid in pids:
        with suppress(OSError, IndexError):
            kilobytes += int(
                Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0]
            )
            descriptors += len(list(Path(f"/proc/{pid}/fd").iterdir()))
    return kilobytes, descriptors


def soak(primary: Cluster, standby: Cluster, seconds: int, checkers: int) -> bool:
    end = time.monotonic() + seconds
    results: multiprocessing.Queue[Counter[str]] = multiprocessing.Queue()
    roles: list[tuple[Cluster, Step]] = [(primary, step) for step in (write, tend, disturb, cancel)]
    roles += [(primary, compare), (standby, compare)] * checkers
    primary.psql("".join(f"CREATE USER user_{seed} SUPERUSER;" for seed in range(len(roles))))
    with primary.connect() as writer, standby.connect() as reader:
        wait_for_replay(writer, reader)
    for seed, (cluster, step) in enumerate(roles):
        multiprocessing.Process(
            target=work, args=(cluster, step, seed, end, results), daemon=True
        ).start()
    samples = []
    while time.monotonic() < end - seconds / 30:
        samples.append(footprint([primary, standby]))
        time.sleep(seconds / 60)
    counts: Counter[str] = sum((results.get() for _ in roles), Counter())
    print(dict(counts))
    too_few = counts[OFFLOADED] <= LEAST_OFFLOADED_SHARE * (counts[OFFLOADED] + counts[NATIVE])

    quarter = len(samples) // 4
    grown = False
    for index, name in enumerate(("kB", "descriptors")):
        medians = [
            statistics.median(s[index] for s in samples[i * quarter : (i + 1) * quarter])
            for i in range(4)
        ]
        print(f"{name}, by quarters of the time: {medians}")
        grown |= medians[3] > MOST_GROWTH * medians[1]
    crashed = any("terminating any other" in cluster.log() for cluster in (primary, standby))
    failed = any(key.startswith(("DIFFERENT", "FAILED")) for key in counts)
    return not (too_few or grown or crashed or failed)


def main() -> bool:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("--seconds", type=int, default=1800, help="(default: 1800)")
    parser.add_argument("--checkers", type=int, default=1, help="on each server (default: 1)")
    options = parser.parse_args()
    with temporary_folder() as kernels:
        settings = {
            "shared_preload_libraries": "pg_gpu",
            "pg_gpu.kernel_cache": kernels,
            "wal_keep_size": "256MB",
            "hot_standby_feedback": "on",
            "max_standby_streaming_delay": -1,
            "log_min_error_statement": "fatal",
        }
        with Cluster(settings) as primary:
            primary.psql(SCHEMA)
            with primary.standby() as standby:
                standby.wait_for_engine()
                return soak(primary, standby, options.seconds, options.checkers)


if __name__ == "__main__":
    run_as_command(main)
