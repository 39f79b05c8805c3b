"""No query waits for a compiler unless it asks to. Compilers are few, and none is left behind."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest

from offload import assert_offloaded, process_status, rows, value, wait_for_engine, wait_until
from scratch import temporary_folder

TABLE = """CREATE TABLE numbers AS
           SELECT n, n % 7 AS kind FROM generate_series(1, 100000) AS n; ANALYZE numbers"""
QUERY = "SELECT sum(n) FROM numbers"
MANY_KERNELS = """SELECT a.kind, count(*) FROM numbers a JOIN numbers b ON a.n = b.n + 1
                  GROUP BY 1 ORDER BY 2, 1"""


class StandIn:
    """A compiler that, until it is released, hangs in a child process, with a temporary file."""

    def __init__(self, folder):
        self.program, self._pause, self._log = folder / "c++", folder / "pause", folder / "log"
        self.program.write_text(
            f"""#!/bin/sh
            case "$*" in *-dM*) exec c++ "$@";; esac
            (trap '' TERM; while [ -e {self._pause} ]; do sleep 0.05; done) &
            echo $$ $! $(mktemp) >>{self._log}
            wait
            exec c++ "$@"
            """
        )
        self.program.chmod(0o755)
        self._pause.touch()

    def started(self):
        """For each, its process, its child, and its file."""
        lines = self._log.read_text().splitlines() if self._log.exists() else []
        return [line.split() for line in lines]

    def running(self):
        return sum(any(map(process_status, each[:2])) for each in self.started())

    def have_left_nothing(self):
        """Not even a process that is still to be reaped."""
        return not any(Path("/proc", name).exists() for each in self.started() for name in each)

    def release(self):
        self._pause.unlink(missing_ok=True)


@pytest.fixture
def compiler():
    with temporary_folder() as folder:
        yield StandIn(folder)


@pytest.fixture
def start(compiler, make_cluster, monkeypatch):
    """start(threads) gives a server with that compiler and no kernels."""
    monkeypatch.setenv("TMPDIR", str(compiler.program.parent))

    def make(threads):
        cluster = make_cluster(
            {
                "pg_gpu.device": "host",
                "pg_gpu.host_threads": threads,
                "pg_gpu.host_compiler": compiler.program,
                "pg_gpu.kernel_cache": "kernels",
                "pg_gpu.compile": "auto",
            }
        )
        cluster.psql(TABLE)
        return cluster

    return make


@pytest.fixture
def ask(start, compiler):
    """ask(cluster, query) starts it in a new session, and gives that and the future answer."""
    with ExitStack() as sessions, ThreadPoolExecutor(8) as pool:

        def submit(cluster, query):
            session = sessions.enter_context(cluster.connect())
            session.execute("SET pg_gpu.offload = always; SET pg_gpu.compile = always")
            return session, pool.submit(rows, session, query)

        yield submit
        compiler.release()


def wait_until_compiling(cluster, sessions):
    count = "SELECT count(*) FROM gpu.activity WHERE state = 'compiling'"
    wait_until(lambda: int(cluster.psql(count)) == sessions, f"{sessions} to wait for a compiler")


def cancel(session, answer):
    session.cancel()
    assert isinstance(answer.exception(), psycopg.errors.QueryCanceled)


def test_sessions_take_turns_at_the_compilers(start, ask, compiler):
    cluster = start(2)
    queries = [f"SELECT sum(n{' + kind' * terms}) FROM numbers" for terms in range(5)]
    asked = [ask(cluster, query) for query in queries]
    wait_until_compiling(cluster, 5)
    wait_until(lambda: compiler.running() >= 2, "two compilers")
    cancel(*asked.pop())
    wait_until_compiling(cluster, 4)
    assert compiler.running() <= 2
    compiler.release()
    for (session, answer), query in zip(asked, queries, strict=False):
        assert answer.result() == rows(session, query)
    assert cluster.psql("SELECT device_runs, fallbacks FROM gpu.stats") == "8|0\n"
    assert_offloaded(asked[0][0], queries[-1])


def test_a_compiler_ends_with_its_last_waiter(start, ask, compiler):
    cluster = start(2)
    cluster.psql("SELECT gpu.prewarm('numbers')")  # Rows from the heap may take another kernel.
    first, second = ask(cluster, QUERY), ask(cluster, QUERY)
    wait_until_compiling(cluster, 2)
    wait_until(compiler.running, "the compiler")
    cancel(*first)
    wait_until_compiling(cluster, 1)
    assert compiler.running() == len(compiler.started()) == 1
    cancel(*second)
    wait_until(compiler.have_left_nothing, "its end", 10)
    assert list((cluster.data / "kernels").iterdir()) == []
    compiler.release()
    assert_offloaded(first[0], QUERY)


def tiers_of(session, query):
    """How many of its pipelines were interpreted, and how many compiled."""
    [explained] = value(session, f"EXPLAIN (ANALYZE, FORMAT json) {query}")
    return explained["Plan"]["Interpreted Pipelines"], explained["Plan"]["Compiled Pipelines"]


@pytest.mark.parametrize("offload", ["auto", "always"])
def test_a_first_run_is_interpreted_and_a_hot_one_compiled(start, compiler, offload):
    with start(2).connect() as session:
        session.execute("SELECT gpu.prewarm('numbers'), gpu.set_cost('native', 'nodes', 1e11)")
        session.execute(f"SET pg_gpu.offload = {offload}")
        session.execute("SELECT gpu.set_cost('compile', 'kernels', 1e12)")
        interpreted, compiled = tiers_of(session, MANY_KERNELS)
        assert interpreted > 2 and compiled == 0
        assert not compiler.started()

        session.execute("SELECT gpu.set_cost('compile', 'kernels', 1)")
        assert tiers_of(session, MANY_KERNELS) == (interpreted, 0)
        wait_until(compiler.running, "a compiler")
        assert tiers_of(session, MANY_KERNELS) == (interpreted, 0)
        assert compiler.running() == 1, "the background has half the cores"
        compiler.release()
        wait_until(lambda: tiers_of(session, MANY_KERNELS) == (0, interpreted), "the kernels")
        session.execute("SET pg_gpu.compile = off")
        assert tiers_of(session, MANY_KERNELS) == (interpreted, 0)


def test_a_compiler_that_fails_is_asked_once_and_costs_only_time(start, compiler):
    cluster = start(2)
    compiler.program.write_text("#!/bin/sh\necho broken >&2; exit 1")
    with cluster.connect() as session:
        session.execute("SELECT gpu.set_cost('compile', 'kernels', 1)")
        assert_offloaded(session, QUERY)
        wait_until(
            lambda: cluster.log().count("stays interpreted") == 2, "both pipelines' failures"
        )
        for _ in range(3):
            assert_offloaded(session, QUERY)
    assert cluster.log().count("stays interpreted") == 2


@pytest.mark.parametrize("mode", ["auto", "always"])
def test_a_server_with_no_compiler_offloads(make_cluster, mode):
    missing = {"pg_gpu.device": "host", "pg_gpu.host_compiler": "no-such-compiler"}
    cluster = make_cluster({**missing, "pg_gpu.compile": mode})
    with cluster.connect() as session:
        session.execute(TABLE)
        assert_offloaded(session, MANY_KERNELS, ordered=True)
    assert "will interpret all pipelines: no C++ compiler" in cluster.log()


@pytest.mark.parametrize("how", ["kill", "fast", "immediate"])
def test_compilers_die_with_the_engine(start, ask, compiler, how):
    cluster = start(2)
    with cluster.connect() as observer:
        observer.execute("SELECT gpu.set_cost('native', 'scanned_rows', 1)")
        engine = wait_for_engine(observer)
    ask(cluster, QUERY)
    [(leader, child, _)] = wait_until(compiler.started, "the compiler")
    if how == "kill":
        os.kill(engine, signal.SIGKILL)
        wait_until(lambda: not any(Path("/proc", p).exists() for p in (leader, child)), "it", 10)
    else:
        cluster.stop(how)
        wait_until(compiler.have_left_nothing, "its end", 10)
