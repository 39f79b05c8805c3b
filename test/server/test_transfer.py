"""Rows that no reader wants are dropped before they are grouped or built into a table."""

import re

import pytest

from offload import assert_offloaded, trace_of

pytestmark = pytest.mark.in_pieces

TOTALS = "SELECT shop, year, sum(total) AS total FROM sale GROUP BY 1, 2"


@pytest.fixture
def tables(session):
    session.execute(
        """CREATE TABLE sale AS SELECT g AS id, nullif(g % 2000, 7) AS shop,
               2000 + g / 2000 AS year, g % 97 AS total FROM generate_series(0, 39999) g;
           CREATE TABLE refund AS SELECT id, shop, total FROM sale WHERE id % 3 = 0;
           CREATE TABLE shop AS SELECT nullif(g, 7)::int8 AS id, g % 200 AS town
               FROM generate_series(0, 1999) g;
           ANALYZE"""
    )
    return session


def most_written(session, query):
    if session.execute("SHOW pg_gpu.piece_size").fetchone()[0] != "0":
        pytest.skip("a run in pieces transfers nothing")
    return max(map(int, re.findall(r"write (\d+)", trace_of(session, query))))


@pytest.mark.parametrize(
    ("query", "most"),
    [
        (f"SELECT * FROM shop JOIN ({TOTALS}) t ON shop = id WHERE town = 7", 200),
        (f"SELECT * FROM shop LEFT JOIN ({TOTALS}) t ON shop = id WHERE town = 7", 200),
        (
            """SELECT * FROM shop JOIN (SELECT shop, rank() OVER (PARTITION BY shop ORDER BY id)
               FROM sale) t ON shop = id WHERE town = 7""",
            200,
        ),
        (
            """SELECT count(*) FROM sale JOIN shop ON shop = shop.id
               LEFT JOIN (SELECT id, shop, max(total) FROM refund GROUP BY 1, 2) r
               ON (r.id, r.shop) = (sale.id, sale.shop) WHERE town = 7 AND max IS NULL""",
            200,
        ),
        (
            f"""WITH t AS ({TOTALS}) SELECT * FROM t a JOIN t b USING (shop)
                WHERE a.year = 2001 AND b.year IN (2002, 2003) AND a.total > b.total""",
            6000,
        ),
    ],
)
def test_only_wanted_rows_reach_a_breaker(tables, query, most):
    assert_offloaded(tables, query)
    assert most_written(tables, query) <= most


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM shop JOIN (SELECT shop FROM sale ORDER BY id LIMIT 9000) t ON shop = id",
        "SELECT * FROM shop JOIN (SELECT shop, rank() OVER (ORDER BY id) FROM sale) t ON shop = id",
        """SELECT * FROM shop JOIN (SELECT shop, row_number() OVER (PARTITION BY year ORDER BY id),
           lag(id) OVER (PARTITION BY year, shop ORDER BY id) FROM sale) t ON shop = id""",
        """SELECT * FROM shop JOIN (SELECT shop, rank() OVER (PARTITION BY year ORDER BY shop),
           lag(id) OVER (PARTITION BY year, shop ORDER BY id) FROM sale) t ON shop = id""",
        "SELECT * FROM shop JOIN (SELECT id, max(shop) FROM sale GROUP BY 1) t ON max = shop.id",
        """SELECT * FROM shop JOIN (SELECT shop, year, count(*) FROM sale
           GROUP BY ROLLUP (year, shop)) t ON shop IS NOT DISTINCT FROM id""",
        """SELECT * FROM shop JOIN (SELECT r.shop, count(*) FROM sale LEFT JOIN refund r USING (id)
           GROUP BY 1) t ON shop IS NOT DISTINCT FROM id""",
        """SELECT * FROM shop JOIN (SELECT shop FROM sale EXCEPT ALL SELECT shop FROM refund) t
           ON shop = id""",
        f"SELECT * FROM ({TOTALS}) t LEFT JOIN (SELECT * FROM shop WHERE town = 7) s ON shop = id",
    ],
)
def test_no_row_is_dropped_that_another_depends_on(tables, query):
    assert_offloaded(tables, query if "town" in query else f"{query} WHERE town = 7")


@pytest.mark.parametrize(
    "readers",
    [
        "SELECT * FROM t WHERE year = 2001 UNION ALL SELECT * FROM t WHERE shop = 5",
        "SELECT * FROM t WHERE year = 2001 UNION ALL SELECT * FROM t",
        "SELECT * FROM t WHERE year = (SELECT max(year) FROM t WHERE year < 2005)",
        """SELECT * FROM t WHERE year = 2001
           UNION ALL SELECT * FROM t WHERE year > 2018 OR total = 3""",
        """SELECT * FROM t WHERE year = 2001
           UNION ALL SELECT * FROM (SELECT * FROM t ORDER BY 1, 2 LIMIT 99) l WHERE year = 2002""",
        """SELECT * FROM t a LEFT JOIN t b ON b.shop = a.shop AND b.year = 2002 AND a.year = 2001
           WHERE a.shop < 9""",
    ],
)
def test_each_reader_gets_its_rows(tables, readers):
    assert_offloaded(tables, f"WITH t AS ({TOTALS}) {readers}")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT shop.id, count(sale.id), count(*) FROM shop {} GROUP BY 1",
        "SELECT town, sum(total), avg(total), min(year), max(shop.id) FROM shop {} GROUP BY 1",
        "SELECT town % 3, count(total), sum(total) FROM shop {} AND total > 9 GROUP BY 1",
        """SELECT n, count(*) FROM (SELECT count(year) AS n FROM shop {} GROUP BY shop.id) s
           GROUP BY 1""",
    ],
)
def test_the_many_side_of_a_left_join_is_grouped_first(tables, query):
    tables.execute("INSERT INTO shop VALUES (5, 1), (5, 1), (9000, 3), (9001, 900)")
    query = query.format("LEFT JOIN sale ON shop = shop.id")
    assert_offloaded(tables, query)
    assert most_written(tables, query) < 2010
