"""Queries that do not fit the memory."""

import os
import resource
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import psycopg
import pytest

from driver.server import engine_peak_mb
from offload import (
    assert_offloaded,
    assert_same_answer,
    counting,
    nodes,
    offloading,
    plan,
    rows,
    value,
    wait_for_engine,
    wait_until,
)
from scratch import set_limit

# Along `a`, ranges, scales and texts change, so that its pieces differ in form. Key 7 is common.
TABLES = """
    CREATE TABLE a AS SELECT g AS id,
        CASE WHEN g % 5 = 0 THEN 7 WHEN g % 31 > 0 THEN g * 7 % 4001 END AS k,
        round(g % 1500 / 4.0, 2 + g / 4000) AS n, (g % 64)::float4 AS f, 'w' || g / 40 AS word,
        CASE WHEN g % 97 > 0 THEN repeat('x', g % 3 * 100) || md5((g % 9000)::text) END AS note
    FROM generate_series(1, 12000) g;
    CREATE TABLE b AS SELECT g AS id,
        CASE WHEN g % 3 = 0 THEN 7 WHEN g % 29 > 0 THEN g END::bigint AS k,
        'w' || g AS word, g % 11 AS v
    FROM generate_series(1, 6000) g;
    CREATE TABLE small AS SELECT g * 7 AS k, g AS v FROM generate_series(0, 40) g;
    ANALYZE a, b, small"""

QUERIES = {
    "totals": "SELECT count(*), sum(n), avg(n), avg(f), min(note), max(word) FROM a",
    "no rows": "SELECT count(*), sum(n), count(DISTINCT k) FROM a WHERE id % 2 = 3",
    "groups": "SELECT note, k, count(*), sum(n), avg(f) FROM a GROUP BY 1, 2",
    "keys of NULL and nothing": "SELECT count(*) FROM a GROUP BY "
    + ", ".join(
        f"CASE WHEN id & {1 << bit} > 0 THEN {'id % 1' if bit % 2 else 'left(word, 0)'} END"
        for bit in range(11)
    ),
    "keys of one hash": "SELECT id % 3000 * 2147483647::bigint, count(*) FROM a GROUP BY 1",
    "distinct": """SELECT word, count(DISTINCT note), sum(DISTINCT k) FILTER (WHERE f > 9), max(id)
                   FROM a GROUP BY 1""",
    "distinct rows": "SELECT count(DISTINCT (k, word)) FILTER (WHERE f > 9) FROM a",
    "ranked by the backend": "SELECT ARRAY[id / 30], count(*) FROM a GROUP BY 1",
    "common key": "SELECT count(*), sum(a.id::bigint * b.v) FROM a JOIN b USING (k)",
    "key of mixed scales": "SELECT a.id, b.id FROM a JOIN b ON a.n = b.id",
    "text key": "SELECT a.note, b.v FROM a JOIN b USING (word)",
    "left join": "SELECT a.id, b.word FROM a LEFT JOIN b ON a.k = b.k AND b.id < a.id % 20",
    "small left side": "SELECT small.v, a.note FROM small LEFT JOIN a USING (k)",
    "full join": "SELECT a.id, b.word FROM a FULL JOIN b ON a.id = 3 * b.id",
    "semi join": "SELECT word FROM b WHERE EXISTS (SELECT FROM a WHERE a.k = b.k AND a.id < b.id)",
    "anti join": "SELECT id FROM a WHERE NOT EXISTS (SELECT FROM b WHERE b.k = a.k AND b.v > a.f)",
    "no key": "SELECT count(*) FROM a JOIN b ON a.id BETWEEN b.id AND b.id + 2",
    "subquery": "SELECT id FROM a WHERE n > (SELECT avg(n) FROM a) EXCEPT SELECT k FROM b",
    "backend's function": "SELECT id, to_hex(id + k) FROM a",
    "window": """SELECT id, rank() OVER w, sum(n) OVER w FROM a
                 WINDOW w AS (PARTITION BY k ORDER BY f)""",
    "running window": """SELECT id, row_number() OVER w, sum(n) OVER w, min(k) OVER w,
            lag(note, 3) OVER w
        FROM a WINDOW w AS (PARTITION BY id / 5000 ORDER BY f, id ROWS UNBOUNDED PRECEDING)""",
    "ranking window": """SELECT id, rank() OVER w, dense_rank() OVER w, count(k) OVER w,
            lead(f, 2) OVER w IS NULL AND f < 63
        FROM a WINDOW w AS (ORDER BY f)""",
    "large ties": """SELECT id, rank() OVER w, dense_rank() OVER w
        FROM a WINDOW w AS (ORDER BY id % 3)""",
    "moving window": """SELECT id, max(note) OVER w, first_value(k) OVER w
        FROM a WINDOW w AS (ORDER BY id ROWS BETWEEN 9 PRECEDING AND 4 FOLLOWING)""",
    "sort": "SELECT * FROM a ORDER BY n DESC, k NULLS FIRST, id",
    "sort of ties": "SELECT id % 3 FROM a ORDER BY 1",
    "sort of long texts": 'SELECT note, id FROM a ORDER BY note COLLATE "und-x-icu", -id',
    "sort of sorted rows": "SELECT id, word FROM a ORDER BY id",
    "sort by hidden keys": "SELECT word FROM a ORDER BY -f * (id % 3 - 1), n * 2 DESC, id",
    "sort by ranks": "SELECT id FROM a ORDER BY ARRAY[id % 7] DESC, id",
    "sort of no rows": "SELECT id, word FROM a WHERE id % 2 = 3 ORDER BY word",
    "sort with a limit": "SELECT id, to_hex(k + id) FROM a ORDER BY f, id OFFSET 5000 LIMIT 2000",
}


@pytest.fixture(scope="module")
def forced(cluster):
    cluster.psql("CREATE DATABASE pieces")
    cluster.psql(TABLES, "pieces")
    with cluster.connect("pieces") as session:
        session.execute("SET pg_gpu.piece_size = '48kB'; SET work_mem = '64kB'")
        yield session
    cluster.psql("DROP DATABASE pieces WITH (FORCE)")


@pytest.mark.parametrize("name", QUERIES)
def test_pieces_give_the_same_answer(forced, name):
    stats = assert_offloaded(forced, QUERIES[name], ordered=name.startswith("sort"))
    assert stats.runs_in_pieces == stats.device_runs


@pytest.mark.parametrize("keys", [300, 600])
@pytest.mark.parametrize("query", ["SELECT count(*) FROM ({}) groups", "{}"])
def test_groups_may_all_lie_in_one_piece_of_their_table(session, keys, query):
    session.execute(
        f"""CREATE TABLE t AS SELECT g % {keys} AS k FROM generate_series(1, 1500) g
            UNION ALL SELECT 7000; ANALYZE t; SET pg_gpu.piece_size = '64kB'"""
    )
    assert_offloaded(session, query.format("SELECT k FROM t GROUP BY k"))


@pytest.fixture
def uncached(forced):
    place = "SELECT gpu.set_placement(t, %s) FROM unnest('{a, b}'::regclass[]) t"
    forced.execute(place, ["excluded"])
    yield forced
    forced.execute(place, ["auto"])


# Among them are tables that are scanned twice, and questions while rows are on their way.
@pytest.mark.parametrize(
    "name", ["no rows", "text key", "subquery", "backend's function", "sort", "sort of long texts"]
)
def test_rows_from_the_heap_come_as_the_run_asks_for_them(uncached, name):
    stats = assert_offloaded(uncached, QUERIES[name], ordered=name.startswith("sort"))
    assert stats.pages_from_cache == 0
    assert stats.pages_from_heap >= value(uncached, "SELECT pg_relation_size('a') / 8192")


def test_a_limit_stops_the_reading(uncached):
    query = "SELECT count(*) FROM (SELECT id FROM a WHERE f < 32 LIMIT 100) s"
    for _ in range(2):  # The rows that were asked for in vain must not reach the next run.
        pages = assert_offloaded(uncached, query).pages_from_heap
        assert 0 < pages < value(uncached, "SELECT pg_relation_size('a') / 8192") / 2


def test_explain_counts_the_rows_of_all_pieces(forced):
    with offloading(forced, "always"):
        top = plan(forced, "SELECT id FROM a WHERE f < 32")
    assert top["Pieces"] > 5
    assert top["Actual Rows"] == value(forced, "SELECT count(*) FROM a WHERE f < 32")


def test_explain_counts_the_rows_that_the_backend_merges(forced):
    with offloading(forced, "always"):
        top = plan(forced, QUERIES["sort"])
    assert [node["Actual Rows"] for node in nodes(top)] == [12000, 12000]


@pytest.mark.parametrize("work_mem", ["64kB", "1MB", "64MB"])
def test_the_engine_merges_the_runs_that_work_mem_has_no_room_for(forced, work_mem):
    with forced.transaction():
        forced.execute(f"SET LOCAL work_mem = '{work_mem}'")
        stats = assert_offloaded(forced, QUERIES["sort"], ordered=True)
    assert (stats.temporary_bytes == 0) == (work_mem == "64MB")


@pytest.mark.parametrize("column", ["md5(g::text)", "repeat(md5((g % 500)::text), 20)"])
def test_a_result_that_was_computed_at_once_goes_to_a_file_past_work_mem(session, column):
    session.execute(f"CREATE TABLE t AS SELECT g, {column} AS s FROM generate_series(1, 50000) g")
    query = "SELECT g, s FROM t ORDER BY g DESC"
    session.execute("SET work_mem = '64MB'; SET pg_gpu.piece_size = 0")
    assert assert_offloaded(session, query, ordered=True).temporary_bytes == 0
    session.execute("SET work_mem = '64kB'")
    stats = assert_offloaded(session, query, ordered=True)
    assert stats.runs_in_pieces == 0
    # Blocks that each repeated the dictionary would take 32 MB.
    assert 0 < stats.temporary_bytes < 4 << 20


def test_a_result_in_a_file_can_be_read_again(forced):
    with offloading(forced, "always"), forced.transaction(), counting(forced) as stats:
        forced.execute(f"DECLARE c CURSOR FOR {QUERIES['sort']}")
        start = rows(forced, "FETCH 9000 FROM c")
        forced.execute("SAVEPOINT s; FETCH 10 FROM c; ROLLBACK TO s")
        assert len(start + rows(forced, "FETCH ALL FROM c")) == 11990
    assert stats.temporary_bytes > 0
    assert start == rows(forced, QUERIES["sort"])[:9000]


TIGHT = {"pg_gpu.memory_limit": "16MB", "pg_gpu.host_memory_limit": "8MB"}
LARGE = """CREATE TABLE large AS SELECT g AS id, g * 7 % 150001 AS k,
               md5(g::text) || md5((-g)::text) AS note
           FROM generate_series(1, 300000) g; ANALYZE large"""
SORT = 'SELECT id, note FROM large ORDER BY note COLLATE "C"'
JOIN = 'SELECT count(DISTINCT l.note), max(r.note COLLATE "C") FROM large l JOIN large r USING (k)'
ENDLESS = "SELECT count(DISTINCT l.id::bigint * r.id) FROM large l, large r"
ENGINE_ITSELF_MB = 32  # Its code, stacks and messages.


@pytest.fixture
def tight(make_cluster):
    cluster = make_cluster(TIGHT)
    cluster.psql(LARGE)
    return cluster


def spill_files(engine):
    links = []
    for descriptor in Path(f"/proc/{engine}/fd").iterdir():
        with suppress(FileNotFoundError):
            links.append(str(descriptor.readlink()))
    return [link for link in links if "pgsql_tmp" in link]


def wait_for_spill_files(engine):
    """A file has a name for a moment after it is made."""
    wait_until(lambda: "(deleted)" in str(spill_files(engine)), "a temporary file")
    return spill_files(engine)


def test_a_table_larger_than_both_limits(tight):
    with tight.connect() as session:
        warnings = []
        session.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
        session.execute("SELECT gpu.prewarm('large')")
        assert warnings == ['table "large" is too large for the cache']
        if value(session, "SELECT kind FROM gpu.devices") == "host":
            assert engine_peak_mb(tight, "postgres") < 16, "it was sent all 20 MB"
        for query in SORT, JOIN:
            stats = assert_offloaded(session, query, ordered=True)
            assert stats.temporary_bytes > 0
        one_partition = "SELECT sum(n) FROM (SELECT sum(k) OVER (ORDER BY id) FROM large) s (n)"
        assert assert_offloaded(session, one_partition).runs_in_pieces == 1
        exploding = """SELECT count(DISTINCT l.id::bigint * 1000000 + r.id) FROM large l, large r
                       WHERE l.id <= 1500 AND r.k < 450"""
        assert assert_offloaded(session, exploding).runs_in_pieces == 1
        engine = wait_for_engine(session)
        wait_until(lambda: not spill_files(engine), "the files to be closed")


def test_a_scan_larger_than_both_limits_sets_nothing_aside(tight):
    with tight.connect() as session:
        stats = assert_offloaded(session, "SELECT k % 9, sum(length(note)) FROM large GROUP BY 1")
    assert (stats.runs_in_pieces, stats.temporary_bytes) == (1, 0)


def test_a_sorted_result_outlives_the_engine(tight):
    with tight.connect() as session, session.transaction():
        with offloading(session, "off"):
            expected = rows(session, SORT)
        with offloading(session, "always"), counting(session) as stats:
            session.execute(f"DECLARE c CURSOR FOR {SORT}")
            first = rows(session, "FETCH 10 FROM c")
        assert (stats.runs_in_pieces, stats.fallbacks) == (1, 0)
        os.kill(wait_for_engine(session), signal.SIGKILL)
        assert first + rows(session, "FETCH ALL FROM c") == expected


def test_a_run_that_waits_for_memory_shows(tight):
    queued = """SELECT wait_event FROM gpu.activity a JOIN pg_stat_activity USING (pid)
                WHERE a.state = 'queued' AND wait_event IN ('GpuMemory', 'Extension')"""
    with ExitStack() as stack:
        watcher, *sessions = (stack.enter_context(tight.connect()) for _ in range(9))
        pool = stack.enter_context(ThreadPoolExecutor(len(sessions)))
        for session in sessions:
            session.execute("SET pg_gpu.offload = always")
            stack.callback(session.cancel)
            pool.submit(session.execute, ENDLESS)
        wait_until(lambda: len(rows(watcher, "TABLE gpu.activity")) == len(sessions), "all runs")
        wait_until(lambda: rows(watcher, queued), "a queued run")


def test_sessions_share_the_limits(tight):
    def run(query):
        with tight.connect() as session, offloading(session, "always"):
            return rows(session, query)

    queries = [JOIN, "SELECT count(DISTINCT k) FROM large"] * 3
    with tight.connect() as session:
        with offloading(session, "off"):
            expected = [rows(session, query) for query in queries[:2]] * 3
        with counting(session) as stats, ThreadPoolExecutor(len(queries)) as pool:
            assert list(pool.map(run, queries)) == expected
    assert (stats.device_runs, stats.fallbacks) == (len(queries), 0)
    if tight.psql("SELECT kind FROM gpu.devices") == "host\n":
        assert engine_peak_mb(tight, "postgres") < 16 + 8 + ENGINE_ITSELF_MB


def test_with_no_room_on_disk_the_native_plan_runs(tight):
    with tight.connect() as session:
        session.execute("SET work_mem = '256MB'; SET temp_file_limit = '1MB'")
        assert assert_same_answer(session, JOIN).fallbacks == 1
        with offloading(session, "always"):
            assert "temp_file_limit" in plan(session, JOIN)["Fallback"]

        session.execute("RESET temp_file_limit")
        folder = tight.data / "base/pgsql_tmp"
        folder.chmod(0o500)
        with offloading(session, "always"):
            assert "could not create a temporary file" in plan(session, JOIN)["Fallback"]
        folder.chmod(0o700)

        set_limit(engine := wait_for_engine(session), resource.RLIMIT_FSIZE, 8 << 20)
        with offloading(session, "always"):
            assert "could not write a temporary file" in plan(session, JOIN)["Fallback"]
        assert wait_for_engine(session) == engine


def test_a_cancel_leaves_no_file_and_no_memory_behind(tight):
    with tight.connect() as session, tight.connect() as watcher, ThreadPoolExecutor(1) as pool:
        engine = wait_for_engine(watcher)
        session.execute("SET pg_gpu.offload = always")
        running = pool.submit(session.execute, ENDLESS)
        wait_for_spill_files(engine)
        assert list(tight.data.glob("base/pgsql_tmp/*gpu*")) == []
        session.cancel()
        with pytest.raises(psycopg.errors.QueryCanceled):
            running.result()
        wait_until(lambda: not spill_files(engine), "the file to be closed", 10)
        assert_offloaded(session, JOIN)


def test_files_lie_in_the_temporary_tablespace_and_go_with_a_killed_engine(tight):
    with tight.connect() as session, ThreadPoolExecutor(1) as pool:
        session.execute("SET allow_in_place_tablespaces = on")
        session.execute("CREATE TABLESPACE spare LOCATION ''")
        session.execute("SET temp_tablespaces = spare; SET pg_gpu.offload = always")
        engine = wait_for_engine(session)
        running = pool.submit(session.execute, ENDLESS)
        files = wait_for_spill_files(engine)
        os.kill(engine, signal.SIGKILL)
        session.cancel()
        assert isinstance(running.exception(), psycopg.errors.QueryCanceled)
        assert all("/pg_tblspc/" in file for file in files)
        assert list(tight.data.glob("pg_tblspc/*/*/pgsql_tmp/*")) == []
