"""A directed case for each way in which a cached page can stop being true."""

import psycopg
import pytest

import scratch
from cache import (
    begin_snapshot,
    check,
    check_cached,
    check_mixed,
    finish_a_transaction,
    follower_paused,
    make_stallable_table,
    make_table,
    make_table_of_pages,
    pages,
    stalled_load,
    warm,
)
from offload import counting, offloading, value, wait_for_engine

pytestmark = pytest.mark.older_server

# Nothing but a test's own statements flushes, recycles or follows the WAL.
QUIET = {
    "wal_writer_delay": "10s",
    "wal_writer_flush_after": "1GB",
    "bgwriter_lru_maxpages": 0,
    "checkpoint_timeout": "1h",
    "wal_keep_size": "1GB",
    "max_prepared_transactions": 2,
    "allow_in_place_tablespaces": "on",
    "statement_timeout": "30s",
}


@pytest.fixture(scope="module")
def cluster(server_settings):
    with scratch.Cluster({**server_settings, **QUIET}) as own:
        own.psql("CREATE EXTENSION pg_gpu", "template1")
        with own.connect("template1") as first:
            wait_for_engine(first)
        with follower_paused(own):
            yield own


@pytest.fixture
def other(connect):
    return connect()


@pytest.fixture
def cached(session):
    make_table(session)
    warm(session)


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE t SET v = -v WHERE id = 7",
        "UPDATE t SET v = -v WHERE id BETWEEN 1 AND 20",  # Some move to other pages.
        "DELETE FROM t WHERE id = 700",
        "INSERT INTO t VALUES (0, 5)",
        "MERGE INTO t USING (VALUES (9)) s (id) ON t.id = s.id WHEN MATCHED THEN DELETE",
    ],
)
@pytest.mark.parametrize("synchronous", ["on", "off"])
def test_committed_change(cached, session, other, change, synchronous):
    other.execute(f"SET synchronous_commit = {synchronous}")
    other.execute(change)
    # The native plan would prune the page, and so might flush the WAL, if it ran first.
    with offloading(session, "always"), counting(session) as stats:
        first = session.execute("SELECT count(*), sum(id), sum(v) FROM t").fetchall()
    assert (stats.device_runs, stats.fallbacks) == (1, 0)
    session.execute("SET pg_gpu.offload = off")
    assert first == session.execute("SELECT count(*), sum(id), sum(v) FROM t").fetchall()
    assert check_mixed(session).pages_from_heap <= 3


def test_update_that_leaves_its_page(session):
    make_table(session, fillfactor=100)
    warm(session)
    session.execute("UPDATE t SET v = -v WHERE id = 7")
    assert check_mixed(session).pages_from_heap == 2


def test_copy_into_a_cached_page(cached, session):
    before = pages(session)
    with session.cursor().copy("COPY t (id, v) FROM STDIN") as copy:
        copy.write_row((0, 5))
    assert pages(session) == before
    check_mixed(session)


def test_upsert(cached, session):
    session.execute("CREATE UNIQUE INDEX ON t (id)")
    session.execute("INSERT INTO t VALUES (1, 0), (0, 3) ON CONFLICT (id) DO UPDATE SET v = 9")
    check_mixed(session)


def test_page_logged_as_a_whole(cached, session):
    session.execute("CREATE EXTENSION pg_surgery")
    session.execute("SELECT heap_force_kill('t'::regclass, ARRAY['(0,1)']::tid[])")
    finish_a_transaction(session)
    check_mixed(session)


def test_locks_pruning_and_freezing_leave_pages_cached(session, other):
    make_table(session)
    session.execute("DELETE FROM t WHERE id % 9 = 0")
    warm(session)
    session.execute("CHECKPOINT")
    other.execute("SELECT FROM t FOR UPDATE")
    other.execute("VACUUM (FREEZE) t")
    check_cached(session)


def test_own_writes_and_savepoints(cached, session, other):
    session.execute("BEGIN")
    session.execute("UPDATE t SET v = 0 WHERE id = 7")
    check_mixed(session)
    session.execute("SAVEPOINT s")
    session.execute("DELETE FROM t WHERE id = 700")
    check_mixed(session)
    check_mixed(other)
    session.execute("ROLLBACK TO s")
    check_mixed(session)
    session.execute("ROLLBACK")
    check_mixed(session)


@pytest.mark.parametrize("change", ["INSERT INTO t VALUES (0, 5)", "DELETE FROM t WHERE id = 7"])
@pytest.mark.parametrize("subtransactions", [0, 1, 70])  # 70 overflow a snapshot.
def test_writer_that_commits_after_the_load(session, other, change, subtransactions):
    make_table(session)
    other.execute("BEGIN")
    for _ in range(subtransactions):
        other.execute("SAVEPOINT s")
    other.execute(change)
    finish_a_transaction(session)
    check(session)
    check_mixed(session)
    other.execute("COMMIT")
    check_mixed(session)


def test_prepared_transaction(session, other):
    make_table(session)
    other.execute("BEGIN; UPDATE t SET v = 0 WHERE id = 7; PREPARE TRANSACTION 'p'")
    try:
        check(session)
        check_mixed(session)
    finally:
        other.execute("COMMIT PREPARED 'p'")
    check_mixed(session)


def test_deleter_hidden_in_a_multixact(session, other, connect):
    make_table(session, fillfactor=100)
    locker = connect()
    locker.execute("BEGIN; SELECT FROM t WHERE id = 7 FOR KEY SHARE")
    # The new version goes to another page, so only the multixact tells of the updater on this one.
    other.execute("BEGIN; UPDATE t SET v = 0 WHERE id = 7")
    check(session)
    other.execute("COMMIT")
    assert check_mixed(session).pages_from_heap == 2


def test_rows_that_are_only_locked_are_cached(session, other, connect):
    make_table(session)
    other.execute("BEGIN; SELECT FROM t WHERE id < 1000 FOR SHARE")
    connect().execute("BEGIN; SELECT FROM t WHERE id < 500 FOR SHARE")
    warm(session)


def test_load_under_an_old_snapshot_ignores_hint_bits(session, other):
    make_table(session)
    begin_snapshot(other)
    session.execute("INSERT INTO t VALUES (0, 5)")
    session.execute("SET pg_gpu.offload = off; SELECT count(*) FROM t")
    check(other)
    check_mixed(session)


def test_snapshot_older_than_a_writer_of_the_cached_rows(session, other):
    make_table(session)
    begin_snapshot(other)
    session.execute("UPDATE t SET v = 0 WHERE id = 7")
    warm(session)
    assert check(other).pages_from_cache == 0
    check_cached(session)


def test_snapshot_for_which_a_writer_is_still_running(session, other, connect):
    make_table(session)
    writer = connect()
    writer.execute("BEGIN; SAVEPOINT s; UPDATE t SET v = 0 WHERE id = 7")
    finish_a_transaction(session)
    begin_snapshot(other)
    writer.execute("COMMIT")
    warm(session)
    assert check(other).pages_from_cache == 0


def test_old_snapshot_uses_rows_that_are_older_still(session, other):
    make_table(session)
    begin_snapshot(other)
    finish_a_transaction(session)
    warm(session)
    check_cached(other)


def test_long_transaction_elsewhere_is_no_obstacle(session, other):
    other.execute("BEGIN; SELECT pg_current_xact_id()")
    make_table(session)
    warm(session)


def test_write_during_a_load(session, other, connect):
    make_stallable_table(session)
    with stalled_load(other, connect()) as load:
        session.execute("UPDATE t SET v = 0 WHERE id = 7")
        # This moves the follower, and does not wait for the load.
        assert check(session).pages_from_cache == 0
    load.result()
    check_mixed(session)


def test_entry_dropped_during_a_load(session, other, connect):
    make_stallable_table(session)
    with stalled_load(other, connect()) as load:
        session.execute("SELECT gpu.evict('t')")
        session.execute("UPDATE t SET v = 0 WHERE id = 7")
        warm(session)
    load.result()
    check_cached(session)


@pytest.mark.parametrize("end", ["pg_cancel_backend", "pg_terminate_backend"])
def test_loader_that_is_ended_leaves_nothing_stuck(session, other, connect, end):
    make_stallable_table(session)
    pid = other.info.backend_pid
    with stalled_load(other, connect()) as load:
        wait_ms = ", 30000" if end == "pg_terminate_backend" else ""
        session.execute(f"SELECT {end}({pid}{wait_ms})")
        assert isinstance(load.exception(), psycopg.OperationalError)
    warm(session)


def test_default_that_was_rolled_back(cached, session):
    query = "SELECT sum(w) FROM {}"
    session.execute("BEGIN; ALTER TABLE t ADD w int DEFAULT 5")
    check(session, query=query)
    session.execute("ROLLBACK")
    session.execute("ALTER TABLE t ADD w int DEFAULT 7")
    warm(session, query=query)


def test_column_added_to_a_version_with_changed_pages(session):
    make_table(session)
    warm(session, query="SELECT sum(id) FROM {}")
    session.execute("DELETE FROM t WHERE id = 7")
    check(session)
    assert check_mixed(session).pages_from_heap == 1


@pytest.mark.parametrize(
    "change",
    [
        "TRUNCATE t; INSERT INTO t SELECT i, -i FROM generate_series(1, 2000) i",
        "ALTER TABLE t ALTER v TYPE int USING v + 1",
        "ALTER TABLE t ALTER v TYPE bigint",
        "ALTER TABLE t DROP v, ADD v int DEFAULT 3",
        "ALTER TABLE t RENAME v TO x; ALTER TABLE t ADD v int",
        "BEGIN; TRUNCATE t; ROLLBACK",
        "VACUUM FULL t",
    ],
)
def test_ddl(cached, session, other, change):
    other.execute(change)
    warm(session)


def test_table_that_is_unlogged_for_a_while(cached, session):
    session.execute("ALTER TABLE t SET UNLOGGED")
    check(session)
    session.execute("UPDATE t SET v = 0 WHERE id = 7")
    assert check(session).pages_from_cache == 0
    session.execute("ALTER TABLE t SET LOGGED")
    warm(session)


def test_vacuum_truncates_and_the_table_grows_again(session):
    make_table_of_pages(session, "t", 4200)
    warm(session)
    session.execute("DELETE FROM t WHERE id > 3900")
    session.execute("VACUUM t")
    assert pages(session) == 3900
    check_cached(session)
    session.execute("INSERT INTO t SELECT i, -i FROM generate_series(1, 100) i")
    check_mixed(session)


def test_databases_from_one_template_share_file_numbers(cluster):
    cluster.psql("CREATE DATABASE original")
    with cluster.connect("original") as original:
        make_table(original)
    cluster.psql("CREATE DATABASE copied TEMPLATE original")
    with cluster.connect("original") as original, cluster.connect("copied") as copied:
        copied.execute("UPDATE t SET v = 0")
        warm(copied)
        warm(original)


def test_database_that_leaves_its_tablespace_and_comes_back(cluster):
    cluster.psql("CREATE TABLESPACE away LOCATION ''; CREATE DATABASE moving")
    with cluster.connect("moving") as before:
        make_table(before)
        warm(before)
    cluster.psql("ALTER DATABASE moving SET TABLESPACE away")
    cluster.psql("UPDATE t SET v = 0 WHERE id = 7", "moving")
    cluster.psql("ALTER DATABASE moving SET TABLESPACE pg_default")
    with cluster.connect("moving") as after:
        warm(after)


def test_wal_that_ends_at_a_page_boundary(cached, session):
    session.execute("BEGIN; SELECT pg_current_xact_id(); SELECT pg_switch_wal()")
    check_cached(session)


def test_flush_that_ends_inside_a_record(cached, session, other):
    # The WAL is flushed at the end of each 16 MB file, and by the WAL writer in whole pages. Now
    # and then some other process flushes all of it, and the trial must be repeated.
    other.execute("BEGIN")
    for _ in range(5):
        start = value(other, "SELECT pg_current_wal_insert_lsn()::text")
        end = value(other, "SELECT pg_logical_emit_message(true, '', repeat('x', 22000000))::text")
        other.execute("SELECT pg_logical_emit_message(true, '', '')")
        is_inside = f"SELECT '{start}' < at AND at < '{end}' FROM pg_current_wal_flush_lsn() at"
        was_inside = value(session, is_inside)
        check_cached(session)
        if was_inside and value(session, is_inside):
            return
    pytest.fail("the flush never stayed inside the record")


def test_lost_wal(make_cluster):
    server = make_cluster({"wal_keep_size": 0})
    with follower_paused(server), server.connect() as session:
        make_table(session)
        warm(session)
        session.execute("UPDATE t SET v = 0 WHERE id = 7")
        for _ in range(2):
            session.execute("SELECT pg_switch_wal()")
            session.execute("CHECKPOINT")
        assert check(session).pages_from_cache == 0
        check_cached(session)
        assert "wal_keep_size" in server.log()
        # The swallowed error has not left interrupts held off.
        session.execute("SET statement_timeout = 50")
        with pytest.raises(psycopg.errors.QueryCanceled):
            session.execute("SELECT pg_sleep(5)")


def test_transaction_that_writes_elsewhere_caches_what_it_reads(session, other):
    make_table(session)
    with session.transaction():
        session.execute("CREATE TABLE elsewhere AS SELECT 1")
        other.execute("UPDATE t SET v = 0 WHERE id = 70")  # A writer that is newer than the loader.
        check(session)
        check_cached(other)
        session.execute("DELETE FROM t WHERE id = 7")
        check_mixed(session)
        check_mixed(other)
    check_mixed(other)
