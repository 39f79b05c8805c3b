"""Rows that need no sorting get none, and long partitions cost no more than short ones."""

import re

import pytest

from offload import assert_offloaded, counting, trace_of, value

ROWS = 150_000


@pytest.fixture
def visits(session):
    session.execute(
        f"""CREATE TABLE visit AS SELECT g AS id, nullif(g % 300, 7) AS who, 'w' || g % 40 AS site,
                CASE WHEN g % 300 <> 9 AND g % 1001 <> 0 THEN timestamp '2025-01-01'
                    + (hashint4(g) % 200) * interval '1 hour' END AS at
            FROM generate_series(1, {ROWS}) g;
            ANALYZE"""
    )
    return session


def most_sorted(session, query):
    return max(map(int, re.findall(r"sort (\d+) rows", trace_of(session, query))), default=0)


@pytest.mark.parametrize("order", ["", "DESC", "NULLS FIRST", "DESC NULLS LAST"])
@pytest.mark.parametrize(
    "query",
    [
        "SELECT DISTINCT ON (who) who, at, id FROM visit ORDER BY who, at {}, id",
        """SELECT * FROM (SELECT id, rank() OVER (PARTITION BY site, who ORDER BY at {})
                          FROM visit) v WHERE rank = 1""",
    ],
)
def test_only_each_groups_best_rows_are_sorted(visits, query, order):
    assert_offloaded(visits, query.format(order))
    assert most_sorted(visits, query.format(order)) < ROWS / 20


@pytest.mark.parametrize(
    "key", ["at", "id / 7.0::float8", "(id % 999 || '.5')::numeric", "at - '2025-01-01'"]
)
def test_a_top_n_writes_out_only_rows_that_may_lead(visits, key):
    visits.execute(
        f"CREATE TABLE more AS SELECT *, {key} AS key FROM visit, generate_series(1, 8) n"
    )
    visits.execute("ANALYZE more")
    for order in "", "DESC", "NULLS FIRST", "DESC NULLS LAST":
        query = f"SELECT * FROM more ORDER BY key {order}, id, n LIMIT 5 OFFSET 2"
        assert_offloaded(visits, query, ordered=True)
        assert most_sorted(visits, query) < ROWS / 3


@pytest.mark.parametrize(
    ("key", "is_sorted"),
    [("id / 7, id", False), ("id / 7, -id", True), (f"id % {ROWS}", True), ("id DESC", True)],
)
def test_rows_that_are_in_order_stay_as_they_are(visits, key, is_sorted):
    query = f"SELECT id FROM visit ORDER BY {key} OFFSET {ROWS - 20}"
    assert_offloaded(visits, query, ordered=True)
    assert (most_sorted(visits, query) != 0) == is_sorted


@pytest.mark.parametrize("length", [63, 4096, 5000, 70_000])
def test_a_partition_of_any_length_has_its_edges(visits, length):
    assert_offloaded(
        visits,
        f"""SELECT sum(id::int8 * n), sum(id::int8 * r) FROM (
                SELECT id, count(*) OVER (PARTITION BY id / {length}) AS n,
                    rank() OVER (PARTITION BY id / {length} ORDER BY id / 9000) AS r
                FROM visit) v""",
    )


def test_a_top_n_is_not_priced_as_if_it_spilled(make_cluster):
    with make_cluster({"pg_gpu.memory_limit": "8MB"}).connect() as session:
        session.execute("CREATE TABLE t AS SELECT g FROM generate_series(1, 500000) g; ANALYZE t")
        session.execute("SELECT gpu.prewarm('t'); SET pg_gpu.offload = auto")
        with counting(session) as stats:
            assert value(session, "SELECT g FROM t ORDER BY g DESC LIMIT 1") == 500000
        assert stats.device_runs == 1
