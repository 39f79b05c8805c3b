"""What is loaded when, what is streamed, and the functions that manage the cache."""

import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from cache import (
    begin_snapshot,
    check,
    check_cached,
    check_mixed,
    make_stallable_table,
    make_table,
    make_table_of_pages,
    pages,
    stalled_load,
    warm,
)
from offload import (
    assert_offloaded,
    assert_same_answer,
    counting,
    offloading,
    rows,
    value,
    wait_until,
)

pytestmark = pytest.mark.older_server

SMALL_CACHE = {
    "pg_gpu.device": "host",
    "pg_gpu.host_mimic_gpu": "off",
    "pg_gpu.host_memory_limit": "20MB",
}


def cached_columns(session):
    listed = rows(session, "SELECT relation || '.' || column_name FROM gpu.cache")
    return {name for (name,) in listed}


def test_first_run_loads_and_only_stale_segments_are_read_again(session):
    make_table_of_pages(session, "t", 4196)
    assert check(session).pages_from_heap == 4196
    check_cached(session)
    session.execute("DELETE FROM t WHERE id = 5 OR id > 4176")
    assert check(session).pages_from_heap == 1 + 100
    assert check(session).pages_from_heap == 1


@pytest.mark.parametrize("leader", ["off", "on"])
def test_parallel_workers_load_under_the_snapshot_of_the_query(session, connect, leader):
    session.execute(f"SET parallel_leader_participation = {leader}")
    count = 3 * 4096 + 10
    make_table_of_pages(session, "t", count)
    # The leader counts no block that a worker read.
    blocks_read = "SELECT pg_stat_get_xact_blocks_fetched('t'::regclass)"
    begin_snapshot(session)
    connect().execute("DELETE FROM t WHERE id IN (1, 5000, 12290)")
    before = value(session, blocks_read)
    with offloading(session, "always"), counting(session) as stats:
        assert value(session, "SELECT sum(id) FROM t") == count * (count + 1) // 2
    assert (stats.device_runs, stats.pages_from_heap) == (1, count)
    assert value(session, blocks_read) - before < (10 if leader == "off" else count - 4000)
    session.execute("COMMIT")
    assert check(session, query="SELECT sum(id) FROM {}").pages_from_cache > count // 2
    assert value(session, "SELECT gpu.prewarm('t')") == count
    check_cached(session)


def test_few_stale_pages_are_not_read_for_ever(session):
    make_table_of_pages(session, "t", 20)
    warm(session)
    session.execute("DELETE FROM t WHERE id <= 2")
    reads = [check(session).pages_from_heap for _ in range(12)]
    assert reads == [2] * 10 + [20, 0]


def test_no_reload_while_the_writer_of_unsettled_pages_runs(session, connect):
    make_table_of_pages(session, "t", 20)
    writer = connect()
    writer.execute("BEGIN; DELETE FROM t WHERE id <= 10")
    assert [check(session).pages_from_heap for _ in range(3)] == [20, 10, 10]
    writer.execute("COMMIT")
    assert [check(session).pages_from_heap for _ in range(2)] == [20, 0]


def test_further_columns_join_those_that_are_cached(session):
    make_table(session)
    for query in ("SELECT count(*) FROM {}", "SELECT sum(id) FROM {}", "SELECT sum(v) FROM {}"):
        warm(session, query=query)
    check_cached(session)
    session.execute("UPDATE t SET v = 0")
    warm(session, query="SELECT sum(v) FROM {}")
    check_cached(session)


def test_table_on_both_sides_of_a_join(session):
    make_table(session)
    query = "SELECT count(*) FROM t a JOIN t b ON a.id = b.v"
    assert_offloaded(session, query)
    assert assert_offloaded(session, query).pages_from_heap == 0
    session.execute("UPDATE t SET v = 1 WHERE id = 7")
    assert assert_offloaded(session, query).pages_from_heap == 1


def test_every_layout_of_a_tuple(session):
    session.execute(
        """
        CREATE TABLE t (a bool, b bigint, c text, gone point, d smallint, e name, f numeric,
                        g int[], h float8);
        INSERT INTO t
        SELECT nullif(i % 3, 0) = 1, nullif(i % 5, 0),
               CASE i % 4 WHEN 1 THEN 'short' WHEN 2 THEN repeat('c', i) WHEN 3 THEN
                 (SELECT string_agg(md5(j::text), '') FROM generate_series(i, i + i % 200) j) END,
               point(i, i), nullif(i % 7, 0), 'name', nullif(i % 11, 0) / 4.0,
               array_fill(i, ARRAY[i % 50]), nullif(i % 13, 0)
        FROM generate_series(1, 3000, 7) i;
        ALTER TABLE t DROP gone, ADD i text DEFAULT 'missing', ADD j int;
        ALTER TABLE t ALTER i SET DEFAULT 'stored';
        INSERT INTO t (j) VALUES (1);
        """
    )
    warm(session, query="SELECT a, b, c, d, f, h, i, j, count(*) FROM {} GROUP BY 1,2,3,4,5,6,7,8")


def test_segment_with_very_large_values_is_cached_in_part(session):
    session.execute("CREATE TABLE t (id int, note text COMPRESSION lz4) WITH (fillfactor = 10)")
    session.execute(
        "INSERT INTO t SELECT i, repeat('x', 2000000) || i FROM generate_series(1, 160) i"
    )
    cached = value(session, "SELECT gpu.prewarm('t')")
    assert 0 < cached < pages(session)
    assert check(session, query="SELECT sum(id) FROM {}").pages_from_cache == cached


@pytest.mark.parametrize("kind", ["UNLOGGED", "TEMPORARY"])
def test_table_with_no_wal_is_streamed(session, kind):
    make_table(session, kind=kind)
    check(session)
    session.execute("UPDATE t SET v = 0 WHERE id = 7")
    stats = check(session)
    assert (stats.pages_from_cache, stats.pages_from_heap) == (0, pages(session))


def test_catalog_is_not_cached(session):
    for _ in range(2):
        stats = assert_same_answer(session, "SELECT sum(relnatts) FROM pg_class")
    assert (stats.device_runs, stats.fallbacks, stats.pages_from_cache) == (0, 0, 0)


def test_limits_of_the_cache(make_cluster):
    server = make_cluster({**SMALL_CACHE, "pg_gpu.max_cached_segments": 2})
    with server.connect() as session:
        for table in "abc":
            make_table(session, table)
        warm(session, "a")
        warm(session, "b")
        check_cached(session, "a")
        warm(session, "c")
        assert cached_columns(session) == {"a.id", "a.v", "c.id", "c.v"}

        # A dropped table gives up its place at once.
        session.execute("DROP TABLE c")
        warm(session, "b")
        check_cached(session, "a")

        # A pinned table keeps its place, whether it was pinned before its load or after.
        for table in "cd":
            make_table(session, table)
        session.execute("SELECT gpu.set_placement('b', 'pinned'), gpu.set_placement('c', 'pinned')")
        check(session, "c")
        check(session, "d")
        assert cached_columns(session) == {"b.id", "b.v", "c.id", "c.v"}


def test_a_table_keeps_only_so_many_derived_columns(session):
    session.execute(
        "CREATE TABLE t AS SELECT jsonb_build_object('k' || g, 1) AS doc"
        " FROM generate_series(1, 70) g; ANALYZE t"
    )
    for key in range(1, 71):
        assert_offloaded(session, f"SELECT count(doc ->> 'k{key}') FROM t")
    derived = value(session, "SELECT count(*) FROM gpu.cache WHERE encoding LIKE 'derived%'")
    assert 1 < derived <= 64


def test_snapshots_that_expire_are_left_to_the_access_method(make_cluster, session):
    if session.info.server_version >= 170000:
        pytest.skip("old_snapshot_threshold is gone")
    with make_cluster({"old_snapshot_threshold": "1h"}).connect() as own:
        make_table(own)
        check(own)
        assert check(own).pages_from_cache == 0


def test_auto_loads_in_the_background(session):
    session.execute("CREATE TABLE t AS SELECT i AS id, i AS v FROM generate_series(1, 500000) i")
    session.execute("ANALYZE t")

    def is_cached():
        with offloading(session, "auto"):
            session.execute("SELECT count(*), sum(id), sum(v) FROM t")
        return cached_columns(session) == {"t.id", "t.v"}

    wait_until(is_cached, "a background load")
    wait_until(lambda: check(session).pages_from_heap == 0, "its last segment")


def test_prewarm_and_evict(session):
    make_table(session)
    assert value(session, "SELECT gpu.prewarm('t', '{v, id}')") == pages(session)
    assert cached_columns(session) == {"t.id", "t.v"}
    check_cached(session)

    share = "SELECT current_share FROM gpu.cache WHERE column_name = 'v'"
    session.execute("DELETE FROM t WHERE id = 7")
    check_mixed(session)
    assert value(session, share) == pytest.approx(1 - 1 / pages(session))
    session.execute("SELECT gpu.prewarm('t')")
    assert value(session, share) == 1
    assert cached_columns(session) == {"t.id", "t.v", "t.pad"}

    session.execute("SELECT gpu.evict('t')")
    assert cached_columns(session) == set()
    assert check(session).pages_from_cache == 0


def test_partitions_are_managed_through_their_parent(session):
    session.execute(
        """
        CREATE TABLE p (id int, v int) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF p FOR VALUES FROM (0) TO (10);
        CREATE TABLE high (v int, id int);
        ALTER TABLE p ATTACH PARTITION high DEFAULT;
        INSERT INTO p VALUES (1, 2), (30, 40);
        """
    )
    assert value(session, "SELECT gpu.prewarm('p', '{v}')") == 2
    assert cached_columns(session) == {"low.v", "high.v"}
    session.execute("SELECT gpu.evict('p')")
    assert cached_columns(session) == set()


def test_privileges(session, connect, database):
    make_table(session)
    role = f"reader_{database}"
    session.execute(f"CREATE ROLE {role} LOGIN")
    reader = connect(role)

    def assert_denied(call):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            reader.execute(f"SELECT gpu.{call}")

    assert_denied("prewarm('t')")
    session.execute(f"GRANT SELECT (id) ON t TO {role}")
    assert_denied("prewarm('t', '{v}')")
    assert_denied("evict('t')")
    reader.execute("SELECT gpu.prewarm('t')")
    assert cached_columns(session) == {"t.id"}
    session.execute("SELECT gpu.prewarm('t')")
    assert cached_columns(reader) == {"t.id"}

    session.execute("ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    assert_denied("prewarm('t', '{id}')")
    assert cached_columns(reader) == set()


def test_bad_arguments(session):
    session.execute("CREATE TABLE t (id int); CREATE VIEW w AS TABLE t")
    for call, complaint in {
        "prewarm(NULL)": "must not be null",
        "prewarm(0)": "does not exist",
        "prewarm('w')": "not a table",
        "evict('w')": "not a table",
        "prewarm('t', '{}')": "must not be empty",
        "prewarm('t', '{NULL}')": "must not be null",
        "prewarm('t', '{nothing}')": "does not exist",
        "prewarm('t', '{xmin}')": "does not exist",
    }.items():
        with pytest.raises(psycopg.Error, match=complaint):
            session.execute(f"SELECT gpu.{call}")


def test_prewarm_says_why_it_loads_nothing(session):
    warnings = []
    session.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    make_table(session, "unlogged", kind="UNLOGGED")
    assert value(session, "SELECT gpu.prewarm('unlogged')") == 0
    with session.transaction():
        make_table(session)
        assert value(session, "SELECT gpu.prewarm('t')") == 0
    assert warnings == [
        'table "unlogged" cannot be cached',
        'table "t" is not cached from a transaction that has changed or locked it',
    ]


@pytest.mark.parametrize("command", ["DROP TABLE", "TRUNCATE", "VACUUM FULL"])
def test_dropped_table_is_freed_with_no_further_query(make_cluster, command):
    with make_cluster(SMALL_CACHE).connect() as session:

        def create_and_load(table):  # The cache has room for two, and compresses none.
            session.execute(f"DROP TABLE IF EXISTS {table}")
            session.execute(
                f"CREATE TABLE {table} AS"
                " SELECT repeat(md5(i::text), 4)::bytea AS note FROM generate_series(1, 48000) i"
            )
            session.execute(f"SELECT gpu.prewarm('{table}')")

        def oldest_survives():
            create_and_load("oldest")
            create_and_load("dropped")
            session.execute(f"{command} dropped")
            time.sleep(0.5)
            create_and_load("newest")
            return cached_columns(session) == {"oldest.note", "newest.note"}

        wait_until(oldest_survives, "the worker to free a table in time", 20)
        create_and_load("third")
        assert cached_columns(session) == {"newest.note", "third.note"}


def test_a_derived_column_of_values_that_repeat_keeps_their_results_and_errors_apart(session):
    session.execute(
        """CREATE TABLE t AS SELECT g, jsonb_build_object('n', CASE WHEN g % 100 > 0
               THEN (g * g::bigint % 3001)::text ELSE 'x' END,
               'pad', repeat('y', g % 7 * 60)) AS doc
           FROM generate_series(1, 30000) g"""
    )
    query = """SELECT doc ->> 'n', doc ->> 'pad', count(*), sum((doc ->> 'n')::numeric)
               FROM t WHERE g % 100 > 0 GROUP BY 1, 2"""
    assert_offloaded(session, query)
    assert value(session, "SELECT count(*) FROM gpu.cache WHERE encoding LIKE 'derived%'") >= 3
    with offloading(session, "always"), pytest.raises(psycopg.errors.InvalidTextRepresentation):
        session.execute("SELECT sum((doc ->> 'n')::numeric) FROM t WHERE g > 29000")


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
@pytest.mark.parametrize("is_stale", [False, True])
def test_prewarm_waits_for_anothers_load(session, connect, is_stale, isolation):
    make_stallable_table(session)
    if is_stale:
        session.execute("SELECT gpu.prewarm('t')")
    waiter, warnings = connect(), []
    waiter.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    waiter.execute(f"BEGIN ISOLATION LEVEL {isolation}; SELECT 1")
    session.execute("SET pg_gpu.offload = off; UPDATE t SET v = v + 1 WHERE id % 10 = 1")
    activity = (
        f"SELECT state, wait_event FROM pg_stat_activity WHERE pid = {waiter.info.backend_pid}"
    )
    with ThreadPoolExecutor(1) as pool:
        with stalled_load(connect(), connect()):
            prewarmed = pool.submit(value, waiter, "SELECT gpu.prewarm('t', '{id, v}')")
            wait_until(
                lambda: prewarmed.done() or rows(session, activity) == [("active", "PgSleep")],
                "the second prewarm to wait",
            )
        outcome = prewarmed.result(), warnings
    if isolation == "READ COMMITTED":
        assert outcome == (pages(session), [])
    else:
        assert outcome == (0, ['some pages of table "t" were passed over'])
    check_cached(session)


def test_prewarm_takes_over_from_a_background_worker_that_ends(make_cluster):
    server = make_cluster()
    with server.connect() as session, server.connect() as blocker, server.connect() as waiter:
        make_stallable_table(session)
        session.execute(
            """ANALYZE t; SELECT gpu.set_cost('native', 'scanned_rows', 1e6), gpu.freeze_costs(),
                                 gpu.set_cost('heap_read', 'rows', 5e6)"""
        )
        toast = value(session, "SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 't'")

        def loader():
            session.execute("SELECT count(*) FROM t WHERE octet_length(note) > id")
            return value(session, "SELECT max(pid) FROM gpu.loads WHERE reason = 'background'")

        with blocker.transaction():
            blocker.execute(f"REINDEX TABLE {toast}")
            wait_until(loader, "a background load")
            # The worker gives up, since it cannot read the last row.
            assert value(waiter, "SELECT gpu.prewarm('t', '{id, v}')") == pages(session)
        check_cached(session)


@pytest.mark.parametrize("right", ["SELECT ON secret", "EXECUTE ON FUNCTION initcap(text)"])
def test_a_statement_that_is_denied_has_nothing_cached(make_cluster, right):
    query = "SELECT count(*) FROM {} WHERE initcap(note) > 'B'"
    server = make_cluster()
    server.psql(
        """CREATE TABLE secret AS SELECT md5(g::text) AS note FROM generate_series(1, 100000) g;
           CREATE TABLE open AS TABLE secret; ANALYZE;
           CREATE ROLE guest LOGIN; GRANT SELECT ON secret, open TO PUBLIC;
           SELECT gpu.set_cost('native', 'scanned_rows', 1e4), gpu.freeze_costs(),
                  gpu.set_cost('heap_read', 'rows', 5e4)"""
    )
    with server.connect() as admin, server.connect(user="guest") as guest:
        guest.execute(query.format("secret"))  # It is the second run that has a table loaded.
        admin.execute(f"REVOKE {right} FROM PUBLIC; SELECT gpu.reset_statements()")
        for _ in range(3):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                guest.execute(query.format("secret"))
        wanted_bytes = value(admin, "SELECT bytes FROM gpu.read_working_set()")
        admin.execute(f"GRANT {right} TO PUBLIC")
        loaders = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'pg_gpu loader'"
        for _ in range(2):
            guest.execute(query.format("open"))
        wait_until(lambda: cached_columns(admin) and not value(admin, loaders), "the later load")
        assert (cached_columns(admin), wanted_bytes) == ({"open.note"}, 0)
