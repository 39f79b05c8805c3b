"""Faults of the engine's surroundings. Its own life is in test_engine.py."""

import os
import resource
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from cache import follower_pid
from offload import (
    assert_offloaded,
    assert_same_answer,
    freeze,
    offloading,
    plan_to_run,
    rows,
    value,
    wait_for_engine,
    wait_until,
)
from places import take_place
from scratch import set_limit, temporary_folder

QUERY = "SELECT kind, count(*), sum(n) FROM numbers GROUP BY kind"


@pytest.fixture
def server(make_cluster):
    return make_cluster()


@pytest.fixture
def numbers(server):
    with server.connect() as session:
        session.execute(
            "CREATE TABLE numbers AS SELECT n, n % 7 AS kind FROM generate_series(1, 100000) n"
        )
        session.execute("ANALYZE numbers")
        assert_offloaded(session, QUERY)
        yield session


def test_a_hung_engine_is_replaced_and_its_query_answered(server, numbers):
    engine = wait_for_engine(numbers)
    freeze(engine)
    assert assert_same_answer(numbers, QUERY).fallbacks == 1
    wait_for_engine(numbers, other_than=engine)
    assert_offloaded(numbers, QUERY)
    assert "engine does not answer" in server.log()
    assert not Path(f"/proc/{engine}").exists()


def test_an_engine_whose_kernel_ignores_a_cancel_is_replaced(make_cluster):
    endless = """#include <unistd.h>
                 extern "C" void pg_gpu_pipeline() { write(2, "endless", 7); for (;;) pause(); }"""
    with temporary_folder() as folder:
        compiler = folder / "c++"
        compiler.write_text(f"#!/bin/sh\ncat >/dev/null\necho '{endless}' | c++ \"$@\"\n")
        compiler.chmod(0o755)
        own = {"pg_gpu.host_compiler": compiler, "pg_gpu.kernel_cache": "kernels"}
        cluster = make_cluster({"pg_gpu.device": "host", "pg_gpu.compile": "always", **own})
        with cluster.connect() as session, ThreadPoolExecutor(1) as pool:
            engine = wait_for_engine(session)
            session.execute("CREATE TABLE t AS SELECT generate_series(1, 100) AS n")
            session.execute("SET pg_gpu.offload = always")
            running = pool.submit(session.execute, "SELECT sum(n) FROM t")
            wait_until(lambda: "endless" in cluster.log(), "the kernel")
            session.cancel()
            with pytest.raises(psycopg.errors.QueryCanceled):
                running.result()
            wait_until(lambda: "a cancelled run does not end" in cluster.log(), "the engine's end")
            wait_for_engine(session, other_than=engine)


def test_prewarm_outlasts_a_lost_engine(numbers):
    freeze(wait_for_engine(numbers))
    pages = value(numbers, "SELECT pg_relation_size('numbers') / 8192")
    assert value(numbers, "SELECT gpu.prewarm('numbers')") == pages


def test_a_shape_that_keeps_crashing_the_engine_stays_native(server, numbers):
    numbers.execute("INSERT INTO numbers SELECT n, kind FROM numbers, generate_series(1, 9)")
    numbers.execute("ANALYZE numbers")
    # Natively the pairs are few, since the condition on `a` comes first. The wide one's 10^12 keep
    # even a GPU busy.
    query = """SELECT count(*) FROM numbers a JOIN numbers b ON (a.n + b.n) % 1000 = a.kind + 1000
               WHERE a.n < 2"""
    wide = query.replace("< 2", "< 100001")
    running = "SELECT count(*) FROM gpu.activity WHERE state = 'running'"
    numbers.execute("SET pg_gpu.offload = always; SET pg_gpu.eliminate_joins = off")
    rows(numbers, query)
    with server.connect() as observer, ThreadPoolExecutor() as pool:
        for _ in range(3):
            engine = wait_for_engine(observer)
            doomed = pool.submit(rows, numbers, wide)
            wait_until(lambda: value(observer, running), "the fragment")
            os.kill(engine, signal.SIGSEGV)
            wait_for_engine(observer, other_than=engine)
            numbers.cancel()
            assert isinstance(doomed.exception(), psycopg.errors.QueryCanceled)
    stats = assert_same_answer(numbers, query)
    assert (stats.device_runs, stats.fallbacks) == (0, 1)
    reason = "the fragment keeps crashing the engine"
    assert numbers.execute("SELECT * FROM gpu.why_not(%s)", [query]).fetchall() == [
        ("statement", reason)
    ]
    assert reason in server.log()
    assert reason in str(rows(numbers, "TABLE gpu.statements"))
    assert_offloaded(numbers, QUERY)


def test_a_terminated_loader_or_follower_loses_no_change(server, numbers):
    os.kill(follower := follower_pid(server), signal.SIGTERM)
    wait_until(lambda: follower_pid(server) != follower, "the follower's end")
    numbers.execute("UPDATE numbers SET n = -n WHERE n % 5000 = 0")
    assert assert_offloaded(numbers, QUERY).pages_from_cache > 0

    numbers.execute("INSERT INTO numbers SELECT n, 1 FROM generate_series(1, 1500000) n")
    numbers.execute("ANALYZE numbers; SELECT gpu.evict('numbers')")
    end_loaders = "SELECT pg_terminate_backend(pid) FROM gpu.loads WHERE reason = 'background'"

    def has_ended_a_loader():
        numbers.execute("SELECT gpu.evict('numbers')")
        plan_to_run(numbers, QUERY)
        return any(rows(numbers, end_loaders) for _ in range(200))

    rows(numbers, QUERY)
    wait_until(has_ended_a_loader, "a loader")
    assert_offloaded(numbers, QUERY)
    assert assert_offloaded(numbers, QUERY).pages_from_heap == 0


def test_an_engine_with_no_descriptors_left_costs_only_fallbacks(server, numbers):
    engine = wait_for_engine(numbers)
    set_limit(engine, resource.RLIMIT_NOFILE, 3)
    numbers.execute("UPDATE numbers SET n = n + 1")
    assert assert_same_answer(numbers, QUERY).fallbacks == 1
    with server.connect() as newcomer:
        newcomer.execute("SET statement_timeout = '20s'")
        assert assert_same_answer(newcomer, QUERY).fallbacks == 1
    set_limit(engine, resource.RLIMIT_NOFILE, 1000)
    # CUDA may have given up meanwhile, and then a new engine has to start.
    wait_until(lambda: assert_same_answer(numbers, QUERY).device_runs, "a run on the device")


def test_damaged_kernels_are_compiled_anew(make_cluster):
    server = make_cluster({"pg_gpu.kernel_cache": "kernels", "pg_gpu.compile": "always"})
    with server.connect() as session:
        session.execute(
            "CREATE TABLE numbers AS SELECT n, n % 7 AS kind FROM generate_series(1, 99) n"
        )
        assert_offloaded(session, QUERY)
        kernels = sorted((server.data / "kernels").iterdir())
        os.kill(engine := wait_for_engine(session), signal.SIGKILL)
        wait_for_engine(session, other_than=engine)
        for number, kernel in enumerate(kernels):
            whole = kernel.read_bytes()
            kernel.write_bytes(whole[:999] if number % 2 else whole[:99] + b"rubbish" + whole[106:])
        assert_offloaded(session, QUERY)


def many_columns(count):
    return ", ".join(f"n + {i} AS c{i}" for i in range(count))


def test_huge_queries_and_tables_are_answered_in_time(session):
    session.execute("CREATE TABLE t AS SELECT n FROM generate_series(1, 50) n; ANALYZE t")
    session.execute(f"CREATE TABLE wide AS SELECT {many_columns(1600)} FROM t")
    session.execute("CREATE TABLE parts (n int) PARTITION BY LIST (n)")
    session.execute(
        ";".join(f"CREATE TABLE p{i} PARTITION OF parts FOR VALUES IN ({i})" for i in range(1000))
    )
    session.execute("INSERT INTO parts SELECT generate_series(0, 999); SET jit = off")
    joins = "".join(f" JOIN t t{i} ON t{i}.n = t{i - 1}.n + 0" for i in range(1, 100))
    session.execute("SET statement_timeout = '2min'")
    assert_offloaded(session, f"SELECT count(*) FROM t WHERE n IN {tuple(range(9, 10009))}")
    deep = "n" + " + 1" * 900
    assert (
        assert_same_answer(session, f"SELECT max({deep}) FROM t WHERE {deep} > 920").device_runs
        == 0
    )
    with offloading(session, "always"):
        assert rows(session, f"SELECT * FROM gpu.why_not('SELECT count(*) FROM t t0{joins}')") != []
    take_place(session)
    assert_same_answer(session, "SELECT * FROM wide")
    assert take_place(session) == "fallback: too many columns and constants for one kernel"
    assert_offloaded(session, "SELECT sum(c1599) FROM wide")
    assert_offloaded(session, "SELECT sum(n) FROM parts")


def chain_of_joins(count):
    joins = "".join(f" JOIN t t{i + 1} ON t{i + 1}.n = t{i}.n + 0" for i in range(count))
    return f"SELECT count(*) FROM t t0{joins}"


@pytest.mark.parametrize(
    ("limit", "query_of"),
    [
        (64, lambda depth: f"SELECT max(n{' + 1' * (depth - 1)}) FROM t"),
        (256, lambda calls: f"SELECT {', '.join(f'max(n + {i})' for i in range(calls))} FROM t"),
        (31, chain_of_joins),
        (1024, lambda branches: " UNION ALL ".join(["TABLE t"] * branches)),
    ],
    ids=["depth", "calls", "joins", "branches"],
)
def test_a_part_stays_native_just_past_its_limit(session, limit, query_of):
    session.execute("CREATE TABLE t AS SELECT n FROM generate_series(1, 50) n; ANALYZE t")
    session.execute("SET pg_gpu.offload = always; SET pg_gpu.eliminate_joins = off")
    why_not = "SELECT * FROM gpu.why_not(%s)"
    assert session.execute(why_not, [query_of(limit)]).fetchall() == []
    assert session.execute(why_not, [query_of(limit + 1)]).fetchall() != []
