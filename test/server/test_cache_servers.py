"""The cache under concurrent writers, on standbys, and across restarts."""

import os
import signal
import time

import pytest

import scratch
from cache import (
    begin_snapshot,
    check,
    check_cached,
    check_mixed,
    finish_a_transaction,
    make_table,
    warm,
)
from offload import value, wait_for_engine, wait_for_replay

pytestmark = pytest.mark.older_server

ROWS = 30_000
SECONDS = 6
PICK = f"\\set id random(1, {ROWS})\n\\set other random(1, {ROWS})\n"
UPDATE = "UPDATE t SET v = v + 1 WHERE id = :id;\n"

# By name: a weight, and a pgbench script.
WRITERS = {
    "update": (30, UPDATE),
    "slow": (10, f"BEGIN;\n{UPDATE}\\sleep 20 ms\nCOMMIT;"),
    "asynchronous": (20, f"BEGIN;\nSET LOCAL synchronous_commit = off;\n{UPDATE}COMMIT;"),
    "insert": (15, "INSERT INTO t VALUES (:id, :other);"),
    "delete": (15, "DELETE FROM t WHERE id = :id;"),
    "rollback": (5, f"BEGIN;\n{UPDATE}\\sleep 5 ms\nROLLBACK;"),
    "savepoint": (
        10,
        "BEGIN;\nSAVEPOINT a;\nDELETE FROM t WHERE id = :other;\nROLLBACK TO a;\n"
        f"SAVEPOINT b;\n{UPDATE}RELEASE b;\n\\sleep 5 ms\nCOMMIT;",
    ),
    "lock": (5, f"BEGIN;\nSELECT FROM t WHERE id = :id FOR KEY SHARE;\n{UPDATE}COMMIT;"),
    "prepared": (
        5,
        f"BEGIN;\n{UPDATE}PREPARE TRANSACTION 'p:client_id';\n\\sleep 5 ms\n"
        "COMMIT PREPARED 'p:client_id';",
    ),
    "vacuum": (1, "VACUUM (SKIP_LOCKED) t;"),
}


def pgbench_options(folder):
    options = ["--no-vacuum", "--client=4", "--rate=500", "--max-tries=5", "--random-seed=1"]
    for name, (weight, script) in WRITERS.items():
        (folder / name).write_text(f"{PICK}{script}\n")
        options.append(f"--file={folder / name}@{weight}")
    return [*options, "--time=600"]


@pytest.mark.parametrize("share", [0, 100], ids=["reloads", "patches"])
def test_snapshots_agree_under_writers(make_cluster, tmp_path, share):
    upkeep = {"pg_gpu.upkeep_share": share}
    primary = make_cluster({"max_prepared_transactions": 4, "wal_keep_size": "256MB", **upkeep})
    with primary.connect() as setup:
        make_table(setup, rows=ROWS)
        setup.execute("CREATE INDEX ON t (id)")
    standby = make_cluster({"max_standby_streaming_delay": -1, **upkeep}, primary=primary)

    with (
        primary.background("pgbench", *pgbench_options(tmp_path)) as writers,
        primary.connect() as fresh,
        primary.connect() as old,
        standby.connect() as replica,
    ):
        mixed_runs = {fresh: 0, old: 0, replica: 0}
        deadline = time.monotonic() + SECONDS
        rounds = 0
        begin_snapshot(old)
        while time.monotonic() < deadline or min(mixed_runs.values()) < 5:
            assert rounds < 2000, f"cached pages were hardly used: {mixed_runs.values()}"
            assert writers.poll() is None, writers.communicate()[0]
            rounds += 1
            if rounds % 5 == 0:
                old.execute("COMMIT")
                begin_snapshot(old)
            # So that loads meet writers more often than stale pages would bring about.
            if rounds % (50 if share else 7) == 0:
                for session in (fresh, replica):
                    session.execute("SELECT gpu.prewarm('t', '{id, v}')")
            for session in mixed_runs:
                if session is not old:
                    begin_snapshot(session)
                stats = check(session)
                mixed_runs[session] += stats.pages_from_cache > 0 and stats.pages_from_heap > 0
                if session is not old:
                    session.execute("COMMIT")


def test_standby_and_its_promotion(make_cluster):
    primary = make_cluster({"wal_keep_size": "256MB"})
    standby = make_cluster(primary=primary)
    with (
        primary.connect() as upstream,
        primary.connect() as writer,
        standby.connect() as session,
        standby.connect() as old,
    ):
        make_table(upstream)
        writer.execute("BEGIN; UPDATE t SET v = 0 WHERE id = 7")
        finish_a_transaction(upstream)
        wait_for_replay(upstream, session)
        begin_snapshot(old)
        writer.execute("COMMIT")
        wait_for_replay(upstream, session)
        warm(session)
        assert check(old).pages_from_cache == 0
        old.execute("COMMIT")

        upstream.execute("DELETE FROM t WHERE id = 700")
        wait_for_replay(upstream, session)
        assert check_mixed(session).pages_from_heap == 1

        upstream.execute("DELETE FROM t WHERE id = 900")
        wait_for_replay(upstream, session)
        assert value(session, "SELECT pg_promote()")
        session.execute("DELETE FROM t WHERE id = 1100")
        assert check_mixed(session).pages_from_heap == 3


def test_restarts_of_engine_and_server(make_cluster):
    server = make_cluster()
    with server.connect() as session:
        make_table(session)
        warm(session)
        engine = wait_for_engine(session)
        os.kill(engine, signal.SIGKILL)
        session.execute("UPDATE t SET v = 0 WHERE id = 7")
        wait_for_engine(session, other_than=engine)
        assert check(session).pages_from_cache == 0
        check_cached(session)
        session.execute("UPDATE t SET v = 0 WHERE id = 8")
    server.restart(mode="immediate")
    with server.connect() as session:
        wait_for_engine(session)
        assert check(session).pages_from_cache == 0
        check_cached(session)


def move_xids_near_wraparound(server, next_xid):
    server.psql("VACUUM (FREEZE)")
    server.stop()
    server.run_as_server("pg_resetwal", "-x", str(next_xid), "-u", str(next_xid), server.data)
    last_of_commit_log = server.data / "pg_xact" / "0FFF"
    last_of_commit_log.write_bytes(bytes(32 * 8192))
    if user := scratch.server_user():
        os.chown(last_of_commit_log, user.pw_uid, user.pw_gid)
    server.start()


def test_xid_wraparound(make_cluster):
    server = make_cluster()
    move_xids_near_wraparound(server, 2**32 - 10)
    with server.connect() as session, server.connect() as old:
        wait_for_engine(session)
        make_table(session, rows=10_000)
        warm(session)
        begin_snapshot(old)
        session.execute("SET synchronous_commit = off")
        for i in range(12):
            session.execute(f"UPDATE t SET v = 0 WHERE id = {i + 1}")
            check_mixed(session)
        assert value(session, "SELECT pg_current_xact_id()::text::bigint") > 2**32
        session.execute("SELECT gpu.prewarm('t')")
        check_cached(session)
        assert check(old).pages_from_cache == 0
