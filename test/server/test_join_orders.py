"""A session searches for a statement's join order once, and then only builds it."""

import pytest

from offload import assert_offloaded, offloading, rows, value

TABLES = 7
SETUP = "".join(
    f"""CREATE TABLE t{i} AS SELECT g AS id, g * {i + 1} % 500 AS next
        FROM generate_series(1, {500 + 300 * i}) g;"""
    for i in range(TABLES)
)
CHAIN = " AND ".join(f"t{i}.next = t{i + 1}.id" for i in range(TABLES - 1))
QUERY = f"""SELECT count(*), sum(t3.id) FROM {", ".join(f"t{i}" for i in range(TABLES))}
            WHERE {CHAIN} AND t0.id = t6.id % 500 AND t2.id > {{}}"""


@pytest.fixture
def tables(session):
    session.execute(f"{SETUP} ANALYZE")
    return session


def planning_bytes(session, query):
    if session.info.server_version < 170000:
        pytest.skip("EXPLAIN does not tell the planner's memory")
    [explained] = value(session, f"EXPLAIN (MEMORY, FORMAT JSON) {query}")
    return explained["Planning"]["Memory Used"]


def test_other_constants_take_the_same_order_with_less_work(tables):
    with offloading(tables, "always"):
        first = planning_bytes(tables, QUERY.format(5))
        assert planning_bytes(tables, QUERY.format(9)) < first / 2
        # Far fewer rows call for a new search.
        assert planning_bytes(tables, QUERY.format(1090)) > first / 2


@pytest.mark.older_server
@pytest.mark.parametrize("setting", ["geqo = off", "geqo_threshold = 3", "from_collapse_limit = 3"])
def test_a_remembered_order_gives_the_same_answers(tables, setting):
    tables.execute(f"SET {setting}")
    outer = """SELECT t0.id, t2.id, l.n FROM t0 LEFT JOIN (t1 JOIN t2 ON t1.next = t2.id)
               ON t0.next = t1.id AND t2.id > {}, LATERAL (SELECT count(*) n FROM t5
               WHERE t5.next = t0.id) l
               WHERE t0.id IN (SELECT t3.next FROM t3 JOIN t4 USING (id))"""
    for query in QUERY, outer:
        for constant in 5, 9, 14:
            assert_offloaded(tables, query.format(constant))


def test_a_statement_that_stays_native_gets_postgresqls_own_plan(tables):
    with offloading(tables, "always"):
        rows(tables, QUERY.format(5))
    tables.execute("SET enable_hashjoin = off; SET enable_mergejoin = off; CREATE INDEX ON t2 (id)")
    with offloading(tables, "always"):
        rows(tables, QUERY.format(5))
    tables.execute("RESET ALL; BEGIN ISOLATION LEVEL SERIALIZABLE")
    with offloading(tables, "off"):
        expected = rows(tables, f"EXPLAIN {QUERY.format(9)}")
    reason = "Native Reason: the transaction is SERIALIZABLE"
    with offloading(tables, "auto"):
        assert rows(tables, f"EXPLAIN {QUERY.format(9)}") == [*expected, (reason,)]
