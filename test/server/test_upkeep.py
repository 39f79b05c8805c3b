"""What the cache does by itself, and what an administrator can tell it."""

import os
import re
import signal
import time

import psycopg
import pytest

from cache import (
    check,
    check_cached,
    make_stallable_table,
    make_table,
    make_table_of_pages,
    shares,
    stalled_load,
    wait_until_current,
    warm,
)
from offload import assert_offloaded, rows, value, wait_for_engine, wait_until

UPKEEP = {"pg_gpu.upkeep_share": 10}
DOCUMENTS = """CREATE TABLE docs AS
               SELECT g AS id, jsonb_build_object('k', 'a "b" ' || g % 5) AS doc
               FROM generate_series(1, 20000) g; ANALYZE docs"""
BY_KEY = "SELECT doc ->> 'k', sum(id) FROM {} GROUP BY 1"


def test_changed_and_new_pages_are_folded_in_with_no_query(make_cluster):
    cluster = make_cluster(UPKEEP)
    with cluster.connect() as session, cluster.connect() as writer:
        make_table_of_pages(session, "t", 4096)
        session.execute(DOCUMENTS)
        warm(session)
        warm(session, "docs", BY_KEY)

        session.execute("INSERT INTO t SELECT i, i FROM generate_series(1, 50) i")
        session.execute("""UPDATE docs SET doc = '{"k": "new"}' WHERE id % 100 = 0""")
        wait_until_current(session, "t", "docs")
        check_cached(session)
        check_cached(session, "docs", BY_KEY)

        # The worker comes and goes before the commit, which leaves no trace on the pages.
        with writer.transaction():
            writer.execute("DELETE FROM t WHERE id % 3 = 0")
            time.sleep(1.5)
            assert shares(session)["t"] < 1
        wait_until_current(session, "t", "docs")
        check_cached(session)

        # Nothing of it holds back VACUUM or keeps WAL.
        old = (
            "SELECT pid FROM pg_stat_activity WHERE backend_xmin <> '0' AND pid <> pg_backend_pid()"
        )
        wait_until(lambda: rows(session, old) == [], "the snapshots to end")
        assert rows(session, "TABLE pg_replication_slots") == []


def test_a_table_that_was_locked_is_folded_in_afterwards(make_cluster):
    with make_cluster(UPKEEP).connect() as session:
        make_table(session)
        warm(session)
        session.execute("UPDATE t SET v = 0 WHERE id = 1; COMMIT; BEGIN; LOCK t")
        time.sleep(1.5)
        session.execute("COMMIT")
        wait_until_current(session, "t")
        check_cached(session)


def stall_upkeep(session, observer):
    """Leaves the session in a transaction that a loader of table t waits for."""
    make_stallable_table(session)
    session.execute("SELECT gpu.prewarm('t')")
    session.execute("UPDATE t SET v = 0 WHERE id = 0; COMMIT; BEGIN; REINDEX TABLE t")
    stalled = "SELECT pid FROM gpu.loads WHERE pg_blocking_pids(pid) <> '{}'"
    wait_until(lambda: rows(observer, stalled), "the loader to wait")


def test_a_loader_gives_way_to_ddl_rather_than_deadlock(make_cluster):
    cluster = make_cluster(UPKEEP)
    with cluster.connect() as session, cluster.connect() as observer:
        stall_upkeep(session, observer)
        session.execute("ALTER TABLE t ADD w int; COMMIT")
        wait_until_current(session, "t")
        check_cached(session)
    assert "ERROR" not in cluster.log()


@pytest.mark.parametrize(
    "command", ["DROP DATABASE d", "CREATE DATABASE e TEMPLATE d", "ALTER DATABASE d RENAME TO e"]
)
def test_a_loader_gives_way_to_a_command_on_its_database(make_cluster, command):
    cluster = make_cluster(UPKEEP)
    cluster.psql("CREATE DATABASE d")
    with cluster.connect("d") as session:
        session.execute(DOCUMENTS)
        slow = "SELECT sum(id) FROM docs WHERE regexp_replace(doc ->> 'k', '[a-z]', '', 'g') > ''"
        assert_offloaded(session, slow)
        session.execute(
            """INSERT INTO docs SELECT 0, jsonb_build_object('k', repeat('a', 10000))
               FROM generate_series(1, 20000)"""
        )
        wait_until(lambda: rows(session, "TABLE gpu.loads"), "the loader")
    cluster.psql(command)


def test_upkeep_outlives_a_derived_columns_collation(make_cluster):
    with make_cluster(UPKEEP).connect() as session:
        session.execute(
            """CREATE COLLATION mine (provider = icu, locale = 'en');
               CREATE TABLE t AS SELECT g AS id, 'Name' || g AS name
               FROM generate_series(1, 9000) g; ANALYZE t"""
        )
        assert_offloaded(session, "SELECT sum(id) FROM t WHERE lower(name COLLATE mine) = 'name7'")
        session.execute("DROP COLLATION mine; UPDATE t SET id = id + 1")
        wait_until_current(session, "t")


@pytest.mark.parametrize("kept_pages", [0, 100, 4096])
def test_segments_that_vacuum_cuts_off_are_freed(make_cluster, kept_pages):
    with make_cluster(UPKEEP).connect() as session:
        make_table_of_pages(session, "t", 9000)
        warm(session)
        size = "SELECT coalesce(sum(bytes), 0) FROM gpu.cache"
        before = value(session, size)
        session.execute(f"DELETE FROM t WHERE ctid >= '({kept_pages},0)'")
        session.execute("VACUUM t")
        wait_until(lambda: value(session, size) / before < 0.55, "the memory")
        session.execute("INSERT INTO t SELECT i, i FROM generate_series(1, 500) i")
        check(session)


def test_no_query_waits_for_the_placements(session, connect):
    make_table(session)
    other = connect()
    other.execute("SET pg_gpu.offload = always; SET lock_timeout = '5s'")
    expected = rows(session, "SELECT sum(v) FROM t")
    with session.transaction():
        session.execute("LOCK gpu.placements")
        assert rows(other, "SELECT sum(v) FROM t") == expected
    check(other)


def test_a_dictionary_sheds_the_texts_that_are_gone(session):
    make_table_of_pages(session, "t", 4100)
    session.execute("ALTER TABLE t ADD word text; UPDATE t SET word = 'old' || id % 7")
    session.execute("VACUUM FULL t")
    size = "SELECT bytes FROM gpu.cache WHERE column_name = 'word'"
    sizes = []
    for turn in range(12):
        session.execute(f"UPDATE t SET word = md5(id || '/{turn}') WHERE id <= 700")
        session.execute("SELECT gpu.prewarm('t', '{word}')")
        check_cached(session, query="SELECT word, count(*) FROM {} GROUP BY 1")
        sizes.append(value(session, size))
    assert sizes[-1] < sizes[0] * 6
    assert sorted(sizes) != sizes


def listed_documents(cluster):
    """Caches the documents, and returns the warm list once it has their derived column."""
    listed = cluster.data / "pg_gpu.warm"
    with cluster.connect() as session:
        session.execute(DOCUMENTS)
        warm(session, "docs", BY_KEY)
    wait_until(lambda: listed.exists() and '"' in listed.read_text(), "the list")
    return listed


def test_a_restart_loads_what_was_in_use(make_cluster):
    cluster = make_cluster(UPKEEP)
    with cluster.connect() as session:
        for name in "t", "evicted":
            make_table(session, name)
            warm(session, name)
        session.execute("SELECT gpu.evict('evicted')")
    listed_documents(cluster)
    for mode in "fast", "immediate":
        cluster.restart(mode=mode)
        with cluster.connect() as session:
            wait_until_current(session, "t", "docs")
            check_cached(session)
            check_cached(session, "docs", BY_KEY)


def test_a_damaged_list_is_ignored(make_cluster):
    cluster = make_cluster(UPKEEP)
    listed = listed_documents(cluster)
    cluster.stop()
    listed.write_text(re.sub('".*"', '"<>"', listed.read_text()))
    cluster.start()
    with cluster.connect() as session:
        make_table(session)
        warm(session)
        wait_until(lambda: "<>" not in listed.read_text(), "a new list")
        assert shares(session) == {"t": 1}


def test_a_new_engine_loads_what_the_old_one_held(make_cluster):
    cluster = make_cluster(UPKEEP)
    listed_documents(cluster)
    with cluster.connect() as session:
        os.kill(engine := wait_for_engine(session), signal.SIGKILL)
        wait_for_engine(session, other_than=engine)
        wait_until_current(session, "docs")
        check_cached(session, "docs", BY_KEY)


def test_a_database_without_the_extension_is_not_loaded_again(make_cluster):
    cluster = make_cluster(UPKEEP)
    listed = listed_documents(cluster)
    cluster.psql("DROP EXTENSION pg_gpu")
    cluster.restart()
    wait_until(lambda: '"' not in listed.read_text(), "an empty list")
    cluster.psql("CREATE EXTENSION pg_gpu")
    assert cluster.psql("TABLE gpu.cache") == ""


def test_a_dropped_database_frees_its_memory(make_cluster):
    cluster = make_cluster()
    cluster.psql("CREATE DATABASE doomed")
    used = "SELECT memory_used FROM gpu.devices"
    with cluster.connect("doomed") as session:
        empty = value(session, used)
        make_table_of_pages(session, "t", 4096)
        warm(session)
        cached = value(session, "SELECT sum(bytes) FROM gpu.cache")
    with cluster.connect() as observer:
        # Not what the idle engine used: a GPU's queue keeps some memory from its first run on.
        rest = value(observer, used) - cached
        assert rest >= empty
        observer.execute("DROP DATABASE doomed WITH (FORCE)")
        wait_until(lambda: value(observer, used) <= rest, "the memory")


def test_a_load_shows_to_those_who_may_read_its_table(connect, database):
    loader, blocker, watcher = connect(), connect(), connect()
    make_stallable_table(loader)
    query = "SELECT pid, relation, reason, segments_done, segments_total FROM gpu.loads"
    with stalled_load(loader, blocker):
        assert rows(watcher, query) == [(str(loader.info.backend_pid), "t", "prewarm", "0", "1")]
        watcher.execute(f"CREATE ROLE {database}_guest; SET ROLE {database}_guest")
        assert rows(watcher, query) == []
    assert rows(loader, query) == []


def test_an_excluded_table_is_never_cached(connect, cluster, database):
    session, other = connect(), connect()
    session.execute("CREATE TABLE p (id int, v int, pad char(200)) PARTITION BY RANGE (id)")
    make_table(session)
    session.execute("ALTER TABLE p ATTACH PARTITION t DEFAULT")
    warm(other)

    session.execute("SELECT gpu.set_placement('p', 'excluded')")
    assert check(other).pages_from_cache == 0
    assert shares(session) == {}
    assert "public.p\texcluded" in cluster.client("pg_dump", database=database)

    session.execute("SELECT gpu.set_placement('p', 'auto')")
    warm(other)

    with pytest.raises(psycopg.errors.InvalidParameterValue):
        session.execute("SELECT gpu.set_placement('p', 'Pinned!')")
    session.execute(f"CREATE ROLE {database}_guest; SET ROLE {database}_guest")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        session.execute("SELECT gpu.set_placement('p', 'pinned')")


def test_a_large_scan_and_a_prewarm_leave_a_pinned_table_alone(make_cluster):
    limits = {"pg_gpu.memory_limit": "16MB", "pg_gpu.host_memory_limit": "16MB"}
    with make_cluster(limits).connect() as session:
        # Texts would be compressed, and then all would fit.
        for name, count in ("pinned", 50_000), ("used", 50_000), ("large", 250_000):
            session.execute(
                f"CREATE TABLE {name} AS SELECT repeat(md5(g::text), 4)::bytea AS note,"
                f" repeat('x', 400) AS pad FROM generate_series(1, {count}) g"
            )
        query = "SELECT count(*) FROM {} WHERE note > 'a'"
        warm(session, "pinned", query)
        warm(session, "used", query)
        session.execute("SELECT gpu.set_placement('pinned', 'pinned')")
        places = "SELECT string_agg(location, ' ' ORDER BY relation::text) FROM gpu.cache"
        assert value(session, places) in ("device host", "host host")

        check(session, "large", query)
        assert (shares(session)["pinned"], shares(session)["used"]) == (1, 1)
        session.execute("SELECT gpu.prewarm('large', '{note}')")
        assert shares(session)["pinned"] == 1
        assert "used" not in shares(session)
