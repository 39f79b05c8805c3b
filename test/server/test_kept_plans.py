"""A statement that comes again with other constants is planned no more."""

import psycopg
import pytest

from offload import assert_offloaded, assert_same_answer, counting, offloading, plan, rows, value

pytestmark = pytest.mark.older_server

TABLES = """
    CREATE TABLE sale AS SELECT g AS id, g % 50 AS shop, (g % 997)::numeric(8, 2) AS total,
        date '2020-01-01' + g % 700 AS day, 'n' || g % 40 AS note, (g % 3)::text::char(4) AS code
        FROM generate_series(1, 20000) g;
    CREATE TABLE shop AS SELECT g AS id, g % 7 AS region FROM generate_series(0, 49) g;
    ANALYZE"""
QUERIES = [
    """SELECT region, count(*), sum(CASE WHEN total > {0}.5 THEN total END) FROM sale
       JOIN shop ON shop = shop.id WHERE day >= date '2020-01-0{0}' + interval '{1} days'
       AND region <> {1} GROUP BY 1 HAVING count(*) > 1{0}""",
    "SELECT id FROM sale WHERE shop IN (1{0}, 2{1}, NULL) AND note LIKE 'n{1}%' AND code <> '{0} '",
    """SELECT shop = {0}, max(id) FROM sale WHERE id < 60 AND total > (SELECT min(total) / 3
       FROM sale s WHERE s.shop = sale.shop AND s.id > 10{1}) GROUP BY shop = {0}""",
    "SELECT id, upper(note) || (shop < 2{0})::text FROM sale WHERE id < 9{1} ORDER BY 1 LIMIT {0}",
]


@pytest.fixture
def tables(session):
    session.execute(TABLES)
    return session


@pytest.mark.parametrize("query", QUERIES)
def test_each_run_gets_its_own_constants(tables, query):
    for first, second in (2, 3), (3, 4), (4, 2), (2, 2), (3, 3), (4, 4), (1, 3), (2, 3):
        assert_offloaded(tables, query.format(first, second))


def test_a_clients_parameters_are_constants_like_any(tables):
    query = "SELECT count(*), sum(total) FROM sale WHERE shop > %s AND note <> %s"
    for shop in range(10, 16):
        with offloading(tables, "off"):
            expected = tables.execute(query, [shop, f"n{shop}"]).fetchall()
        with offloading(tables, "always"), counting(tables) as stats:
            assert tables.execute(query, [shop, f"n{shop}"]).fetchall() == expected
        assert stats.device_runs == 1


def test_explain_shows_the_constants_and_less_planning(tables):
    if tables.info.server_version < 170000:
        pytest.skip("EXPLAIN does not tell the planner's memory")
    used = []
    for first in 1, 2, 3, 4:
        with offloading(tables, "always"):
            query = QUERIES[0].format(first, 5)
            [found] = value(tables, f"EXPLAIN (MEMORY, FORMAT JSON) {query}")
        assert f"> 1{first}" in found["Plan"]["Filter"]
        used.append(found["Planning"]["Memory Used"])
    assert max(used[2:]) < 0.85 * min(used[:2])


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE sale ALTER total TYPE numeric(9, 3)",
        "DROP TABLE shop; CREATE TABLE shop AS SELECT g % 25 AS id FROM generate_series(1, 50) g",
        "CREATE TABLE more () INHERITS (sale); INSERT INTO more SELECT * FROM sale WHERE id < 900",
        "ALTER TABLE shop DROP CONSTRAINT one; INSERT INTO shop SELECT id, 1 FROM shop",
    ],
)
def test_a_change_of_a_table_drops_the_plan(tables, connect, change):
    tables.execute("ALTER TABLE shop ADD CONSTRAINT one UNIQUE (id)")
    joined = "SELECT sum(total) FROM sale LEFT JOIN shop ON shop = shop.id WHERE shop > {}"
    for shop in range(10, 14):
        assert_offloaded(tables, joined.format(shop))
    connect().execute(change)
    for shop in range(10, 14):
        assert_offloaded(tables, joined.format(shop))


def test_each_run_has_its_own_partitions_and_fallback(tables):
    tables.execute(
        """CREATE TABLE parts (k int, v int) PARTITION BY LIST (k);
           CREATE TABLE p1 PARTITION OF parts FOR VALUES IN (1);
           CREATE TABLE p2 PARTITION OF parts FOR VALUES IN (2);
           INSERT INTO parts SELECT 1 + g % 2, g FROM generate_series(1, 2000) g; ANALYZE parts"""
    )
    for key in 1, 1, 1, 2, 1, 2:
        assert_offloaded(tables, f"SELECT sum(v) FROM parts WHERE k = {key}")
    query = "SELECT count(*) FROM sale WHERE shop > {}"
    for shop in 10, 11, 12:
        assert_offloaded(tables, query.format(shop))
    tables.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
    with offloading(tables, "always"):
        assert "Fallback" in plan(tables, query.format(13))
        assert rows(tables, query.format(13)) == [(str(36 * 400),)]


@pytest.mark.parametrize(
    ("query", "change"),
    [
        (
            "SELECT sum(total * rate()) FROM sale",
            "CREATE OR REPLACE FUNCTION rate() RETURNS int IMMUTABLE RETURN 2",
        ),
        ("SELECT (0.1::float8 + 0.2)::text, count(*) FROM sale", "SET extra_float_digits = 0"),
        ("SELECT 'x' || (0.1::float8 + 0.2), count(*) FROM sale", "SET extra_float_digits = 0"),
        (
            "SELECT timestamp '2020-01-01' AT TIME ZONE 'IST', count(*) FROM sale",
            "SET timezone_abbreviations = 'India'",
        ),
    ],
)
def test_no_folded_value_outlasts_what_it_came_from(tables, query, change):
    tables.execute("CREATE FUNCTION rate() RETURNS int IMMUTABLE RETURN 1")
    for _ in range(3):
        assert_offloaded(tables, query)
    tables.execute(change)
    assert_offloaded(tables, query)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT sum(total * CASE 0 WHEN 0 THEN 1 ELSE 1 / 0 END) FROM sale",
        """WITH p AS (SELECT 0 AS n)
           SELECT count(*) FROM sale, p WHERE id > CASE WHEN n = 0 THEN 0 ELSE 100 / n END""",
        "SELECT note, note::int > 0 AND n = 1 FROM sale, (SELECT 0 AS n) p",
    ],
)
def test_a_constant_still_guards_what_would_fail(tables, query):
    for _ in range(4):
        assert_offloaded(tables, query)


def fallback_of(session, query):
    """The native plan, as the text of its nodes."""
    with offloading(session, "always"), session.transaction():
        session.execute("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE")
        return str(plan(session, query))


def test_a_fallback_is_kept_for_constants_that_select_alike(tables):
    tables.execute("CREATE INDEX ON sale (id); CREATE VIEW seen AS SELECT * FROM sale")
    query = "SELECT sum(total) FROM seen WHERE id < {}"
    first, _, third = (fallback_of(tables, query.format(n)) for n in (19000, 19001, 19002))
    assert "$1" not in first
    assert "(id < $1)" in third
    assert "Index" not in third
    assert "Index" in fallback_of(tables, query.format(5))
    tables.execute("SET enable_seqscan = off")
    assert "Index" in fallback_of(tables, query.format(19003))


@pytest.mark.parametrize("query", QUERIES)
def test_a_kept_fallback_gets_each_runs_constants(tables, query):
    tables.execute(
        """SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
           SET min_parallel_table_scan_size = 0"""
    )
    for first, second in (2, 3), (3, 4), (4, 2), (2, 4), (3, 2):
        tables.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
        assert assert_same_answer(tables, query.format(first, second)).fallbacks == 1
        tables.execute("COMMIT")


@pytest.fixture
def parts(session):
    session.execute(
        """CREATE TABLE parts (k int, v int) PARTITION BY RANGE (k);
           CREATE TABLE p1 PARTITION OF parts FOR VALUES FROM (0) TO (10);
           CREATE TABLE p2 PARTITION OF parts FOR VALUES FROM (10) TO (20);
           INSERT INTO parts SELECT g % 20, g FROM generate_series(1, 4000) g; ANALYZE parts;
           CREATE VIEW seen_parts AS SELECT * FROM parts"""
    )
    return session


@pytest.mark.parametrize("table", ["parts", "seen_parts", "p1"])
def test_constants_choose_the_partitions_of_a_kept_plan(parts, table):
    query = f"SELECT count(*), sum(v) FROM {table} WHERE k >= {{}} AND v > {{}}"
    for key, least in (1, 5), (1, 5), (1, 5), (1, 6), (2, 7), (12, 5), (12, 5), (12, 5), (1, 5):
        assert_offloaded(parts, query.format(key, least))


@pytest.mark.parametrize(
    "change",
    [
        "DROP TABLE p2",
        "ALTER TABLE parts DETACH PARTITION p2 CONCURRENTLY",
        "CREATE TABLE p3 AS SELECT 25 AS k, 9 AS v; ALTER TABLE parts ATTACH PARTITION p3 DEFAULT",
        "TRUNCATE p2",
    ],
)
def test_a_kept_plan_locks_its_partitions_and_goes_with_them(parts, connect, change):
    query = "SELECT count(*) FROM parts WHERE k > 3 AND v > 5"
    for _ in range(3):
        assert_offloaded(parts, query)
    with offloading(parts, "always"), parts.transaction():
        parts.execute(f"EXPLAIN {query}")
        held = "SELECT count(*) FROM pg_locks WHERE relation IN ('p1'::regclass, 'p2'::regclass)"
        assert value(parts, f"{held} AND pid = pg_backend_pid()") == 2
    connect().execute(change)
    assert_offloaded(parts, query)


def test_a_repeat_over_partitions_is_not_planned(parts):
    if parts.info.server_version < 170000:
        pytest.skip("EXPLAIN does not tell the planner's memory")
    query = "EXPLAIN (MEMORY, FORMAT JSON) SELECT v % 7, count(*) FROM parts WHERE k > 3 GROUP BY 1"
    with offloading(parts, "always"):
        used = [value(parts, query)[0]["Planning"]["Memory Used"] for _ in range(4)]
    assert used[3] < 0.85 * used[0]


def test_a_partition_by_itself_is_not_pruned_by_the_clients_parameters(parts):
    parts.execute("SET plan_cache_mode = force_custom_plan")
    parts.execute("PREPARE q (int) AS SELECT count(*) FROM p1 WHERE k = 3 AND v > $1")
    for least in range(100, 105):
        assert_offloaded(parts, f"EXECUTE q ({least})")
        parts.execute("DISCARD PLANS")


def test_a_repeat_waits_for_no_partition_that_is_pruned(parts, connect):
    connect().execute("BEGIN; LOCK p2")
    parts.execute("SET lock_timeout = 500")
    for _ in range(4):
        assert_offloaded(parts, "SELECT count(*) FROM seen_parts WHERE k = 3")


def test_a_kept_fallback_prunes_by_its_own_constants(parts):
    query = """SELECT count(*) FROM parts
               WHERE k = CASE WHEN (SELECT max(v) FROM p1) > 5 THEN 1 ELSE 15 END"""
    for _ in range(4):
        parts.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
        assert assert_same_answer(parts, query).fallbacks == 1
        parts.execute("COMMIT")


def test_a_partition_that_is_being_detached_goes_with_the_snapshot(parts, connect):
    query = "SELECT count(*) FROM parts"
    parts.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert_offloaded(parts, query)
    other = connect()
    other.execute("SET statement_timeout = 300")
    with pytest.raises(psycopg.errors.QueryCanceled):
        other.execute("ALTER TABLE parts DETACH PARTITION p2 CONCURRENTLY")
    parts.execute("SELECT count(*) FROM pg_am")  # Which takes the invalidation in.
    for _ in range(4):
        assert_offloaded(parts, query)
    parts.execute("COMMIT")
    assert_offloaded(parts, query)


def test_a_kept_fallback_checks_privileges_and_raises_the_planners_errors(tables, database):
    role = f"{database}_reader"
    tables.execute(f"CREATE ROLE {role}; GRANT SELECT ON sale TO {role}")
    query = "SELECT count(*) FROM sale WHERE id < 0 AND shop > 100 / {}"
    tables.execute(f"SET pg_gpu.offload = always; SET ROLE {role}")
    for divisor in 10, 11, 12:
        assert value(tables, query.format(divisor)) == 0
    with pytest.raises(psycopg.errors.DivisionByZero):
        value(tables, query.format(0))
    tables.execute(f"RESET ROLE; REVOKE SELECT ON sale FROM {role}; SET ROLE {role}")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        value(tables, query.format(10))


def test_a_union_of_two_types_is_not_estimated_by_the_wrong_one(tables):
    query = """SELECT count(*) FROM (SELECT shop AS n FROM sale UNION ALL SELECT total FROM sale) u
               WHERE n > {}"""
    for bound in range(4):
        assert_offloaded(tables, query.format(bound))


def test_a_test_that_the_planner_drops_raises_no_error(tables):
    query = "SELECT count(*) FROM sale WHERE id > 3 AND (1 = 1 OR note LIKE '{}')"
    for pattern in "a%", "b%", "n\\":
        assert_offloaded(tables, query.format(pattern))


def test_no_pattern_is_tried_on_the_statistics_of_hidden_rows(tables, database):
    role = f"{database}_prober"
    tables.execute(
        f"""CREATE ROLE {role}; GRANT SELECT ON sale, shop TO {role};
            ALTER TABLE sale ENABLE ROW LEVEL SECURITY; SET ROLE {role}"""
    )
    # Whether a fallback is kept would tell how much the pattern selects.
    query = """WITH w AS (SELECT FROM sale WHERE note LIKE '{}')
               SELECT count(*) FROM shop WHERE id > 1"""
    for pattern in "a%", "b%", "c%", "n\\":
        assert "$" not in fallback_of(tables, query.format(pattern))


def test_a_folded_call_needs_its_privilege_each_time(tables, database):
    role = f"{database}_caller"
    tables.execute(f"CREATE ROLE {role}; GRANT SELECT ON sale TO {role}; SET ROLE {role}")
    query = "SELECT count(*), abs(-5) FROM sale WHERE id > {}"
    for bound in range(4):
        assert_offloaded(tables, query.format(bound))
    tables.execute(f"RESET ROLE; REVOKE EXECUTE ON FUNCTION abs(int) FROM public; SET ROLE {role}")
    with offloading(tables, "always"), pytest.raises(psycopg.errors.InsufficientPrivilege):
        rows(tables, query.format(4))
