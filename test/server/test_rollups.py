"""A grouping set is built on the groups of a finer one, and an aggregate on its twin."""

import pytest

from offload import assert_offloaded, nodes, offloading, plan, trace_of

SALES = """CREATE TABLE sale AS SELECT g AS id, nullif(g % 4, 3) AS a, 'b' || g % 7 AS b,
               (g % 900)::numeric(6, 1) AS c, nullif(g % 11, 0) * 1.25 + 1 / (1.0 + g % 2) AS price,
               g % 13 * interval '1 day 1 s' AS span, (g % 8)::float8 AS weight
           FROM generate_series(1, 9000) g; ANALYZE sale"""
SETS = ["ROLLUP (a, b, c)", "CUBE (a, b, c)", "GROUPING SETS ((a, b), (c), (), (a, b), (b))"]
SUMMABLE = """count(*), count(price) FILTER (WHERE id > 50), sum(id), sum(price), avg(price),
              min(b), max(c), sum(span), sum(weight), var_samp(id), bool_or(a = 1)"""


@pytest.mark.parametrize("sets", SETS)
@pytest.mark.parametrize("calls", [SUMMABLE, "count(DISTINCT price), sum(id)", "avg(weight)"])
def test_sets_equal_postgresqls(session, sets, calls):
    session.execute(SALES)
    for condition in "true", "id < 0":
        assert_offloaded(
            session,
            f"""SELECT a, b, c, grouping(a, b, c), {calls} FROM sale WHERE {condition}
                GROUP BY {sets}""",
        )


def test_a_correlated_rollup(session):
    session.execute(SALES)
    inner = "SELECT count(*) n FROM sale WHERE a = o.id AND id < 99 GROUP BY ROLLUP (b, c)"
    assert_offloaded(
        session, f"SELECT id, (SELECT sum(n) FROM ({inner}) s) FROM sale o WHERE id < 6"
    )


@pytest.mark.parametrize("sets", SETS[:2])
def test_the_table_is_scanned_once(session, sets):
    session.execute(SALES)
    query = f"SELECT a, sum(id + 5), count(*) FROM sale GROUP BY {sets.replace('c)', 'a * 2)')}"
    assert trace_of(session, query).count("scan 9216 rows") == 1


@pytest.mark.parametrize(("other", "scans"), [(50, 1), (51, 2)])
def test_a_repeated_aggregate_runs_once(session, other, scans):
    session.execute(SALES)
    totals = "SELECT a, b, sum(price * 2) AS total FROM sale WHERE id > {} GROUP BY a, b"
    query = f"""SELECT a, b, total FROM ({totals.format(50)}) x
                JOIN (SELECT a, avg(total) AS mean FROM ({totals.format(other)}) s GROUP BY a) y
                USING (a) WHERE total::int % 2 = 0 OR total > mean"""
    assert_offloaded(session, query)
    assert trace_of(session, query).count("scan 9216 rows") == scans
    with offloading(session, "always"):
        counted = [n["Actual Rows"] for n in nodes(plan(session, query)) if "Relation Name" in n]
    assert sorted(counted) == [9000 - other, 8950]


def test_aggregates_with_different_subqueries_are_no_twins(session):
    session.execute(SALES)
    counted = "(SELECT count(*) FROM sale WHERE id > (SELECT {}(c) FROM sale))"
    query = f"SELECT * FROM {counted.format('min')} x, {counted.format('max')} y"
    assert_offloaded(session, query)
