"""The engine's life: whatever happens to it costs time, and nothing else."""

import fcntl
import os
import random
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from offload import (
    assert_offloaded,
    assert_same_answer,
    counting,
    freeze,
    offloading,
    process_status,
    rows,
    value,
    wait_for_engine,
    wait_for_replay,
    wait_until,
)
from scratch import pg_config, temporary_folder

TABLE = """CREATE TABLE numbers AS
           SELECT n, n % 7 AS kind FROM generate_series(1, 100000) AS n; ANALYZE numbers"""
QUERY = "SELECT kind, count(*), sum(n) FROM numbers GROUP BY kind ORDER BY kind"
ENDLESS = """SELECT count(*) FROM numbers a, numbers b, numbers c
             WHERE (a.n + b.n + c.n) % 1000 = 1"""


@pytest.fixture
def numbers(session):
    """A session that offloads, with the table cached and QUERY compiled."""
    session.execute(TABLE)
    wait_for_engine(session)
    assert_offloaded(session, QUERY, ordered=True)
    session.execute("SET pg_gpu.offload = always")
    return session


def cpu_seconds(pid):
    user, system = process_status(pid)[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def kill_engine(session):
    """Returns once another engine is up."""
    engine = wait_for_engine(session)
    os.kill(engine, signal.SIGKILL)
    wait_for_engine(session, other_than=engine)


def wait_until_waiting_for_engine(observer, session, event="%"):
    name = event if observer.info.server_version >= 170000 else "Extension"
    waiting = f"""SELECT wait_event_type = 'Extension' AND wait_event LIKE '{name}'
                  FROM pg_stat_activity WHERE pid = {session.info.backend_pid}"""
    wait_until(lambda: value(observer, waiting), "the query to reach the engine")


def assert_idle_within_a_second(engine):
    deadline = time.monotonic() + 1
    while True:
        assert time.monotonic() < deadline + 0.25, "the engine is still at work"
        before = cpu_seconds(engine)
        time.sleep(0.25)
        if cpu_seconds(engine) - before < 0.02:
            return


def test_a_kill_between_queries_costs_no_fallback(numbers, connect):
    for _ in range(2):
        kill_engine(connect())
        assert assert_offloaded(numbers, QUERY, ordered=True).pages_from_heap > 0
    assert assert_offloaded(numbers, QUERY, ordered=True).pages_from_heap == 0


@pytest.mark.parametrize(("row_ns", "runs_and_fallbacks"), [(40, (0, 1)), (1e6, (1, 0))])
def test_a_kill_during_a_query_leaves_it_to_a_cheap_native_plan_or_the_next_engine(
    numbers, connect, request, row_ns, runs_and_fallbacks
):
    observer = connect()
    request.addfinalizer(lambda: observer.execute("SELECT gpu.reset_costs()"))
    observer.execute(f"SELECT gpu.set_cost('native', 'scanned_rows', {row_ns})")
    expected = rows(numbers, QUERY)
    engine = wait_for_engine(observer)
    with ThreadPoolExecutor() as pool, counting(observer) as stats:
        freeze(engine)
        try:
            answer = pool.submit(rows, numbers, QUERY)
            wait_until_waiting_for_engine(observer, numbers)
        finally:
            os.kill(engine, signal.SIGKILL)
        assert answer.result() == expected
    assert (stats.device_runs, stats.fallbacks) == runs_and_fallbacks
    assert_offloaded(numbers, QUERY, ordered=True)


def test_kills_at_any_moment_fail_no_query(numbers, connect):
    killer = connect()
    moments = random.Random(1)
    expected = rows(numbers, QUERY)

    def keep_killing():
        for _ in range(8):
            time.sleep(moments.uniform(0, 0.15))
            kill_engine(killer)

    with ThreadPoolExecutor() as pool:
        killing = pool.submit(keep_killing)
        while not killing.done():
            assert rows(numbers, QUERY) == expected
        killing.result()
    assert_offloaded(numbers, QUERY, ordered=True)


def test_a_timeout_gets_through_while_the_engine_hangs(numbers):
    engine = wait_for_engine(numbers)
    numbers.execute("SET statement_timeout = '200ms'")
    freeze(engine)
    try:
        with pytest.raises(psycopg.errors.QueryCanceled):
            numbers.execute(QUERY)
    finally:
        os.kill(engine, signal.SIGCONT)
    numbers.execute("RESET statement_timeout")
    assert_offloaded(numbers, QUERY, ordered=True)


@pytest.mark.parametrize("how", ["pg_cancel_backend", "pg_terminate_backend", "timeout"])
def test_interrupts_stop_device_work(numbers, connect, how):
    observer = connect()
    engine = wait_for_engine(observer)
    on_host = value(observer, "SELECT kind FROM gpu.devices") == "host"
    before = cpu_seconds(engine)
    numbers.execute(f"SET statement_timeout = '{3 if how == 'timeout' else 60}s'")
    with ThreadPoolExecutor() as pool:
        backend = numbers.info.backend_pid
        query = pool.submit(numbers.execute, ENDLESS)
        wait_until_waiting_for_engine(observer, numbers)
        if how != "timeout":
            if on_host:
                wait_until(lambda: cpu_seconds(engine) > before + 0.3, "the device to be busy")
            else:
                time.sleep(1)
            observer.execute(f"SELECT {how}({backend})")
        with pytest.raises((psycopg.errors.QueryCanceled, psycopg.errors.AdminShutdown)):
            query.result(timeout=5)
    assert_idle_within_a_second(engine)
    assert_offloaded(observer, QUERY, ordered=True)
    assert wait_for_engine(observer) == engine


def test_the_engine_is_detached_from_the_servers_signals(session):
    process = Path(f"/proc/{wait_for_engine(session)}")
    status = dict(line.split(":\t", 1) for line in (process / "status").read_text().splitlines())
    ignored = int(status["SigIgn"], 16) | int(status["SigBlk"], 16)
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGFPE):
        assert not ignored >> (number - 1) & 1, number
    assert process_status(process.name)[3] == process.name, "it leads a session of its own"


def kill_postmaster(cluster):
    """Also removes what it leaves behind, which would outlast the test."""
    pid_file = cluster.data / "postmaster.pid"
    lines = pid_file.read_text().splitlines()
    os.kill(int(lines[0]), signal.SIGKILL)
    subprocess.run(["ipcrm", "--shmem-id", lines[6].split()[1]], check=True)
    pid_file.unlink()


def test_the_engine_ends_with_the_server(make_cluster):
    cluster = make_cluster({"dynamic_shared_memory_type": "mmap"})

    def engine_pid():
        cluster.wait_for_engine()
        return int(cluster.psql("SELECT engine_pid FROM gpu.devices"))

    for mode in ("fast", "immediate"):
        engine = engine_pid()
        cluster.stop(mode)
        wait_until(lambda pid=engine: not process_status(pid), f"its exit on a {mode} stop", 10)
        cluster.start()

    engine = engine_pid()
    kill_postmaster(cluster)
    wait_until(lambda: not process_status(engine), "its exit with the postmaster", 10)


def test_a_terminated_supervisor_comes_back(numbers):
    engine = wait_for_engine(numbers)
    supervisor = int(process_status(engine)[1])
    os.kill(supervisor, signal.SIGTERM)
    wait_for_engine(numbers, other_than=engine)
    assert not process_status(engine)
    assert_offloaded(numbers, QUERY, ordered=True)


def test_an_engine_that_cannot_start_is_tried_again(make_cluster):
    cluster = make_cluster()
    lock = cluster.data / "pg_stat_tmp/pg_gpu.lock"
    with cluster.connect() as session:
        session.execute(TABLE)
        for _ in range(3):
            kill_engine(session)
        assert "could not start" not in cluster.log()

        lock.unlink()
        lock.mkdir()
        killed_at = time.monotonic()
        os.kill(wait_for_engine(session), signal.SIGKILL)
        wait_until(lambda: cluster.log().count("could not start") >= 4, "four tries")
        assert time.monotonic() - killed_at > 0.2 + 0.4 + 0.8
        assert assert_same_answer(session, QUERY).device_runs == 0
        lock.rmdir()
        wait_for_engine(session)
        assert_offloaded(session, QUERY, ordered=True)


def engines_of(supervisor):
    """Not the compilers that it adopts from a dead engine, nor a child that has yet to exec."""
    children = Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text().split()
    return {
        int(child)
        for child in children
        if (status := process_status(child))
        and status[3] == child
        and Path(f"/proc/{child}/exe").resolve().name == "pg_gpu_engine"
    }


def test_an_engine_that_hangs_as_it_starts_is_replaced(make_cluster):
    cluster = make_cluster({"pg_gpu.offload": "always"})
    with cluster.connect() as session, cluster.connect() as observer, ThreadPoolExecutor() as pool:
        session.execute(TABLE)
        old = wait_for_engine(session)
        supervisor = process_status(old)[1]
        lock = cluster.data / "pg_stat_tmp/pg_gpu.lock"
        lock.unlink()
        with lock.open("w") as held:
            lock.chmod(0o666)
            fcntl.flock(held, fcntl.LOCK_EX)
            os.kill(old, signal.SIGKILL)
            [new] = wait_until(lambda: engines_of(supervisor) - {old}, "the next")
            answer = pool.submit(rows, session, QUERY)
            wait_until_waiting_for_engine(observer, session, "GpuEngineStart")
            os.kill(new, signal.SIGSTOP)
            wait_until(lambda: "could not start: it hangs" in cluster.log(), "the warning")
        assert len(answer.result()) == 7
        wait_for_engine(session, other_than=new)
        assert_offloaded(session, QUERY, ordered=True)


def test_an_engine_refuses_a_supervisor_of_another_version(tmp_path):
    ours, its = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, its:
        ours.send((999).to_bytes(4, "little") + bytes(100))
        program = Path(pg_config("--pkglibdir"), "pg_gpu_engine")
        assert subprocess.run([program], stdin=its, cwd=tmp_path, timeout=60).returncode == 1
        assert b"are of different versions: restart the server" in ours.recv(4096)


@pytest.fixture
def compiler():
    """A compiler for the host device, which a test may hold up with a file `pause`."""
    with temporary_folder() as folder:
        script = folder / "c++"
        script.write_text(
            f'#!/bin/sh\nwhile [ -e {folder}/pause ]; do sleep 0.1; done\nexec c++ "$@"\n'
        )
        script.chmod(0o755)
        yield script


def test_an_engine_that_cannot_start_for_a_moment_is_not_given_up(make_cluster):
    cluster = make_cluster()
    with cluster.connect() as session:
        session.execute(TABLE)
        lock = cluster.data / "pg_stat_tmp/pg_gpu.lock"
        lock.unlink()
        lock.mkdir()
        os.kill(engine := wait_for_engine(session), signal.SIGKILL)
        wait_until(lambda: "engine could not start" in cluster.log(), "the warning")
        lock.rmdir()
        wait_for_engine(session, other_than=engine)
        assert_offloaded(session, QUERY, ordered=True)


def test_a_wait_for_the_compiler_shows(make_cluster, compiler):
    own = {"pg_gpu.host_compiler": compiler, "pg_gpu.kernel_cache": "kernels"}
    cluster = make_cluster({"pg_gpu.device": "host", "pg_gpu.compile": "always", **own})
    pause = compiler.with_name("pause")
    with cluster.connect() as session, cluster.connect() as observer, ThreadPoolExecutor() as pool:
        session.execute(TABLE)
        pause.touch()
        try:
            run = pool.submit(assert_offloaded, session, "SELECT count(*) FROM numbers")
            wait_until_waiting_for_engine(observer, session, "GpuCompile")
            wait_until(
                lambda: value(observer, "SELECT state = 'compiling' FROM gpu.activity"), "it"
            )
        finally:
            pause.unlink()
        run.result()


def test_a_standby_has_an_engine_of_its_own(make_cluster):
    primary = make_cluster()
    standby = make_cluster(primary=primary)
    with primary.connect() as writer, standby.connect() as reader:
        writer.execute(TABLE)
        wait_for_replay(writer, reader)
        kill_engine(reader)
        assert wait_for_engine(reader) != wait_for_engine(writer)
        assert_offloaded(reader, QUERY, ordered=True)


def test_with_no_device_queries_run_natively(make_cluster, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    cluster = make_cluster({"pg_gpu.device": "cuda"}, wait=False)
    wait_until(lambda: "pg_gpu has no device" in cluster.log(), "the warning")
    with cluster.connect() as session:
        session.execute(TABLE)
        stats = assert_same_answer(session, QUERY, ordered=True)
        assert (stats.device_runs, stats.fallbacks) == (0, 0)
        with offloading(session, "always"):
            assert "Gpu" not in str(rows(session, f"EXPLAIN {QUERY}"))
        assert rows(session, "TABLE gpu.devices") == []
        assert rows(session, "TABLE gpu.cache") == []
        with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState):
            session.execute("SELECT gpu.prewarm('numbers')")
    assert cluster.log().count("pg_gpu has no device") == 1


def test_too_little_memory_is_a_counted_fallback(make_cluster):
    cluster = make_cluster({"pg_gpu.memory_limit": "1MB"})
    one_partition = (
        "SELECT n, a, b, cume_dist() OVER (ORDER BY n, a) FROM numbers, factors ORDER BY n, a"
    )
    with cluster.connect() as session:
        session.execute(TABLE)
        session.execute("CREATE TABLE factors (a, b) AS VALUES (1, 2), (3, 4); ANALYZE factors")
        engine = wait_for_engine(session)
        stats = assert_same_answer(session, one_partition, ordered=True)
        assert (stats.device_runs, stats.fallbacks) == (0, 1)
        assert wait_for_engine(session) == engine
        assert value(session, "SELECT memory_allowed FROM gpu.devices") == 2**20
