"""pg_gpu beside extensions that use the same hooks, in either order of loading."""

import re
from pathlib import Path

import pytest

from cache import check, check_mixed, finish_a_transaction, make_table
from offload import assert_offloaded, assert_same_answer, offloading, rows, value
from scratch import output_of, pg_config, temporary_folder

pytestmark = pytest.mark.older_server

ROOT = Path(__file__).parents[2]
SUPPLIED_SUM = "500500"


@pytest.fixture(scope="module")
def neighbour():
    """The library of test/extension, built for the server under test."""
    major = re.findall(r"\d+", pg_config("--version"))[0]
    # A staged copy of Debian's server has no headers of its own.
    headers = [pg_config("--includedir-server"), f"/usr/include/postgresql/{major}/server"]
    later = [pg_config("--includedir"), ROOT / "src/postgres/compat"]
    with temporary_folder() as folder:
        library = folder / "neighbour.so"
        flags = [f"-isystem{each}" for each in headers] + [f"-idirafter{each}" for each in later]
        source = ROOT / "test/extension/neighbour.cpp"
        flags += ["-std=c++20", "-shared", "-fPIC", "-DU_SHOW_CPLUSPLUS_API=0", f"-I{ROOT}/src"]
        output_of(["c++", *flags, source, "-o", library])
        yield library


@pytest.fixture(params=["before", "after", "in the session"])
def beside(request, make_cluster, neighbour):
    libraries = {"before": f"{neighbour},pg_gpu", "after": f"pg_gpu,{neighbour}"}
    server = make_cluster({"shared_preload_libraries": libraries.get(request.param, "pg_gpu")})
    with server.connect() as session:
        session.execute(
            """CREATE TABLE own AS SELECT g AS n FROM generate_series(1, 2000) g;
               CREATE TABLE family (n int);
               CREATE TABLE by_path () INHERITS (family);
               CREATE TABLE by_plan (n int);
               INSERT INTO by_path VALUES (-1); INSERT INTO by_plan VALUES (-1); ANALYZE"""
        )
        assert_offloaded(session, "SELECT count(*) FROM own")
        session.execute(f"LOAD '{neighbour}'")
        yield session


def test_another_extension_keeps_its_state_and_its_rows(beside):
    assert_offloaded(beside, "SELECT sum(a.n) FROM own a JOIN own b USING (n) JOIN own c USING (n)")
    for table in "by_path", "by_plan", "family":
        for query in (
            f"SELECT sum(n) FROM {table}",
            f"SELECT sum(n) FROM own JOIN {table} USING (n)",
            f"SELECT (SELECT sum(n) FROM {table}) FROM own LIMIT 1",
            f"SELECT sum(n) FROM (SELECT n FROM {table} GROUP BY n) s WHERE random() < 2",
        ):
            assert assert_same_answer(beside, query).device_runs == 0
            with offloading(beside, "always"):
                assert rows(beside, query) == [(SUPPLIED_SUM,)], query
        reason = value(beside, f"SELECT reason FROM gpu.why_not('SELECT sum(n) FROM {table}')")
        assert reason == "another extension runs a part of its plan"


def test_rows_that_an_extension_wrote_without_keeping_its_lock_are_not_cached(
    neighbour, session, connect
):
    make_table(session)
    session.execute(
        "CREATE FUNCTION unlock(regclass) RETURNS void LANGUAGE c"
        f" AS '{neighbour}', 'unlock_written_table'"
    )
    with session.transaction(force_rollback=True):
        session.execute("INSERT INTO t VALUES (0, 5); SELECT unlock('t')")
        finish_a_transaction(connect())
        check(session)
    check_mixed(session)


@pytest.mark.parametrize("libraries", ["pg_gpu,pg_stat_statements", "pg_stat_statements,pg_gpu"])
def test_pg_stat_statements_counts_one_plan(make_cluster, libraries):
    settings = {"shared_preload_libraries": libraries, "pg_stat_statements.track_planning": "on"}
    with make_cluster(settings).connect() as session:
        session.execute(
            """CREATE EXTENSION pg_stat_statements;
               CREATE TABLE edges AS SELECT g % 50 AS a, g % 47 AS b FROM generate_series(1, 999) g;
               ANALYZE edges; SET pg_gpu.offload = always; SET pg_gpu.eliminate_joins = always"""
        )
        for query in (
            "SELECT sum(a) FROM edges",
            "SELECT count(*) FROM edges x JOIN edges y ON x.b = y.a",
            "SELECT sum(a) FROM (SELECT a FROM edges GROUP BY a) s WHERE random() < 2",
        ):
            rows(session, query)
        counts = session.execute(
            """SELECT plans, calls, device_runs FROM pg_stat_statements
               JOIN gpu.statements USING (dbid, userid, queryid)"""
        )
        assert counts.fetchall() == [(1, 1, 1)] * 3
