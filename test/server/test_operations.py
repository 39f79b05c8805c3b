"""What a DBA trusts, watches and switches off."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from offload import assert_offloaded, counting, offloading, rows, value, wait_until
from scratch import server_user

TABLE = """CREATE TABLE numbers AS SELECT n, n % 7 AS kind FROM generate_series(1, 20000) n;
           ANALYZE numbers"""
QUERY = "SELECT kind, count(*), sum(n) FROM numbers GROUP BY kind"


def device_runs(session, query):
    """Leaves the settings alone, whose change would renew prepared plans."""
    before = value(session, "SELECT device_runs FROM gpu.stats")
    rows(session, query)
    return value(session, "SELECT device_runs FROM gpu.stats") - before


def test_a_verified_fragment_returns_the_native_answer_and_logs_a_difference(session, cluster):
    session.execute(TABLE)
    session.execute("SET pg_gpu.verify_sample_rate = 1")
    counts = "SELECT ARRAY[verified, differences] FROM gpu.stats"
    verified, differences = value(session, counts)
    assert_offloaded(session, QUERY)
    assert_offloaded(
        session, "SELECT n::text, n / 7.0::float8 FROM numbers ORDER BY -n LIMIT 9", ordered=True
    )
    assert value(session, counts) == [verified + 2, differences]

    # A function that lies about being immutable stands in for a faulty device. It gives the
    # device's rows the right floats, but each to the wrong row.
    session.execute(
        """CREATE SEQUENCE calls;
           CREATE FUNCTION fickle(n int) RETURNS float8 IMMUTABLE LANGUAGE plpgsql AS
           $$BEGIN RETURN CASE WHEN nextval('calls') <= 8 THEN 9 - n ELSE n END; END$$"""
    )
    with offloading(session, "always"):
        answer = session.execute("SELECT n, fickle(n) FROM numbers WHERE n < 9").fetchall()
    assert sorted(answer) == [(n, n) for n in range(1, 9)]
    assert value(session, counts) == [verified + 3, differences + 1]
    assert "found a difference" in cluster.log()

    session.execute("SET pg_gpu.verify_sample_rate = 0.5")
    for _ in range(40):
        assert_offloaded(session, QUERY)
    assert 0 < value(session, counts)[0] - (verified + 3) < 40


def test_the_self_test_says_what_to_mend(make_cluster):
    failing = "SELECT part FROM gpu.self_test() WHERE NOT ok AND remedy IS NOT NULL"
    server = make_cluster({"wal_keep_size": "64MB"})
    assert server.psql("SET ROLE pg_monitor; SELECT sum(ok::int) FROM gpu.self_test()") == "6\n"
    server.restart(
        {
            "pg_gpu.memory_limit": "16MB",
            "pg_gpu.kernel_cache": "PG_VERSION/kernels",
            "wal_keep_size": "16MB",
        }
    )
    assert server.psql(failing).splitlines() == ["memory", "compiler", "kernel cache", "WAL"]
    server.restart({"pg_gpu.device": "host", "pg_gpu.host_compiler": "no-such-compiler"})
    assert "no C++ compiler" in server.psql(
        "SELECT detail FROM gpu.self_test() WHERE part = 'compiler' AND NOT ok"
    )


def test_a_table_a_reload_a_role_and_a_database_switch_offloading_off(make_cluster):
    server = make_cluster({"pg_gpu.offload": "always"})
    with server.connect() as session:
        session.execute(TABLE)
        session.execute(f"PREPARE report AS {QUERY}")
        assert device_runs(session, "EXECUTE report") == 1
        for placement, runs in ("native", 0), ("auto", 1):
            server.psql(f"SELECT gpu.set_placement('numbers', '{placement}')")
            assert device_runs(session, "EXECUTE report") == runs
        for scope in "ROLE", "DATABASE":
            server.psql(f"ALTER {scope} postgres SET pg_gpu.offload = off")
            with server.connect() as later:
                assert device_runs(later, QUERY) == 0
            server.psql(f"ALTER {scope} postgres RESET pg_gpu.offload")
        server.psql("ALTER SYSTEM SET pg_gpu.offload = off; SELECT pg_reload_conf()")
        wait_until(lambda: value(session, "SHOW pg_gpu.offload") == "off", "the reload")
        assert device_runs(session, "EXECUTE report") == 0


def test_running_fragments_show_to_their_role_and_to_monitors(session, connect):
    session.execute(TABLE)
    session.execute("DROP ROLE IF EXISTS watcher, stranger; CREATE ROLE stranger LOGIN")
    session.execute("CREATE ROLE watcher LOGIN IN ROLE pg_monitor")
    watcher, stranger = connect("watcher"), connect("stranger")
    assert_offloaded(session, QUERY)
    session.execute("SET pg_gpu.offload = always")
    endless = "SELECT count(*) FROM numbers a, numbers b, numbers c WHERE (a.n + b.n + c.n) % 9 = 1"
    waiting = """SELECT wait_event FROM gpu.activity a JOIN pg_stat_activity USING (pid)
                 WHERE a.state = 'running' AND wait_event_type = 'Extension'"""
    with ThreadPoolExecutor() as pool:
        running = pool.submit(rows, session, endless)
        [(event,)] = wait_until(lambda: rows(watcher, waiting), "the fragment")
        hidden = rows(stranger, "TABLE gpu.activity") + rows(stranger, "TABLE gpu.statements")
        session.cancel()
        assert isinstance(running.exception(), psycopg.errors.QueryCanceled)
    assert event == ("GpuEngine" if session.info.server_version >= 170000 else "Extension")
    assert hidden == rows(watcher, "TABLE gpu.activity") == []
    assert rows(watcher, "TABLE gpu.statements") != []
    for call in "self_test()", "reset_statements()":
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            stranger.execute(f"SELECT gpu.{call}")


@pytest.mark.parametrize(
    "libraries",
    ["pg_gpu,pg_stat_statements,auto_explain", "auto_explain,pg_stat_statements,pg_gpu"],
)
def test_it_works_beside_other_watchers(make_cluster, libraries):
    watching = {
        "auto_explain.log_min_duration": 0,
        "auto_explain.log_analyze": "on",
        "auto_explain.log_verbose": "on",
    }
    server = make_cluster({"shared_preload_libraries": libraries, **watching})
    with server.connect() as session:
        session.execute(f"CREATE EXTENSION pg_stat_statements; {TABLE}")
        assert_offloaded(session, QUERY)
        with offloading(session, "always"):
            assert value(session, "SELECT sum(n * 1e30 * 1e30) > 0 FROM numbers")
        found = session.execute(
            """SELECT calls, device_runs, fallbacks, fallback_reasons IS NULL
               FROM gpu.statements JOIN pg_stat_statements USING (dbid, userid, queryid)
               ORDER BY 1"""
        ).fetchall()
    assert found == [(1, 0, 1, False), (2, 1, 0, True)]
    assert "Custom Scan (GpuAggregate)" in server.log()


def test_it_works_behind_pgbouncer(session, cluster, database):
    if not (program := shutil.which("pgbouncer", path="/usr/sbin:/usr/bin")):
        pytest.skip("pgbouncer is missing")
    session.execute(f"{TABLE}; ALTER DATABASE {database} SET pg_gpu.offload = always")
    folder = cluster.socket_folder
    (folder / "pooler.ini").write_text(
        f"[databases]\n{database} = host={folder} user=postgres pool_size=1\n[pgbouncer]\n"
        f"unix_socket_dir = {folder}\nlisten_port = 6432\nauth_type = any\n"
        "pool_mode = transaction\n"
    )
    user = server_user()
    with subprocess.Popen(
        [program, "--quiet", folder / "pooler.ini"], user=user and user.pw_uid
    ) as pooler:
        try:
            wait_until((folder / ".s.PGSQL.6432").exists, "PgBouncer")
            address = f"host={folder} port=6432 dbname={database} user=postgres"
            expected = sorted(rows(session, QUERY))
            with (
                psycopg.connect(address, autocommit=True, prepare_threshold=None) as one,
                psycopg.connect(address, autocommit=True, prepare_threshold=None) as other,
                counting(session) as stats,
            ):
                assert all(sorted(rows(client, QUERY)) == expected for client in (one, other, one))
            assert (stats.device_runs, stats.fallbacks) == (3, 0)
        finally:
            pooler.kill()
