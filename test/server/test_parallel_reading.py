"""Parallel workers read the pages that the cache lacks."""

import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from offload import assert_offloaded, offloading, rows, value, wait_for_engine, wait_until

TOTALS = "SELECT k, count(*), sum(id), min(note), max(upper(note)) FROM wide GROUP BY k"
WORKERS = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'parallel worker'"


@pytest.fixture(params=["0", "256kB"], ids=["at once", "in pieces"])
def reader(request, session):
    session.execute(
        """CREATE UNLOGGED TABLE wide AS SELECT g AS id, nullif(g % 9, 4) AS k,
           md5(g::text) COLLATE "C" AS note FROM generate_series(1, 120000) g;
           DELETE FROM wide WHERE id BETWEEN 30000 AND 50000; ANALYZE wide;
           SET min_parallel_table_scan_size = '64kB'; SET max_parallel_workers_per_gather = 3;
           SET parallel_setup_cost = 1e9"""
    )
    session.execute(f"SET pg_gpu.piece_size = '{request.param}'")
    return session


def blocks_touched_here(session):
    return value(session, "SELECT pg_stat_get_xact_blocks_fetched('wide'::regclass)")


def test_they_read_each_page_once_and_see_the_transactions_writes(reader):
    with reader.transaction():
        reader.execute("UPDATE wide SET k = 20 WHERE id % 1000 = 0")
        pages = value(reader, "SELECT pg_relation_size('wide') / 8192")
        assert assert_offloaded(reader, TOTALS).pages_from_heap == pages
        before = blocks_touched_here(reader)
        with offloading(reader, "always"):
            rows(reader, TOTALS)
        assert blocks_touched_here(reader) == before
        reader.execute("DELETE FROM wide WHERE k = 20")  # Parallel mode has ended.


@pytest.mark.parametrize(
    "query",
    [
        "SELECT sum(length(to_hex(id / 100 + k))) FROM wide",  # The backend computes meanwhile.
        'SELECT max(k::text COLLATE "und-x-icu") FROM wide',  # Or it ranks.
        "SELECT count(*) FROM (SELECT id FROM wide WHERE k > 0 LIMIT 5000) some_rows",
        "SELECT a.k, sum(b.id) FROM wide a JOIN wide b ON a.id = b.id + 7 GROUP BY 1",
    ],
)
def test_they_stop_and_go_with_the_run(reader, query):
    assert_offloaded(reader, query)
    wait_until(lambda: not rows(reader, WORKERS), "the workers to end")


def test_the_backend_reads_alone_if_it_must(reader):
    reader.execute("CREATE TEMPORARY TABLE own AS TABLE wide")
    assert_offloaded(reader, TOTALS.replace("wide", "own"))
    reader.execute("SET max_parallel_workers = 0")
    assert_offloaded(reader, TOTALS)


@pytest.mark.parametrize(
    "obstacle",
    [
        "ALTER TABLE wide SET (parallel_workers = 0)",
        """CREATE TEXT SEARCH CONFIGURATION mine (COPY = simple);
           SET default_text_search_config = 'public.mine';
           ALTER TEXT SEARCH CONFIGURATION mine RENAME TO other""",
        """CREATE ACCESS METHOD mine TYPE TABLE HANDLER heap_tableam_handler;
           SET default_table_access_method = mine; DROP ACCESS METHOD mine""",
    ],
    ids=["the table's setting", "a renamed object", "a dropped object"],
)
def test_no_worker_starts_that_may_not_or_would_fail(reader, obstacle):
    reader.execute(obstacle)
    assert_offloaded(reader, TOTALS)
    with reader.transaction(), offloading(reader, "always"):
        before = blocks_touched_here(reader)
        rows(reader, TOTALS)
        assert blocks_touched_here(reader) > before


def test_dismissed_workers_leave_their_pages_to_the_backend(make_cluster):
    """A few pages stand for 1.2 GB of texts, so they are dismissed in the midst of one."""
    cluster = make_cluster({"pg_gpu.memory_limit": "1100MB"})  # Inputs have room for 275 MB.
    cluster.psql(
        """CREATE UNLOGGED TABLE docs (id int, doc text COMPRESSION lz4 COLLATE "C");
           ALTER TABLE docs SET (toast_tuple_target = 128);
           INSERT INTO docs SELECT g, repeat(md5(g::text), 16000) FROM generate_series(1, 2400) g;
           ANALYZE docs (id)"""
    )
    with cluster.connect() as session:
        session.execute("SET min_parallel_table_scan_size = '32kB'; SET parallel_setup_cost = 1e9")
        assert_offloaded(session, "SELECT count(*), sum(id) FROM docs WHERE doc > '0'")
        status = Path(f"/proc/{session.info.backend_pid}/status").read_text()
        assert int(re.search(r"VmHWM:\s+(\d+)", status)[1]) < 450_000


@pytest.mark.parametrize("victim", ["engine", "worker"])
def test_no_rows_go_missing_when_a_process_dies(reader, connect, victim):
    watcher = connect()
    with offloading(reader, "off"):
        expected = sorted(rows(reader, TOTALS), key=str)
    engine = wait_for_engine(watcher)
    reader.execute("SET pg_gpu.offload = always")

    def repeat():
        while running:
            assert sorted(rows(reader, TOTALS), key=str) == expected

    running = True
    with ThreadPoolExecutor(1) as pool:
        repeating = pool.submit(repeat)
        try:
            if victim == "engine":
                wait_until(lambda: rows(watcher, WORKERS), "a worker")
                os.kill(engine, signal.SIGKILL)
                wait_for_engine(watcher, other_than=engine)
            else:
                end_one = f"SELECT pg_terminate_backend(pid) FROM ({WORKERS} LIMIT 1) one"
                wait_until(lambda: rows(watcher, end_one) is None or repeating.done(), "an error")
        finally:
            running = False
        if victim == "worker":
            with pytest.raises(psycopg.Error, match=r"terminating|parallel worker"):
                repeating.result()
        else:
            repeating.result()
    assert_offloaded(reader, TOTALS)
