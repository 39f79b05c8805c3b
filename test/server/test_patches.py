"""Upkeep replaces only the pages that have changed, and every snapshot still gets its own rows."""

import os
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from random import Random

import pytest

from cache import (
    begin_snapshot,
    check,
    check_cached,
    check_mixed,
    finish_a_transaction,
    make_table,
    make_table_of_pages,
    pages,
    shares,
    wait_until_current,
    warm,
)
from offload import assert_offloaded, counting, offloading, rows, value, wait_until

pytestmark = pytest.mark.older_server

# For each column: its type, its first values, and values that change how it must be stored.
COLUMNS = {
    "i": ("bigint", "id % 100", ["-5", "id * 1000", "-id * 1e14", "NULL"]),
    "c": ("int", "7", ["7", "8", "NULL"]),
    "z": ("timestamptz", "NULL", ["to_timestamp(id)", "'infinity'", "NULL"]),
    "n": ("numeric", "id % 50 + 0.5", ["id", "0.12345", "-1e20", "'NaN'", "NULL"]),
    "f": ("float8", "id / 8.0", ["-id", "'NaN'", "NULL"]),
    "span": ("interval", "id * interval '1 s'", ["'1 mon'", "'-3 days'", "NULL"]),
    "word": ("text", "'w' || id % 9", ["'new' || id % 3", "md5(id::text)", "''", "NULL"]),
    "note": ("text", "md5(id::text)", ["repeat('é', id % 400)", "'same'", "NULL"]),
    "doc": ("jsonb", "jsonb_build_object('k', id % 5)", ["jsonb_build_object('k', id)", "NULL"]),
}
EVERYTHING = (
    f"SELECT id, {', '.join(COLUMNS)}, doc ->> 'k' FROM t WHERE doc ->> 'k' IS DISTINCT FROM 'x'"
)


@pytest.fixture
def server(make_cluster):
    return make_cluster({"pg_gpu.upkeep_share": 100})


def insert(first, last):
    values = ", ".join(f"({start})::{kind}" for kind, start, _ in COLUMNS.values())
    return f"INSERT INTO t SELECT id, {values} FROM generate_series({first}, {last}) id"


@pytest.mark.parametrize("seed", range(int(os.environ.get("PG_GPU_TEST_SEEDS", "1"))))
def test_every_kind_of_column_follows_random_changes(server, seed):
    random = Random(seed)
    with server.connect() as session, server.connect() as old:
        definitions = ", ".join(f"{name} {kind}" for name, (kind, *_) in COLUMNS.items())
        session.execute(f"CREATE TABLE t (id int, {definitions}) WITH (fillfactor = 80)")
        # More distinct notes than a dictionary takes.
        session.execute(f"{insert(1, 34000)}; ANALYZE t")
        assert_offloaded(session, EVERYTHING)
        recent = f"{EVERYTHING} AND id % 16 = 0"
        for turn in range(12):
            begin_snapshot(old)
            for name in random.sample(list(COLUMNS), 3):
                start = random.randrange(34000)
                where = f"id BETWEEN {start} AND {start + random.choice([16, 300, 3000])}"
                session.execute(
                    f"UPDATE t SET {name} = {random.choice(COLUMNS[name][2])} WHERE {where}"
                )
            session.execute(
                random.choice([f"DELETE FROM t WHERE {where}", insert(-200, -turn), "VACUUM t"])
            )
            wait_until_current(session, "t")
            assert assert_offloaded(session, recent).pages_from_heap == 0
            assert assert_offloaded(old, recent).pages_from_cache > 0
            old.execute("COMMIT")
        assert assert_offloaded(session, EVERYTHING).pages_from_heap == 0


@pytest.mark.parametrize("is_imported", [False, True])
def test_a_snapshot_older_than_a_patch_reads_only_its_pages_from_the_heap(server, is_imported):
    with server.connect() as session, server.connect() as old, server.connect() as exporter:
        make_table(session)
        warm(session)
        begin_snapshot(exporter if is_imported else old)
        if is_imported:
            name = value(exporter, "SELECT pg_export_snapshot()")
            old.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '{name}'")
        for key in 5, 900:
            session.execute(f"UPDATE t SET v = -1 WHERE id = {key}")
            wait_until_current(session, "t")
            check_cached(session)
        assert check_mixed(old).pages_from_heap == 2


def test_a_patch_is_too_new_for_a_snapshot_in_which_its_writer_runs(server):
    with server.connect() as session, server.connect() as old, server.connect() as writer:
        make_table(session)
        warm(session)
        # The reader's own transaction is missing from its snapshot's list.
        old.execute("BEGIN; SELECT pg_current_xact_id()")
        writer.execute("BEGIN; UPDATE t SET v = -1 WHERE id = 5")
        finish_a_transaction(session)
        old.execute("SET pg_gpu.offload = always; DECLARE c CURSOR FOR SELECT min(v) FROM t")
        writer.execute("COMMIT")
        wait_until_current(session, "t")
        with counting(session) as stats:
            assert rows(old, "FETCH c") == [("1",)]
        assert (stats.device_runs, stats.pages_from_heap) == (1, 1)


def test_a_page_with_a_running_writer_stays_dirty_while_others_are_patched(server):
    with server.connect() as session, server.connect() as writer:
        make_table(session)
        warm(session)
        writer.execute("BEGIN; UPDATE t SET v = -1 WHERE id = 5")
        session.execute("UPDATE t SET v = -1 WHERE id IN (900, 1800)")
        wait_until(lambda: check(session).pages_from_heap == 1, "the patch")
        writer.execute("COMMIT")
        check(session)
        wait_until_current(session, "t")
        check_cached(session)


def test_a_long_transaction_keeps_no_other_writers_pages_dirty(server):
    with server.connect() as session, server.connect() as long, server.connect() as writer:
        make_table_of_pages(session, "t", 300)
        warm(session)
        long.execute("BEGIN; SAVEPOINT s; UPDATE t SET v = -1 WHERE id = 1")
        with writer.transaction():
            writer.execute("UPDATE t SET v = -1 WHERE id BETWEEN 2 AND 200")
            session.execute("UPDATE t SET v = 2000000000 WHERE id = 300")
            size = "SELECT bytes FROM gpu.cache WHERE column_name = 'v'"
            wait_until(lambda: value(session, size) == 4 * 512, "a patch")
        wait_until(lambda: shares(session)["t"] > 0.99, "the other pages")
        assert check(session).pages_from_heap == 1


def test_tables_that_grow_by_patches_leave_the_memory_for_work(make_cluster):
    settings = {"pg_gpu.upkeep_share": 100, "pg_gpu.memory_limit": "16MB"}
    with make_cluster({**settings, "pg_gpu.host_mimic_gpu": "on"}).connect() as session:
        names = [f"t{i}" for i in range(6)]
        notes = "SELECT md5(g::text) || repeat('x', 20) FROM generate_series(1, 40000) g"
        for name in names:
            session.execute(f"CREATE TABLE {name} (note) AS {notes} LIMIT 100")
            session.execute(f"SELECT gpu.prewarm('{name}')")
        for name in names:
            session.execute(f"INSERT INTO {name} {notes}")
            wait_until_current(session, *names)
        assert value(session, "SELECT sum(device_bytes) FROM gpu.cache") < 10 << 20


def test_texts_that_repeat_come_to_be_shared_and_stay_right_under_updates(make_cluster):
    cluster = make_cluster({"pg_gpu.upkeep_share": 100, "pg_gpu.host_mimic_gpu": "on"})
    with cluster.connect() as session:
        session.execute(
            """CREATE TABLE t AS SELECT g AS id, repeat(md5((g % 140000)::text), 2) AS url
               FROM generate_series(1, 600000) g"""
        )
        session.execute("SELECT gpu.prewarm('t')")
        size = "SELECT bytes FROM gpu.cache WHERE column_name = 'url' AND encoding LIKE 'shared%'"
        wait_until(lambda: value(session, f"SELECT ({size}) < 14 << 20"), "a shared pool")
        for step in range(3):
            session.execute(f"UPDATE t SET url = nullif(id % 9, 0) || url WHERE id % 97 = {step}")
            assert_offloaded(session, "SELECT count(DISTINCT url), sum(length(url) * id) FROM t")
            wait_until_current(session, "t")
            assert_offloaded(session, "SELECT id, url FROM t WHERE url LIKE '3a%'")
        wait_until(lambda: value(session, f"SELECT ({size}) < 18 << 20"), "another pool")


def test_a_change_that_is_not_yet_flushed_outlasts_a_patch_of_other_pages(make_cluster):
    cluster = make_cluster({"wal_writer_delay": "10s"})
    with cluster.connect() as session, cluster.connect() as writer:
        make_table(session)
        warm(session)
        session.execute("UPDATE t SET v = 2000000000 WHERE id = 900")
        writer.execute("BEGIN; UPDATE t SET v = -1 WHERE id = 5")
        size = "SELECT bytes FROM gpu.cache WHERE column_name = 'v'"
        before = value(session, size)
        session.execute("ALTER SYSTEM SET pg_gpu.upkeep_share = 100")
        session.execute("SELECT pg_reload_conf()")
        wait_until(lambda: value(session, size) != before, "the patch")
        writer.execute("COMMIT")
        check(session)


def test_many_open_transactions_keep_no_query_from_the_cache(session, connect):
    with ExitStack() as stack:
        for _ in range(40):
            other = stack.enter_context(connect())
            stack.enter_context(other.transaction())
            other.execute("SELECT pg_current_xact_id()")
        make_table(session)
        warm(session)


def test_queries_leave_stale_pages_to_upkeep_unless_it_never_comes(make_cluster):
    cluster = make_cluster({"pg_gpu.upkeep_share": 100, "max_worker_processes": 2})
    with cluster.connect() as session:
        make_table(session)
        warm(session)
        session.execute("UPDATE t SET v = -1 WHERE id <= 1000 AND id % 10 = 0")
        read = {check_mixed(session).pages_from_heap for _ in range(5)}
        assert len(read) == 1
        assert max(read) < 0.6 * pages(session)
        wait_until(lambda: check(session).pages_from_heap == 0, "a reload")


def test_a_larger_scale_in_one_segment_is_matched_in_the_others(server):
    with server.connect() as session:
        make_table_of_pages(session, "t", 4200)
        session.execute("ALTER TABLE t ALTER v TYPE numeric")
        warm(session)
        size = "SELECT bytes FROM gpu.cache WHERE column_name = 'v'"
        session.execute("UPDATE t SET v = 0.0000000001 WHERE id = 4199")
        wait_until(lambda: value(session, size) >= 4 * 4200, "the recoding")
        wait_until_current(session, "t")
        check_cached(session)


def test_replaced_texts_do_not_pile_up(server):
    with server.connect() as session:
        session.execute(
            """CREATE TABLE t WITH (fillfactor = 70) AS
               SELECT g AS id, md5(g::text) AS note FROM generate_series(1, 40000) g"""
        )
        query = "SELECT count(*), sum(id) FROM {} WHERE note LIKE 'a%'"
        warm(session, "t", query)
        size = "SELECT sum(bytes) FROM gpu.cache"
        fresh = value(session, size)
        for turn in range(12):
            with offloading(session, "off"):  # Or the cache would gain the rows' places.
                session.execute(f"UPDATE t SET note = md5(note) WHERE id % 2000 = {turn}")
            wait_until_current(session, "t")
            assert value(session, size) / fresh < 1.2
        check_cached(session, "t", query)


def test_a_value_with_no_form_on_the_device_costs_only_its_column(server):
    with server.connect() as session:
        make_table(session)
        session.execute("ALTER TABLE t ADD n numeric")
        session.execute("SELECT gpu.prewarm('t')")
        session.execute("UPDATE t SET n = 1e60 WHERE id = 5")
        wait_until_current(session, "t")
        check_cached(session)
        with offloading(session, "always"):
            assert value(session, "SELECT sum(n) = 1e60 FROM t")
        session.execute("UPDATE t SET n = 1 WHERE id = 5")
        wait_until_current(session, "t")
        check(session, query="SELECT sum(n) FROM {}")


def test_databases_and_many_partitions_take_turns(server):
    server.psql("CREATE DATABASE other")
    with server.connect() as session, server.connect("other") as other:
        session.execute("CREATE TABLE t (id int, v int) PARTITION BY HASH (id)")
        for i in range(100):
            session.execute(
                f"CREATE TABLE t{i} PARTITION OF t FOR VALUES WITH (MODULUS 100, REMAINDER {i})"
            )
        session.execute("INSERT INTO t SELECT g, g FROM generate_series(1, 5000) g")
        check(session)
        make_table(other)
        warm(other)
        session.execute("UPDATE t SET v = 0")

        def are_current():
            other.execute("UPDATE t SET v = v + 1 WHERE id % 100 = 0")
            return set(shares(session).values()) == {1}

        wait_until(are_current, "the partitions")
        assert check(session).pages_from_heap == 0
        wait_until_current(other, "t")


def test_a_further_column_reloads_no_other_and_is_patched_in_turn(server):
    with server.connect() as session, server.connect() as writer, server.connect() as old:
        make_table(session)
        session.execute("UPDATE t SET v = 2000000000 WHERE id = 5")
        session.execute("SELECT gpu.prewarm('t', '{v}')")
        begin_snapshot(old)
        session.execute("DELETE FROM t WHERE id = 5")
        wait_until_current(session, "t")
        writer.execute("BEGIN; DELETE FROM t WHERE id = 900")
        finish_a_transaction(session)
        check(old)
        for reader in old, session:
            assert check_mixed(reader).pages_from_heap <= 2
        # A reload would have narrowed it.
        encoding = "SELECT encoding FROM gpu.cache WHERE column_name = 'v'"
        assert value(session, encoding) == "packed, 32 bits"
        writer.execute("COMMIT")
        wait_until(lambda: check(session).pages_from_heap == 0, "the unfilled pages")


def test_a_segment_may_be_patched_while_a_column_is_added(server):
    with server.connect() as session, server.connect() as writer, ThreadPoolExecutor(1) as pool:
        session.execute(
            """CREATE TABLE t AS SELECT g AS id, repeat(md5(g::text), 20) AS body
               FROM generate_series(1, 8000) g; ANALYZE t"""
        )
        session.execute("SELECT gpu.prewarm('t', '{id}')")
        slow = "SELECT sum(id) FROM t WHERE regexp_replace(body, '[a-f]', '', 'g') LIKE '%00%'"
        begin_snapshot(session)
        running = pool.submit(assert_offloaded, session, slow)
        for turn in range(100):
            writer.execute(f"DELETE FROM t WHERE id = {turn * 80}")
            if wait([running], timeout=0.05).done:
                break
        running.result()
        session.execute("COMMIT")
        wait_until(lambda: assert_offloaded(session, slow).pages_from_heap == 0, "the patches")


def test_the_places_of_rows_follow_their_changes(server):
    query = "SELECT ctid, id FROM t WHERE id % 7 = 0"
    with server.connect() as session, server.connect() as old:
        make_table(session)
        assert_offloaded(session, query)
        assert ("ctid",) in rows(session, "SELECT column_name FROM gpu.cache")
        for change in "UPDATE t SET v = 0", "DELETE FROM t", "UPDATE t SET v = 1":
            begin_snapshot(old)
            session.execute(f"{change} WHERE id BETWEEN 700 AND {700 + len(change)}")
            assert_offloaded(session, query)
            wait_until_current(session, "t")
            assert assert_offloaded(session, query).pages_from_heap == 0
            assert_offloaded(old, query)
            old.execute("COMMIT")
            session.execute("VACUUM t")
        assert_offloaded(session, "SELECT v % 9, max(ctid), count(DISTINCT ctid) FROM t GROUP BY 1")


def test_padding_copies_no_text(session, connect):
    other = connect()
    session.execute(
        """CREATE TABLE t AS SELECT g AS id, repeat(md5(g::text), CASE g WHEN 1 THEN 30000 ELSE 1
           END) AS note FROM generate_series(1, 40000) g"""
    )
    session.execute("SELECT gpu.prewarm('t', '{id}')")
    other.execute("BEGIN; DELETE FROM t WHERE id > 39000")
    assert_offloaded(session, "SELECT sum(id) FROM t WHERE note LIKE '%a1%'")
    assert value(session, "SELECT bytes FROM gpu.cache WHERE column_name = 'note'") < 4 << 20


def test_a_column_is_cached_though_only_changed_pages_have_rows(session, connect):
    other = connect()
    make_table_of_pages(session, "t", 20)
    session.execute("DELETE FROM t WHERE id < 20")
    session.execute("SELECT gpu.prewarm('t', '{id}')")
    other.execute("BEGIN; DELETE FROM t")
    finish_a_transaction(session)
    check(session)
    assert check_mixed(session).pages_from_heap == 1
