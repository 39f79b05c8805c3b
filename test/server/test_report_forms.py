"""Forms of SQL that BI tools and ORMs write."""

import psycopg
import pytest

from offload import assert_offloaded, assert_same_answer, counting, nodes, offloading, plan, value

pytestmark = [pytest.mark.older_server, pytest.mark.in_pieces]

TABLES = """
CREATE TABLE shop AS
SELECT g AS id, nullif(g % 4, 3) AS zone, jsonb_build_object('size', g % 6) AS doc
FROM generate_series(1, 60) g;
CREATE TABLE sale AS
SELECT g AS id, nullif(g % 50, 9) AS shop, (g % 90 / 4.0)::numeric(6, 2) AS price
FROM generate_series(1, 3000) g; ANALYZE"""
TOTALS = "(SELECT shop, sum(price) AS total FROM sale GROUP BY 1 ORDER BY max(id))"
# A key's hash, so large that its sum with a measure is still distinct for each key.
HASH = """('x' || md5(p.id::text))::bit(64)::bigint::numeric(65, 0) * 18446744073709551616
          + ('x' || substr(md5(p.id::text), 17))::bit(64)::bigint"""
SYMMETRIC = f"sum(DISTINCT coalesce(zone, 0) * 1.25 + {HASH}) - sum(DISTINCT {HASH})"
FANNED_OUT = "FROM shop p JOIN sale s ON s.shop = p.id"
RATIOS = "WITH r AS MATERIALIZED (SELECT id, shop, price / 7 AS q FROM sale)"
PRODUCTS = "WITH p AS MATERIALIZED (SELECT id, shop, price / 7 * (id % 5 / 3.0) AS v FROM sale)"
CODES = """(SELECT shop::text::char(3) AS c FROM sale GROUP BY shop
           UNION ALL SELECT zone::text::char(5) FROM shop UNION ALL SELECT 'all ')"""
FRAMES = [
    "1 PRECEDING AND 2 FOLLOWING",
    "3 PRECEDING AND 1 PRECEDING",
    "0 FOLLOWING AND 99 FOLLOWING",
]


def assert_whole(session, query, changes=""):
    session.execute(f"{TABLES}; {changes}")
    assert assert_offloaded(session, query).device_runs == 1
    with offloading(session, "always"):
        assert {node["Node Type"] for node in nodes(plan(session, query))} == {"Custom Scan"}


@pytest.mark.parametrize(
    "query",
    [
        f"SELECT json_agg(s) FROM {TOTALS} s (place, amount)",
        f"SELECT to_json(s), s, s IS NULL FROM {TOTALS} s",
        f"SELECT id, to_json(s), s IS NULL FROM shop LEFT JOIN {TOTALS} s ON s.shop = id",
        """SELECT id, (SELECT json_agg(s) FROM (SELECT id, price FROM sale WHERE shop = p.id) s)
           FROM shop p""",
        "SELECT count(DISTINCT (shop, price)) FROM sale",
        "SELECT k, sum(v) FROM sale, LATERAL (VALUES ('a', id), ('b', -shop)) l (k, v) GROUP BY 1",
        "SELECT id, v FROM shop LEFT JOIN LATERAL (VALUES (id), (zone)) l (v) ON v % 2 = 0",
        "SELECT id, x FROM shop LEFT JOIN LATERAL (SELECT id + 1 AS x WHERE zone = 1) l ON true",
        """SELECT id, count(*) OVER (ORDER BY time '20:00' + shop * interval '17 min' DESC
                                    RANGE BETWEEN '1 day 1 h' PRECEDING AND '5 h' FOLLOWING)
           FROM sale""",
        """SELECT id, (SELECT zone WHERE id > 9), (SELECT to_json(z) FROM (SELECT id, zone) z)
           FROM shop""",
        "SELECT count(*), ARRAY(SELECT zone FROM shop WHERE id < 9) FROM sale",
        """SELECT ARRAY(SELECT DISTINCT shop FROM sale ORDER BY 1),
           ARRAY(SELECT 1 FROM shop LIMIT 0)""",
        "SELECT count(*) FROM sale WHERE ARRAY[shop, id] && ARRAY(SELECT zone FROM shop)",
        *(
            f"""SELECT {test} (ARRAY(SELECT zone FROM shop WHERE id < {below})), count(*)
                FROM sale GROUP BY 1"""
            for test in ("shop = ANY", "shop <> ALL", "shop > ALL")
            for below in (0, 3, 9)
        ),
        """SELECT id FROM shop p
           WHERE zone = ANY (ARRAY(SELECT id % 5 FROM sale WHERE shop = p.id AND price > 20))""",
        """SELECT p.id, l.* FROM shop p LEFT JOIN LATERAL (SELECT s.price, p.zone FROM sale s
           JOIN shop o ON o.id = s.id WHERE s.shop = p.id) l ON true""",
        """SELECT k, sum(v) FROM sale,
           LATERAL (SELECT 'a' AS k, price AS v UNION ALL SELECT 'b', shop) l GROUP BY 1""",
        """WITH bounds AS (SELECT 5 AS low, 9 AS high)
           SELECT (SELECT sum(price) FROM sale, bounds WHERE shop BETWEEN low AND high), count(*)
           FROM sale, bounds WHERE shop < low""",
        """SELECT n, k, count(id) FROM generate_series(1, 5) n CROSS JOIN (VALUES (1), (2)) v (k)
           LEFT JOIN sale ON shop = n AND id % 3 = k GROUP BY 1, 2""",
        """WITH bounds AS (SELECT 5 AS low, 9 AS high) SELECT count(*) FROM sale
           WHERE shop BETWEEN (SELECT low FROM bounds) AND (SELECT high FROM bounds)""",
        """SELECT ARRAY(SELECT generate_series(3, 1, -1)), count(*) FROM sale
           WHERE shop NOT IN (SELECT n * 2 FROM generate_series(1, 9) n)""",
        f"SELECT {SYMMETRIC} {FANNED_OUT}",
        f"SELECT {SYMMETRIC} {FANNED_OUT} WHERE price < 0",
        f"""SELECT price, ({SYMMETRIC})::float8, count(DISTINCT p.id) {FANNED_OUT}
            GROUP BY 1 HAVING {SYMMETRIC} > 3 ORDER BY {SYMMETRIC} DESC, 1 LIMIT 9""",
        f"""SELECT zone, sum({HASH}), sum(DISTINCT 7 / zone + {HASH}) FILTER (WHERE zone > 0)
            {FANNED_OUT} GROUP BY 1""",
        """SELECT shop, sum(DISTINCT 1e19 * CASE id WHEN 1 THEN 'NaN' WHEN 2 THEN 'Infinity'
           WHEN 3 THEN '-Infinity' WHEN 53 THEN 'Infinity' ELSE (price - 9) * 1e18 END) FROM sale
           WHERE id < 4 OR shop > 2 GROUP BY 1""",
        "SELECT id, sum(price * -1e17 * 1e19) OVER (ORDER BY id ROWS 2 PRECEDING) FROM sale",
        """SELECT shop, stddev(price / 7), round(var_pop(id / 3.0), 2) FROM sale GROUP BY 1
           HAVING stddev(price / 7) > 0.9 ORDER BY 2 DESC, 1 LIMIT 20""",
        """SELECT * FROM (SELECT shop, (avg(price) - 11) / stddev(avg(price)) OVER () AS z
           FROM sale GROUP BY 1) s WHERE abs(z) > 1""",
        """SELECT shop, sum(price * (1 - id % 9 / 100.0) * (1 + id % 3 / 100.0)),
                  avg(DISTINCT price / 7 * ((shop + 1) / 3.0)) FILTER (WHERE id > 60)
           FROM sale GROUP BY 1""",
        """SELECT shop, avg(price) * avg(id) FROM sale GROUP BY 1
           HAVING avg(price) * avg(id) > 9 ORDER BY 2 DESC LIMIT 5""",
        """SELECT id % 9 + shop, -(id % 9 + shop), price > 9, count(*) FROM sale
           WHERE id % 9 + shop = 20 GROUP BY 1, 3 HAVING id % 9 + shop = 20 OR count(*) > 999""",
        "SELECT id % 9 + shop, sum(shop) FROM sale WHERE id % 9 + shop = 99 GROUP BY 1",
        "SELECT DISTINCT shop FROM sale WHERE shop = 7",
        "SELECT DISTINCT ON (shop) id FROM sale WHERE shop = 7 ORDER BY shop, price DESC, id",
        """WITH d AS (SELECT generate_series((SELECT min(shop) FROM sale), 12) AS n)
           SELECT n, count(id) FROM d LEFT JOIN sale ON shop = n GROUP BY 1""",
        "SELECT generate_series(1, (SELECT max(zone) FROM shop)) + n FROM (VALUES (1), (9)) v (n)",
        "SELECT id, variance(price / 3) OVER (ORDER BY id ROWS 5 PRECEDING) FROM sale",
        """SELECT count(*) FROM sale WHERE id > (SELECT extract(month FROM now()) * 0 + 9)
           AND price < (SELECT (SELECT avg(price) FROM sale) + 1)""",
        *(
            f"""SELECT count(*) FROM sale
                WHERE (shop, id) > (SELECT shop, id FROM sale WHERE id = {row})"""
            for row in (77, -1)
        ),
        "SELECT 'all', count(*) FROM sale UNION ALL SELECT 'none', 0 ORDER BY 1",
        "SELECT count(DISTINCT p), array_agg(DISTINCT (zone, doc)) FROM shop p",
        "SELECT s, count(*) FROM (SELECT shop, id > 9 FROM sale) s GROUP BY 1 ORDER BY 1 LIMIT 7",
        f"""{RATIOS}, s AS (SELECT avg(q) AS mean, stddev(q) AS spread FROM r)
            SELECT id, (q - mean) / spread FROM r, s WHERE abs(q - mean) > spread""",
        f"{RATIOS} SELECT count(*) FROM r WHERE q > (SELECT avg(q) + stddev(q) FROM r)",
        f"""{RATIOS} SELECT id, spread FROM r LEFT JOIN (SELECT shop, stddev(q) AS spread FROM r
            GROUP BY 1) s USING (shop) WHERE id < 99 OR spread IS NULL""",
        f"{RATIOS} SELECT shop, variance(q), sum(q * q) FROM r GROUP BY ROLLUP (1)",
        """SELECT avg(price) * avg(id) FROM sale
           UNION ALL SELECT count(*) FROM shop UNION ALL SELECT NULL""",
        # Even in pieces, the distinct values that the backend computes for sorted rows must fit.
        f"""{PRODUCTS} SELECT shop, max(v + id % 90),
            percentile_disc(0.9) WITHIN GROUP (ORDER BY v + id % 90) FROM p GROUP BY 1""",
        f"{PRODUCTS} SELECT id, lag(v, 2, 0) OVER (ORDER BY id) FROM p",
        f"{PRODUCTS} SELECT shop, count(v), count(*) FILTER (WHERE v IN (0, 1)) FROM p GROUP BY 1",
        "SELECT shop, sum(price / 7 * (1 / 12.0)), stddev(id * (1 / 12.0)) FROM sale GROUP BY 1",
        f"{PRODUCTS} SELECT count(*) FROM p a JOIN p b ON a.v = b.v",
        "SELECT shop, stddev(power(price, 0.5)) FROM sale GROUP BY 1",
        "SELECT id, stddev(price / 3) OVER (ORDER BY id ROWS 251 PRECEDING) FROM sale",
        "SELECT id FROM sale ORDER BY price, id LIMIT (SELECT ceil(count(*) * 0.01) FROM sale)",
        """SELECT avg(price) FROM (SELECT price FROM sale ORDER BY price
           LIMIT 2 - (SELECT count(*) FROM sale) % 2
           OFFSET (SELECT (count(*) - 1) / 2 FROM sale)) s""",
        "SELECT id FROM sale ORDER BY shop FETCH FIRST (SELECT max(zone) FROM shop) ROWS WITH TIES",
        "SELECT id FROM shop LIMIT (SELECT max(id) FROM sale WHERE price < 0)",
        """SELECT p.id, s.id FROM shop p LEFT JOIN sale s ON s.shop = p.id AND s.id =
           (SELECT max(id) FROM sale x WHERE x.shop = s.shop AND x.price < p.zone)""",
        """SELECT id FROM shop p WHERE NOT EXISTS (SELECT FROM sale s WHERE s.shop = p.id
           AND s.id + p.zone IN (SELECT id FROM shop))""",
        """SELECT id, (shop, price) > (SELECT shop, price FROM sale x WHERE x.id = s.id * 7)
           FROM sale s""",
        """SELECT f, percentile_cont(f) WITHIN GROUP (ORDER BY price),
                  percentile_cont(1 - f) WITHIN GROUP (ORDER BY id * interval '1 min')
           FROM sale, unnest(ARRAY[0, 0.33, 1, NULL]::float8[]) f GROUP BY 1""",
        f"SELECT c, octet_length(c), c LIKE '1_', c = '2' FROM {CODES} s",
        f"SELECT c::text, count(*) FROM {CODES} s GROUP BY c",
        """SELECT coalesce(a.c, b.c) FROM (SELECT id, zone::text::char(2) AS c FROM shop) a
           FULL JOIN (SELECT id * 2 AS id, shop::text::char(4) AS c FROM sale) b USING (id)""",
        """SELECT id, v.* FROM sale,
           LATERAL (SELECT 'price', price UNION ALL SELECT 'shop', shop) v (name, value)""",
        """SELECT shop, rank(9) WITHIN GROUP (ORDER BY price) FILTER (WHERE id > 99),
                  percent_rank(7) WITHIN GROUP (ORDER BY shop DESC),
                  cume_dist(NULL) WITHIN GROUP (ORDER BY nullif(id % 3, 1) NULLS FIRST)
           FROM sale GROUP BY ROLLUP (1)""",
        "SELECT percent_rank(1) WITHIN GROUP (ORDER BY id) FROM sale WHERE price < 0",
        "SELECT 'web' AS channel, shop, count(*) FROM sale GROUP BY 1, ROLLUP (2)",
        "SELECT shop, max(ARRAY[ROW(price, id)]) FROM sale GROUP BY 1",
        # As dbt's date_spine has it.
        """WITH p AS (SELECT 0 AS n UNION ALL SELECT 1),
           numbers AS (SELECT p0.n + p1.n * power(2, 1) + p2.n * power(2, 2) + 1 AS n
                       FROM p p0 CROSS JOIN p p1 CROSS JOIN p p2),
           spine AS (SELECT row_number() OVER (ORDER BY 1) + 44 AS n
                     FROM (SELECT * FROM numbers WHERE n <= 7 ORDER BY n) first)
           SELECT n, count(id) FROM spine LEFT JOIN sale ON shop = n GROUP BY 1""",
        *(
            f"""SELECT id, sum(price) OVER w, count(*) OVER w, min(id) OVER w FROM sale WINDOW w AS
                (PARTITION BY id % 3 ORDER BY shop DESC, price > 9 GROUPS BETWEEN {frame})"""
            for frame in FRAMES
        ),
    ],
)
def test_it_is_wholly_offloaded(session, query):
    assert_whole(session, query)


def test_a_subquery_of_constants_raises_no_error_where_no_row_needs_it(session):
    session.execute(TABLES)
    query = """WITH p AS (SELECT 2 AS k, 0 AS z) SELECT count(*) FROM sale
               WHERE CASE WHEN id < 0 THEN (SELECT k / z FROM p) ELSE (SELECT k FROM p) END = 2"""
    assert assert_same_answer(session, query).fallbacks == 1


# A dropped column, one with a default that no row stores, and a partition with another order.
ALTERED = """
ALTER TABLE shop DROP zone, ADD code char(4) DEFAULT 'x';
CREATE VIEW total AS SELECT shop, sum(price) FROM sale GROUP BY 1;
CREATE TABLE part (id int, price numeric) PARTITION BY RANGE (id);
CREATE TABLE high (price numeric, id int);
CREATE TABLE low PARTITION OF part FOR VALUES FROM (0) TO (900);
ALTER TABLE part ATTACH PARTITION high FOR VALUES FROM (900) TO (MAXVALUE);
INSERT INTO part SELECT id, price FROM sale; ANALYZE"""


@pytest.mark.parametrize(
    "query",
    [
        "SELECT p, to_json(p) FROM shop p WHERE id > 7",
        "SELECT json_agg(p), count(p) FROM shop p",
        "SELECT count(*) FROM sale s WHERE s IS NOT NULL AND s::text LIKE '%1.%'",
        "SELECT s.id, p, p IS NULL, to_jsonb(p) FROM sale s LEFT JOIN shop p ON p.id = s.shop + 30",
        "SELECT s, p FROM sale s FULL JOIN shop p ON p.id = s.shop + 30",
        "SELECT id, (SELECT json_agg(s) FROM sale s WHERE s.shop = p.id) FROM shop p",
        "SELECT id % 5, json_agg(t ORDER BY id) FROM part t GROUP BY 1",
        "SELECT t, to_json(t), pg_typeof(t) FROM total t",
    ],
)
def test_whole_rows(session, query):
    assert_whole(session, query, ALTERED)


@pytest.mark.parametrize(
    "subquery",
    [
        "(SELECT max(id) + zone FROM sale WHERE false)",
        "ARRAY(SELECT id + zone FROM sale WHERE false)",
        """(SELECT count(*) FROM sale s LEFT JOIN (SELECT * FROM sale WHERE false) z USING (id)
            WHERE s.shop = zone)""",
        # PostgreSQL sorts these only once, beneath the node that finds distinct rows.
        "(SELECT zone * 9000001 UNION SELECT 7 UNION SELECT -id ORDER BY 1 DESC LIMIT 1)",
        "ARRAY(SELECT DISTINCT x FROM (VALUES (zone * 9000001), (7), (id)) v (x) ORDER BY 1)",
        "(SELECT id * 100003 FROM sale WHERE shop = zone UNION SELECT 7 ORDER BY 1 LIMIT 1)",
        "ARRAY(SELECT x FROM (VALUES (zone * 9000001), (7), (id)) v (x) GROUP BY 1 ORDER BY 1)",
    ],
)
def test_correlated_subqueries_with_native_plans(session, subquery):
    session.execute(f"{TABLES}; SET enable_hashagg = off")
    assert_offloaded(session, f"SELECT id, {subquery} FROM shop")


def test_sql_json(session):
    if session.info.server_version < 170000:
        pytest.skip("JSON_VALUE came with PostgreSQL 17")
    assert_whole(
        session,
        """SELECT json_value(doc, '$.size ? (@ > $z)' PASSING zone AS z RETURNING int), count(*)
           FROM shop WHERE doc IS JSON OBJECT GROUP BY 1""",
    )


def test_quotients_that_a_table_stores(session):
    assert_whole(
        session,
        "SELECT shop, stddev(q), sum(q * q), max(q) FROM ratio GROUP BY 1",
        "CREATE TABLE ratio AS SELECT shop, id / 7.0 AS q FROM sale; ANALYZE ratio",
    )


@pytest.mark.parametrize(
    ("query", "error"),
    [
        (
            """SELECT id FROM sale WHERE price < 0 ORDER BY id
               FETCH FIRST (SELECT -max(id) FROM shop) ROWS WITH TIES""",
            psycopg.errors.InvalidRowCountInLimitClause,
        ),
        (
            """SELECT percentile_disc(shop / 9.0) WITHIN GROUP (ORDER BY id) FILTER (WHERE shop < 9)
               FROM sale GROUP BY shop""",
            psycopg.errors.NumericValueOutOfRange,
        ),
    ],
)
def test_a_bad_count_or_fraction_is_an_error_with_no_rows(session, query, error):
    session.execute(TABLES)
    with offloading(session, "always"), pytest.raises(error):
        session.execute(query)


@pytest.mark.parametrize("function", ["rank", "percent_rank", "cume_dist"])
@pytest.mark.parametrize("nulls", ["FIRST", "LAST"])
def test_an_imagined_null_hides_no_error(session, function, nulls):
    session.execute(TABLES)
    query = f"SELECT {function}(NULL) WITHIN GROUP (ORDER BY 99 / shop NULLS {nulls}) FROM sale"
    with offloading(session, "always"), pytest.raises(psycopg.errors.DivisionByZero):
        session.execute(query)
    assert_offloaded(session, f"{query} WHERE shop IS DISTINCT FROM 0")


def test_a_percentile_by_a_key_that_a_grouping_set_lacks(session):
    session.execute(TABLES)
    assert_offloaded(
        session,
        """SELECT shop, percentile_disc(shop / 50.0) WITHIN GROUP (ORDER BY id) FROM sale
           GROUP BY id % 2, ROLLUP (shop)""",
    )


def test_json_constructors(session):
    if session.info.server_version < 160000:
        pytest.skip("JSON_OBJECT came with PostgreSQL 16")
    assert_whole(
        session,
        """SELECT JSON_OBJECT('z': zone, 'd': doc RETURNING jsonb),
                  JSON_ARRAY(id % 3 RETURNING text), count(*)
           FROM (SELECT * FROM shop WHERE JSON_ARRAY(zone RETURNING text) <> '[1]') s
           GROUP BY 1, 2""",
    )


def test_a_text_is_cast_to_an_enum(session):
    assert_whole(
        session,
        """SELECT (CASE WHEN price > 9 THEN 'high' ELSE 'low' END)::band, count(*)
           FROM sale GROUP BY 1""",
        "CREATE TYPE band AS ENUM ('low', 'high')",
    )


def test_an_aggregate_beneath_a_set(session):
    session.execute(TABLES)
    query = "SELECT shop, unnest(ARRAY[min(price), max(price)]) FROM sale GROUP BY 1 ORDER BY 2, 1"
    assert_offloaded(session, query, ordered=True)
    with offloading(session, "always"):
        assert "GpuAggregate" in {
            n.get("Custom Plan Provider") for n in nodes(plan(session, query))
        }


@pytest.mark.parametrize("mode", ["always", "auto"])
def test_a_subquery_of_constants_that_postgresql_cuts_short_ends(session, mode):
    session.execute("CREATE TABLE t AS SELECT generate_series(1, 100000) g; ANALYZE t")
    session.execute("SELECT gpu.prewarm('t'); SET statement_timeout = '30s'")
    endless = "SELECT count(*) FROM (SELECT generate_series(1, 1e11::int8)) s"
    with offloading(session, mode), counting(session) as stats:
        assert value(session, f"SELECT count(*) FROM t WHERE g > 0 OR g IN ({endless})") == 100000
    assert stats.pages_from_cache > 0 and stats.device_runs == 0, "a run began, and was given up"
