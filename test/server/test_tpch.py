"""TPC-H at a small scale, and the benchmark driver's checks of answers."""

import pytest

from driver.answers import same_text, same_values
from driver.measure import run_natively, time_in_psql
from driver.workload import Query
from offload import assert_wholly_offloaded
from tpch.workload import Tpch

pytestmark = pytest.mark.as_shipped

TPCH = Tpch()
SCALE = 0.03  # Every query finds rows at this scale.


@pytest.fixture(scope="module")
def tpch(cluster):
    cluster.psql("CREATE DATABASE tpch")
    TPCH.load(cluster, "tpch", SCALE, streams=2)
    TPCH.add_indexes(cluster, "tpch")
    yield "tpch"
    cluster.psql("DROP DATABASE tpch WITH (FORCE)")


def run(cluster, database, number, offload, times=1):
    return time_in_psql(cluster, database, TPCH.query(number, SCALE).text, times - 1, offload).runs


@pytest.mark.parametrize("number", TPCH.query_numbers)
def test_a_device_prints_what_postgres_prints(cluster, tpch, number):
    [native] = run(cluster, tpch, number, "off")
    first, second = run(cluster, tpch, number, "always", times=2)
    assert native.stats["device_runs"] == 0
    assert native.printed.splitlines()[1], "an empty answer would prove little"
    for offloaded in first, second:
        assert same_text(TPCH.query(number, SCALE), offloaded.printed, native.printed)
        assert offloaded.stats["device_runs"] > 0
        assert offloaded.stats["fallbacks"] == 0
    assert second.stats["pages_from_heap"] == 0
    assert second.stats["pages_from_cache"] > 0


@pytest.mark.older_server
@pytest.mark.parametrize("number", TPCH.query_numbers)
def test_no_native_node_touches_many_rows(cluster, tpch, number):
    with cluster.connect(tpch) as session:
        assert_wholly_offloaded(session, TPCH.query(number, SCALE).text)


def test_postgres_is_given_up_at_its_timeout(cluster, tpch):
    slow, quick = run_natively(cluster, tpch, ["SELECT pg_sleep(60)", "SELECT 1 AS n"], 1)
    assert "statement timeout" in slow.error
    assert quick.printed == "n\n1\n"


def test_only_tied_rows_may_change_places():
    query = Query(1, "select k, v from t order by v desc", tie_columns=["v"])
    assert same_text(query, "k,v\n1,9\n2,9\n3,8\n", "k,v\n2,9\n1,9\n3,8\n")
    assert not same_text(query, "k,v\n1,9\n3,8\n", "k,v\n3,8\n1,9\n")
    assert not same_text(query, "k,v\n1,9.0\n", "k,v\n1,9.00\n")


def test_no_rows_change_places_in_a_total_order():
    query = Query(1, "select k, v from t order by v, k")
    assert same_text(query, "k,v\n1,9\n2,9\n", "k,v\n1,9\n2,9\n")
    assert not same_text(query, "k,v\n1,9\n2,9\n", "k,v\n2,9\n1,9\n")


def test_a_rounded_number_may_differ_from_duckdb_in_its_last_digit():
    query = Query(1, "select round(avg(v), 2) as n from t", rounds=True)
    assert same_values(query, "n\n1.13\n", "n\n1.12\n")
    assert not same_values(query, "n\n1.13\n", "n\n1.11\n")
    assert not same_values(query, "n\n13\n", "n\n12\n")


def test_only_quotients_may_differ_from_duckdb():
    query = Query(1, "select s, n from t", tie_columns=[])
    assert same_values(query, "s,n\na  ,0.33333333333333333333\n", "s,n\na,0.3333333333333333\n")
    assert not same_values(query, "s,n\na,566865442718.2704\n", "s,n\na,566865442718.2705\n")
    assert not same_values(query, "s,n\na,1\n", "s,n\na,1\na,1\n")
