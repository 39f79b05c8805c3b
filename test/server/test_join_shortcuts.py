"""Joins of which only a few pairs are wanted, or that have no one key, do not try every pair."""

from itertools import product

import pytest

from offload import (
    assert_offloaded,
    assert_same_answer,
    assert_wholly_offloaded,
    nodes,
    offloading,
    plan,
    trace_of,
)

# With NULLs, ties, and keys that only one side has.
TABLES = """
    SELECT setseed(0.5);
    CREATE TABLE rate AS SELECT g AS id, nullif(g % 6, 5) AS cur, 'c' || g % 5 AS name,
        nullif((random() * 900)::int, 7) AS at, (random() * 99)::numeric(4, 1) AS rate
        FROM generate_series(1, 1500) g;
    CREATE TABLE pay AS SELECT g AS id, nullif(g % 7, 0) AS cur, 'c' || g % 6 AS name,
        nullif((random() * 1000)::int - 50, 9) AS at, (random() * 2000)::int AS other
        FROM generate_series(1, 300) g;
    ANALYZE"""
ALL_PAIRS = 50_000


@pytest.fixture
def tables(session):
    session.execute(TABLES)
    return session


def most_joined_rows(session, query):
    with offloading(session, "always"):
        top = plan(session, query)
    return max(node["Actual Rows"] for node in nodes(top))


BOUNDS = [
    "r.at <= p.at",
    "p.at < r.at",
    "r.at BETWEEN p.at - 40 AND p.at",
    "r.at > p.at AND r.at < p.other",
]
KEYS = ["true", "r.cur = p.cur", "r.name = p.name AND r.cur IS NOT DISTINCT FROM p.cur"]


@pytest.mark.parametrize("key", KEYS)
def test_the_nearest_rows_of_a_subquery(tables, key):
    for bound, order in product(BOUNDS, ["", "DESC"]):
        rows = f"FROM rate r WHERE {key} AND {bound}"
        nearest = f"SELECT r.id {rows} ORDER BY r.at {order}, r.rate, r.id"
        for query in (
            f"SELECT p.id, n.id FROM pay p, LATERAL ({nearest} LIMIT 3 OFFSET 1) n",
            f"SELECT id, ({nearest} LIMIT 1) FROM pay p",
            f"SELECT id, (SELECT {'max' if order else 'min'}(r.at) {rows}) FROM pay p",
        ):
            assert_offloaded(tables, query)
            assert most_joined_rows(tables, query) < 3000, query


@pytest.mark.parametrize("join", ["JOIN", "LEFT JOIN"])
def test_the_nearest_rows_of_a_join(tables, join):
    for bound, order in product(BOUNDS, ["", "DESC"]):
        pairs = f"FROM pay p {join} rate r ON r.cur = p.cur AND {bound}"
        ranked = f"rank() OVER (PARTITION BY p.id ORDER BY r.at {order}) AS place"
        for query in (
            f"SELECT DISTINCT ON (p.id) p.id, r.id {pairs} ORDER BY p.id, r.at {order}, r.id",
            f"SELECT * FROM (SELECT p.id, r.id, {ranked} {pairs}) s WHERE place <= 2",
            f"SELECT p.cur, {'max' if order else 'min'}(r.at) {pairs} GROUP BY 1",
            f"SELECT p.id, r.id {pairs} ORDER BY r.at {order}, 1, 2 LIMIT 9",
        ):
            assert_offloaded(tables, query)
            assert most_joined_rows(tables, query) < 2000, query


@pytest.mark.parametrize(
    "rest",
    [
        "r.at <= p.at AND r.rate > p.id ORDER BY r.at DESC, r.id",
        "r.at <= p.at AND r.at < p.other ORDER BY r.at DESC, r.id",
        "r.at <= p.at ORDER BY r.rate, r.at, r.id",
        "r.at <= p.at ORDER BY p.at - r.at, r.id",
    ],
)
def test_a_further_condition_or_another_order_keeps_all_pairs(tables, rest):
    nearest = f"SELECT r.id FROM rate r WHERE r.cur = p.cur AND {rest} LIMIT 2"
    assert_offloaded(tables, f"SELECT p.id, n.id FROM pay p, LATERAL ({nearest}) n")


def test_a_top_n_pairs_only_the_leaders_of_each_key(tables):
    for key, order in product(
        ["cur", "name"],
        ["r.id, p.id", "p.at DESC, r.at NULLS FIRST, p.id, r.id", "r.rate, r.id + p.id, r.id"],
    ):
        query = f"SELECT r.id, p.id FROM rate r JOIN pay p USING ({key}) ORDER BY {order} LIMIT 5"
        assert_offloaded(tables, query, ordered=True)
        assert most_joined_rows(tables, query) < ALL_PAIRS / 10
    ranked = "rank() OVER (PARTITION BY r.name, p.id % 3 ORDER BY r.at, p.at DESC) AS place"
    pairs = "FROM rate r JOIN pay p USING (cur)"
    assert_offloaded(
        tables, f"SELECT * FROM (SELECT r.id, p.id, {ranked} {pairs}) s WHERE place < 4"
    )


ALTERNATIVES = [
    "r.id = p.at OR r.id = p.other",
    "r.at IN (p.at, p.other, p.id)",
    "r.at = ANY (ARRAY[p.at, p.other, 5]) AND r.name <> ALL (ARRAY[p.name, 'c1'])",
    "(r.at = p.at AND r.cur > p.cur) OR (r.name = p.name AND r.id < 4) OR p.id = r.id",
    "(r.at = p.at OR r.rate = p.id) AND r.cur <> p.cur",
]


@pytest.mark.parametrize("condition", ALTERNATIVES)
def test_a_join_on_either_of_several_keys(tables, condition):
    for query in (
        f"SELECT p.id, r.id, r.name FROM pay p JOIN rate r ON {condition}",
        f"SELECT count(*) FROM pay p JOIN rate r ON {condition}",
        f"SELECT p.id, r.rate FROM pay p LEFT JOIN rate r ON {condition}",
        f"SELECT id FROM pay p WHERE EXISTS (SELECT FROM rate r WHERE {condition})",
        f"SELECT name FROM rate r WHERE NOT EXISTS (SELECT FROM pay p WHERE {condition})",
        f"SELECT p.id, r.id FROM pay p LEFT JOIN rate r ON {condition} WHERE r.id IS NULL",
    ):
        assert_offloaded(tables, query)


def test_either_key_makes_a_table(tables):
    query = f"SELECT count(*) FROM pay p JOIN rate r ON {ALTERNATIVES[0]}"
    assert trace_of(tables, query).count("probe 300") == 2


def test_windows_that_share_a_partition(session):
    session.execute("CREATE TABLE t AS SELECT g AS id, g % 400 k FROM generate_series(1, 60000) g")
    session.execute("ANALYZE t")
    query = """SELECT sum(a), sum(b) FROM (SELECT rank() OVER (PARTITION BY k ORDER BY id % 97) a,
               lag(id) OVER (PARTITION BY k ORDER BY id) b FROM t) s"""
    assert_offloaded(session, query)
    assert_wholly_offloaded(session, query)


def test_row_places_are_keys_and_have_their_order(tables):
    for query in (
        "SELECT id FROM rate WHERE (at, ctid) IN (SELECT at, min(ctid) FROM rate GROUP BY at)",
        "SELECT ctid FROM rate WHERE ctid > '(3,20)' ORDER BY ctid DESC LIMIT 300",
    ):
        assert_offloaded(tables, query)
        with offloading(tables, "always"):
            assert "Backend Values" not in plan(tables, query)


STAR = """
    CREATE TABLE buyer AS SELECT g AS id, nullif(md5((g % 39000)::text), md5('7')) AS name,
        g % 3 AS tier FROM generate_series(1, 40000) g;
    CREATE TABLE day AS SELECT g AS id, g / 365 AS year FROM generate_series(-20000, 20000) g;
    CREATE TABLE sale AS SELECT nullif(g % 700, 5) * 60 AS buyer, g % 900 AS day,
        nullif(g % 50, 0) / 4.0 AS total FROM generate_series(1, 400000) g;
    ANALYZE"""


def test_a_star_is_grouped_by_its_matches_first_and_builds_only_the_keys_in_use(session):
    session.execute(STAR)
    for join in "JOIN", "LEFT JOIN":
        query = f"""SELECT name, left(name, 2), tier, year, count(*), count(total), sum(total),
                        avg(total), min(name COLLATE "C"), max(day)
                    FROM sale {join} buyer b ON buyer = b.id JOIN day d ON day = d.id
                    GROUP BY 1, 2, 3, 4"""
        assert_offloaded(session, query)
        trace = trace_of(session, query)
        assert trace.count("group in") == 2
        assert "probe 900" in trace


def test_nested_lists_of_columns_do_not_grow_without_bound(session):
    session.execute("CREATE TABLE t AS SELECT g % 2 = 0 AS b FROM generate_series(1, 9) g")
    test = "b"
    for _ in range(12):
        test = f"({test}) = ANY (ARRAY[{', '.join('b' * 8)}])"
    assert_same_answer(session, f"SELECT count(*) FROM t WHERE {test}")
