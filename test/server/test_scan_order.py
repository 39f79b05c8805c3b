"""An aggregate with no ORDER BY gets its rows in the order of a sequential scan."""

import pytest

from offload import assert_offloaded, nodes, offloading, plan, rows

pytestmark = [pytest.mark.older_server, pytest.mark.in_pieces]

TABLES = """
CREATE TABLE line (id int, basket int, name text, price money) PARTITION BY RANGE (id);
CREATE TABLE line_1 PARTITION OF line FOR VALUES FROM (0) TO (3000);
CREATE TABLE line_2 PARTITION OF line FOR VALUES FROM (3000) TO (9000);
INSERT INTO line SELECT g * 37 % 7001, g % 50, nullif('n' || g % 13, 'n4'), (g % 90 / 4.0)::money
FROM generate_series(1, 7000) g;
UPDATE line SET name = 'moved' WHERE id % 100 = 0;
CREATE TABLE basket AS SELECT g AS id FROM generate_series(60, 1, -1) g;
ANALYZE; SET enable_sort = off; SET max_parallel_workers_per_gather = 0"""


@pytest.mark.parametrize(
    "query",
    [
        "SELECT array_agg(id), string_agg(name, ','), json_agg(name) FROM line_1",
        "SELECT basket, array_agg(id), jsonb_object_agg(id % 5, name) FROM line GROUP BY 1",
        "SELECT array_agg(id) FILTER (WHERE basket = 3), sum(id / 7.0::float8) FROM line",
        "SELECT array_agg(id) FROM (SELECT id FROM line LIMIT 70) s",
        "SELECT b.id, array_agg(l.id) FROM basket b LEFT JOIN line l ON basket = b.id GROUP BY 1",
        "SELECT id, (SELECT string_agg(name, '') FROM line WHERE basket = b.id) FROM basket b",
        "WITH l AS MATERIALIZED (SELECT * FROM line WHERE basket < 9) SELECT array_agg(id) FROM l",
        """SELECT array_agg(id) FROM ((SELECT id FROM line ORDER BY id DESC LIMIT 9)
                                      UNION ALL SELECT id FROM basket) s""",
        """SELECT array_agg((SELECT count(*) FROM line WHERE basket = g) + g)
           FROM generate_series(40, 1, -1) g""",
        "SELECT id, ARRAY(SELECT name FROM line WHERE basket = b.id) FROM basket b",
        "SELECT ARRAY(SELECT ARRAY[id, 1] FROM line WHERE basket = b.id ORDER BY id) FROM basket b",
        "SELECT id, array_agg(name) OVER (ROWS 2 PRECEDING) FROM line",
        "SELECT array_agg(v) FROM basket, LATERAL (VALUES (id), (-id), (0)) AS listed (v)",
        """SELECT basket, sum(price * 3 - price), min(price), sum(DISTINCT price) FROM line
           WHERE price > 2::money GROUP BY 1""",
    ],
)
def test_answers_equal_postgresqls(session, query):
    session.execute(TABLES)
    assert_offloaded(session, query)
    with offloading(session, "always"):
        assert {node["Node Type"] for node in nodes(plan(session, query))} == {"Custom Scan"}


def test_arrays_of_rows_with_no_order_line_up(session):
    session.execute(TABLES)
    query = """SELECT array_agg(id), array_agg(n ORDER BY n, id), array_agg(-id)
               FROM (SELECT id, sum(basket) AS n FROM line GROUP BY 1) s GROUP BY id % 3"""
    with offloading(session, "always"):
        assert plan(session, query)["Custom Plan Provider"] == "GpuAggregate"
        found = rows(session, query)
    assert len(found) == 3
    assert all(ids == negated.replace("-", "") for ids, _, negated in found)
