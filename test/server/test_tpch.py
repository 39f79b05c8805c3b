"""TPC-H at a small scale, and the benchmark driver's checks of answers."""

import pytest

from offload import nodes, offloading, plan
from tpch.answers import same_text, same_values
from tpch.indexes import add_indexes
from tpch.load import load
from tpch.measure import time_in_psql
from tpch.workload import QUERY_NUMBERS, query_text

SCALE = 0.03  # Every query finds rows at this scale.
WHOLLY_OFFLOADED = [1, 3, 4, 5, 6, 7, 8, 9, 12, 13, 14, 19]


@pytest.fixture(scope="module")
def tpch(cluster):
    cluster.psql("CREATE DATABASE tpch")
    load(cluster, "tpch", SCALE, streams=2)
    add_indexes(cluster, "tpch")
    yield "tpch"
    cluster.psql("DROP DATABASE tpch WITH (FORCE)")


def run(cluster, database, number, offload, times=1):
    return time_in_psql(cluster, database, query_text(number, SCALE), times - 1, offload).runs


@pytest.mark.parametrize("number", WHOLLY_OFFLOADED)
def test_a_device_prints_what_postgres_prints(cluster, tpch, number):
    [native] = run(cluster, tpch, number, "off")
    first, second = run(cluster, tpch, number, "always", times=2)
    assert native.stats["device_runs"] == 0
    for offloaded in first, second:
        assert offloaded.printed == native.printed
        assert offloaded.stats["device_runs"] > 0
        assert offloaded.stats["fallbacks"] == 0
    assert second.stats["pages_from_heap"] == 0
    assert second.stats["pages_from_cache"] > 0


@pytest.mark.parametrize("number", WHOLLY_OFFLOADED)
def test_no_native_node_touches_many_rows(cluster, tpch, number):
    with cluster.connect(tpch) as session, offloading(session, "always"):
        top = plan(session, query_text(number, SCALE))
    assert any("Device" in node for node in nodes(top))
    for node in nodes(top):
        assert "Fallback" not in node
        if not node.get("Custom Plan Provider", "").startswith("Gpu"):
            for touched in node, *node.get("Plans", []):
                rows = touched["Actual Rows"] + touched.get("Rows Removed by Filter", 0)
                assert rows * touched["Actual Loops"] <= 1000, touched


@pytest.mark.parametrize("number", QUERY_NUMBERS)
def test_every_query_gives_the_right_answer(cluster, tpch, number):
    [native] = run(cluster, tpch, number, "off")
    [offloaded] = run(cluster, tpch, number, "always")
    assert native.printed.splitlines()[1], "an empty answer would prove little"
    assert same_text(query_text(number, SCALE), offloaded.printed, native.printed)


def test_only_tied_rows_may_change_places():
    query = "select k, v from t\norder by v desc"
    assert same_text(query, "k,v\n1,9\n2,9\n3,8\n", "k,v\n2,9\n1,9\n3,8\n")
    assert not same_text(query, "k,v\n1,9\n3,8\n", "k,v\n3,8\n1,9\n")
    assert not same_text(query, "k,v\n1,9.0\n", "k,v\n1,9.00\n")


def test_only_quotients_may_differ_from_duckdb():
    query = "select s, n from t"
    assert same_values(query, "s,n\na  ,0.33333333333333333333\n", "s,n\na,0.3333333333333333\n")
    assert not same_values(query, "s,n\na,566865442718.2704\n", "s,n\na,566865442718.2705\n")
    assert not same_values(query, "s,n\na,1\n", "s,n\na,1\na,1\n")
