"""What the tests of the column cache share."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from offload import assert_offloaded, freeze, offloading, value, wait_until

TOTALS = "SELECT count(*), sum(id), sum(v) FROM {}"
ROWS = 2000


def make_table(session, name="t", *, kind="", rows=ROWS, fillfactor=70):
    """By default about 80 pages, each with room for updates."""
    session.execute(
        f"CREATE {kind} TABLE {name} (id int, v int, pad char(200) DEFAULT '')"
        f" WITH (fillfactor = {fillfactor})"
    )
    session.execute(f"INSERT INTO {name} SELECT i, i FROM generate_series(1, {rows}) i")


def make_table_of_pages(session, name, count):
    """Under `auto`, the statements that change a large table might load it, so that is ended."""
    session.execute(f"ALTER DATABASE {session.info.dbname} SET pg_gpu.offload = off")
    session.execute("SET pg_gpu.offload = off")
    session.execute(
        f"CREATE TABLE {name} (id int, v int, pad char(500) DEFAULT '') WITH (fillfactor = 10)"
    )
    session.execute(f"INSERT INTO {name} SELECT i, i FROM generate_series(1, {count}) i")
    assert pages(session, name) == count


def pages(session, table="t"):
    return value(session, f"SELECT pg_relation_size('{table}') / 8192")


def check(session, table="t", query=TOTALS):
    """Compares a device's answer with PostgreSQL's, and returns where the pages came from."""
    return assert_offloaded(session, query.format(table))


def check_mixed(session, table="t"):
    """As `check`, for a run that needs both the cache and the heap."""
    stats = check(session, table)
    assert stats.pages_from_cache > 0
    assert stats.pages_from_heap > 0
    return stats


def check_cached(session, table="t", query=TOTALS):
    """As `check`, for a run that reads no heap page."""
    stats = check(session, table, query)
    assert (stats.pages_from_cache, stats.pages_from_heap) == (pages(session, table), 0)


def warm(session, table="t", query=TOTALS):
    check(session, table, query)
    check_cached(session, table, query)


def shares(session):
    """Looks without loading."""
    with offloading(session, "off"):
        found = session.execute(
            "SELECT relation::text, min(current_share) FROM gpu.cache GROUP BY 1"
        )
        return dict(found.fetchall())


def wait_until_current(session, *tables):
    wait_until(lambda: shares(session) == dict.fromkeys(tables, 1), "the cache to be current")


def begin_snapshot(session):
    session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    session.execute("SELECT 1")


def finish_a_transaction(session):
    """Moves the xmax of later snapshots past all that are running, and flushes the WAL."""
    session.execute("SELECT pg_logical_emit_message(true, 'test', '')")


def follower_pid(cluster):
    return cluster.worker_pid("WAL follower")


@contextmanager
def follower_paused(cluster):
    """Leaves the WAL to the queries. Only while nothing is cached, when the worker is asleep."""
    pid = wait_until(lambda: follower_pid(cluster), "the follower's worker")
    freeze(pid)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def make_stallable_table(session):
    """Table t, with a column `note` that is stored out of line in the last row alone."""
    make_table(session)
    session.execute("ALTER TABLE t ADD note text, ALTER note SET STORAGE EXTERNAL")
    session.execute("INSERT INTO t VALUES (0, 0, '', repeat('x', 10000))")


@contextmanager
def stalled_load(loader, blocker):
    """Holds a load of that table on its last page while the block lasts; yields its future."""
    index = value(
        blocker,
        "SELECT indexrelid::regclass::text FROM pg_index JOIN pg_class c"
        " ON indrelid = c.reltoastrelid WHERE c.oid = 't'::regclass",
    )
    is_waiting = f"SELECT pg_blocking_pids({loader.info.backend_pid}) <> '{{}}'"
    with ThreadPoolExecutor(1) as pool, blocker.transaction(force_rollback=True):
        blocker.execute(f"REINDEX INDEX {index}")
        load = pool.submit(loader.execute, "SELECT gpu.prewarm('t')")
        wait_until(lambda: value(blocker, is_waiting), "the load to stall")
        yield load
