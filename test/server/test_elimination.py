"""Aggregates over joins that are never built."""

import random
from collections import Counter

import psycopg
import pytest

from offload import assert_offloaded, counting, nodes, offloading, plan, rows, value
from places import take_place

pytestmark = pytest.mark.older_server


def chain(length, select):
    joins = "".join(f" JOIN edges e{i} ON e{i}.src = e{i - 1}.dst" for i in range(1, length))
    return f"SELECT {select} FROM edges e0{joins}"


def is_eliminated(session, query):
    """Some aggregate lies beneath another."""
    kinds = [
        n.get("Custom Plan Provider", n["Node Type"])
        for n in nodes(plan(session, query, "COSTS off"))
    ]
    return sum(kind.endswith("Aggregate") or kind == "Group" for kind in kinds) > 1


def outcome(session, query):
    try:
        return Counter(rows(session, query))
    except psycopg.DataError as error:
        return error.sqlstate


def native_outcome(session, query):
    with offloading(session, "off"):
        return outcome(session, query)


@pytest.fixture
def edges(session):
    session.execute(
        "CREATE TABLE edges AS SELECT g % 200 AS src, abs(hashint4(g)) % 200 AS dst,"
        " g * 7 % 100 AS w FROM generate_series(1, 4000) g; ANALYZE edges"
    )
    return session.execute("SELECT * FROM edges").fetchall()


def test_a_chain_of_ten_is_counted_at_once_natively_and_on_the_device(session, edges):
    counts, longest = Counter(dict.fromkeys(range(200), 1)), Counter()
    for _ in range(10):
        before, counts, longest = (counts, longest), Counter(), Counter()
        for src, dst, w in edges:
            counts[dst] += before[0][src]
            longest[dst] = max(longest[dst], before[1][src] + w)
    query = chain(10, f"count(*), max({' + '.join(f'e{i}.w' for i in range(10))})")
    expected = [(counts.total(), max(longest.values()))]
    assert expected[0][0] > 10**15
    session.execute("SET statement_timeout = '2min'")
    assert session.execute(query).fetchall() == expected
    with offloading(session, "always"), counting(session) as stats:
        assert session.execute(query).fetchall() == expected
    assert (stats.device_runs, stats.fallbacks) == (1, 0)


@pytest.mark.usefixtures("edges")
def test_a_count_beyond_bigint_is_an_error(session):
    with pytest.raises(psycopg.errors.NumericValueOutOfRange, match="bigint out of range"):
        session.execute(chain(14, "count(*)"))


@pytest.mark.usefixtures("edges")
def test_only_a_join_that_explodes_is_eliminated(session):
    session.execute("CREATE TABLE nodes AS SELECT generate_series(0, 199) AS id; ANALYZE nodes")
    session.execute("SET max_parallel_workers_per_gather = 0")
    assert is_eliminated(session, chain(3, "count(*)"))
    assert not is_eliminated(session, "SELECT count(*) FROM edges JOIN nodes ON id = src")
    assert not is_eliminated(session, chain(3, "stddev(e0.w)"))
    for setting in "eliminate_joins", "offload":
        with session.transaction():
            session.execute(f"SET LOCAL pg_gpu.{setting} = off")
            assert not is_eliminated(session, chain(3, "count(*)"))


@pytest.mark.usefixtures("edges")
@pytest.mark.parametrize(
    "query",
    [
        chain(3, "e0.src % 3, sum(e0.w * e2.w), avg(e1.w - e2.w), min(e2.w::text)") + " GROUP BY 1",
        chain(3, "count(*), min(e0.w * e1.w)") + " WHERE e2.dst = e0.src",
    ],
)
def test_the_steps_run_on_the_device(session, query):
    session.execute("SET pg_gpu.eliminate_joins = always")
    assert is_eliminated(session, query)
    assert_offloaded(session, query)


COLUMNS = {
    "k": ["0", "1", "2", "NULL"],
    "j": ["0", "1", "1", "NULL"],
    "i": ["-3", "0", "2", "7", "NULL"],
    "big": ["1", "-1", "2000000000", "-2000000000", "5"],
    "d": ["1.50", "-2.25", "0.00", "NULL", "'NaN'", "3.00", "4.00"],
    "n": ["1.5", "-2.250", "0", "NULL", "7"],
    "endless": ["1", "-2", "0", "'Infinity'", "NULL"],
    "f": ["0.5", "-1.25", "NULL", "8"],
    "s": ["'a'", "'b'", "NULL"],
}
ARGUMENTS = [
    "{0}.i",
    "{0}.d",
    "{0}.n",
    "{0}.i * 2",
    "10 / {0}.i",
    "coalesce({0}.i, 1)",
    "{0}.i + {1}.i",
    "{0}.i - {1}.d",
    "{0}.i * {1}.i",
    "{0}.n * {1}.d",
    "{0}.i * {1}.i * {2}.i",
    "({0}.i + {1}.n) * (1 - {2}.d)",
    "{0}.i * {1}.i + {2}.i",
    "-({0}.i + {1}.i) * 3",
    "{0}.big + {1}.big - {2}.big",
    "{0}.big * {1}.i",
    "{0}.endless * {1}.i",
    "{0}.endless - {1}.endless",
    "{0}.f",
    "{0}.f * {1}.f",
    "{0}.i + {1}.i + NULL",
]


def random_query(draw):
    names = [f"t{i}" for i in range(draw.randint(2, 4))]
    conditions = [
        f"{name}.{draw.choice('kj')} = {draw.choice(names[:i])}.{draw.choice('kj')}"
        for i, name in enumerate(names)
        if i and draw.random() < 0.9
    ]
    extras = ["{0}.j = {1}.j", "{0}.i < {1}.i", "{0}.s = 'a'", "{0}.n = {1}.n", "{0}.i > 100"]
    conditions += [each.format(*draw.sample(names, 2)) for each in extras if draw.random() < 0.15]
    keys = [f"{name}.{draw.choice('ks')}" for name in names if draw.random() < 0.25]

    def call():
        argument = draw.choice(ARGUMENTS).format(*draw.choices(names, k=3))
        plain = f"{draw.choice(['count', 'sum', 'avg', 'min', 'max'])}({argument})"
        other = [
            "count(*)",
            "max({0}.s)",
            "count(DISTINCT {0}.k)",
            plain + " FILTER (WHERE {0}.j = 1)",
        ]
        text = plain if draw.random() < 0.8 else draw.choice(other).format(draw.choice(names))
        # Of equal extremes, any may be shown.
        return f"({text})::text::float8" if text.startswith("m") and ".s" not in text else text

    tables = ", ".join(f"{draw.choice(['one', 'two'])} {name}" for name in names)
    return (
        f"SELECT {', '.join([*keys, call(), call()])} FROM {tables}"
        f" WHERE {' AND '.join(conditions or ['true'])} GROUP BY {', '.join(keys or ['()'])}"
    ).removesuffix(" GROUP BY ()")


def make_random_tables(session, draw):
    for table in "one", "two":
        session.execute(
            f"CREATE TABLE {table} (k int, j bigint, i int, big int, d numeric(5, 2), n numeric,"
            " endless numeric, f float8, s text)"
        )
        made = [", ".join(map(draw.choice, COLUMNS.values())) for _ in range(draw.randint(6, 12))]
        session.execute(f"INSERT INTO {table} VALUES ({'), ('.join(made)}); ANALYZE {table}")
    session.execute("SET pg_gpu.eliminate_joins = always; SET jit = off")


@pytest.mark.parametrize("seed", range(3))
def test_random_joins_agree_with_postgresql(session, seed):
    draw = random.Random(seed)
    make_random_tables(session, draw)
    eliminated = 0
    for _ in range(300):
        query = random_query(draw)
        expected, actual = native_outcome(session, query), outcome(session, query)
        eliminated += is_eliminated(session, query)
        # Of two errors, either may come first.
        assert actual == expected or isinstance(actual, str) == isinstance(expected, str) is True, (
            query
        )
    assert eliminated > 200


def test_sums_of_infinities_and_nan_have_postgresqls_extremes(session):
    """Each key stands for one set of values, and each join for all combinations of such sets."""
    session.execute(
        """CREATE TABLE sets AS SELECT k, 0 AS j, v
           FROM generate_series(1, 15) k,
                unnest('{-inf,1,inf,NaN}'::numeric[]) WITH ORDINALITY AS each (v, place)
           WHERE k >> (place::int - 1) & 1 = 1;
           SET pg_gpu.eliminate_joins = always"""
    )
    for argument in "a.v + b.v + c.v", "a.v - b.v - c.v":
        query = f"""SELECT a.k, b.k, c.k, min({argument})::text, max({argument})::text
                    FROM sets a JOIN sets b USING (j) JOIN sets c USING (j) GROUP BY 1, 2, 3"""
        assert is_eliminated(session, query)
        assert outcome(session, query) == native_outcome(session, query)


def test_floats_overflow_only_in_rows_that_join(session):
    session.execute(
        """CREATE TABLE a (k int, f float8); CREATE TABLE b (k int);
           INSERT INTO a VALUES (1, 1), (2, 1e308), (2, 1e308), (3, 8e307), (3, 1), (4, 5e-324),
                                (5, '-0'), (6, 'NaN'), (7, '-inf'), (7, 1), (8, NULL);
           SET pg_gpu.eliminate_joins = always"""
    )
    for keys in [1], [2], [3, 3], [3, 3, 3], [4, 4], [5], [6], [7], [8], [9]:
        session.execute(f"TRUNCATE b; INSERT INTO b SELECT unnest(ARRAY{keys})")
        for tables in "b JOIN a", "a JOIN b":
            query = f"SELECT sum(a.f) FROM {tables} USING (k)"
            assert is_eliminated(session, query)
            assert outcome(session, query) == native_outcome(session, query), keys
    session.execute("INSERT INTO b VALUES (1)")
    assert_offloaded(session, "SELECT sum(a.f), avg(a.f) FROM b JOIN a USING (k)")


def test_a_mean_of_floats_underflows_to_zero(session):
    session.execute(
        """CREATE TABLE a AS SELECT k::int, f::float8
           FROM (VALUES (1, '5e-324'), (1, '0'), (2, '-5e-324'), (2, '0'), (2, '0'), (3, '-0'),
                        (4, '1e-323'), (4, '0'), (4, '0'), (5, 'NaN'), (6, '-inf'),
                        (7, NULL)) v (k, f);
           CREATE TABLE b AS SELECT g % 8 AS k FROM generate_series(1, 24) g;
           SET pg_gpu.eliminate_joins = always"""
    )
    for mean in "avg(f)", "avg(f) FILTER (WHERE b.k > 0)":
        query = f"SELECT b.k, {mean} FROM a JOIN b USING (k) GROUP BY 1"
        assert is_eliminated(session, query)
        assert outcome(session, query) == native_outcome(session, query)


def test_a_key_of_equal_values_keeps_them_apart_for_another(session):
    session.execute(
        """CREATE TABLE a AS SELECT g % 2 AS k, round(1, g % 3) AS n FROM generate_series(1, 12) g;
           CREATE TABLE b AS SELECT g % 2 AS k FROM generate_series(1, 4) g;
           SET pg_gpu.eliminate_joins = always"""
    )
    query = "SELECT n::text, count(*) FROM b JOIN a USING (k) GROUP BY b.k, n"
    assert is_eliminated(session, query)
    query += ", n::text"
    assert outcome(session, query) == native_outcome(session, query)


@pytest.mark.usefixtures("edges")
def test_a_function_may_be_lateral_through_a_subquery(session):
    session.execute("SET pg_gpu.eliminate_joins = always")
    query = "SELECT count(*) FROM edges e, generate_series(1, (SELECT e.w))"
    assert outcome(session, query) == native_outcome(session, query)


@pytest.mark.parametrize(
    ("head", "source", "is_rewritten"),
    [
        ("", "(SELECT k, 10 / x AS q FROM m) s", False),
        ("", "(SELECT * FROM quotients a JOIN (SELECT 1) b ON true) s", False),
        ("WITH s AS (TABLE quotients)", "s", False),
        ("", "inlined() s", False),
        ("", "(SELECT k, x AS q FROM m) s", True),
        ("WITH s AS (SELECT k, x AS q FROM m)", "s", True),
    ],
)
def test_a_subquerys_column_fails_only_in_rows_that_join(session, head, source, is_rewritten):
    session.execute(
        """CREATE TABLE m AS SELECT g % 10 AS k, g % 10 AS x FROM generate_series(1, 300) g;
           CREATE TABLE n AS SELECT 1 + g % 9 AS k FROM generate_series(1, 300) g; ANALYZE m, n;
           CREATE VIEW quotients AS SELECT k, 10 / x AS q FROM m;
           CREATE FUNCTION inlined() RETURNS SETOF quotients STABLE LANGUAGE sql
               AS 'TABLE quotients';
           SET pg_gpu.eliminate_joins = always"""
    )
    query = f"{head} SELECT sum(q) FROM n JOIN {source} USING (k)"
    assert is_eliminated(session, query) == is_rewritten
    assert outcome(session, query) == native_outcome(session, query)


@pytest.mark.parametrize("argument", ["a.high + 1", "a.low - 1", "-a.low"])
def test_a_bigint_overflows_by_one(session, argument):
    session.execute(
        f"""CREATE TABLE ends (k, high, low) AS VALUES (1, {2**63 - 1}, {-(2**63)});
            SET pg_gpu.eliminate_joins = always"""
    )
    query = f"SELECT sum({argument}) FROM ends a JOIN ends b USING (k)"
    assert is_eliminated(session, query)
    with pytest.raises(psycopg.errors.NumericValueOutOfRange):
        session.execute(query)


@pytest.mark.usefixtures("edges")
def test_a_rule_still_needs_the_privileges_of_its_statement(session, connect):
    session.execute(
        f"""DROP ROLE IF EXISTS ruled; CREATE ROLE ruled LOGIN; CREATE TABLE asks (k int);
            CREATE RULE counts AS ON INSERT TO asks DO INSTEAD {chain(2, "count(*)")}"""
    )
    ruled = connect("ruled")
    ruled.execute("SET pg_gpu.eliminate_joins = always")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="asks"):
        ruled.execute("INSERT INTO asks VALUES (1)")
    session.execute("GRANT INSERT ON asks TO ruled")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="edges"):
        ruled.execute("INSERT INTO asks SELECT w FROM edges LIMIT 1")


def test_random_joins_agree_on_the_device(session, check_places):
    draw = random.Random(7)
    make_random_tables(session, draw)
    places = []
    take_place(session)
    for _ in range(8):
        query = random_query(draw)
        with offloading(session, "always"):
            actual = outcome(session, query)
        assert actual == native_outcome(session, query), query
        places.append(take_place(session))
    check_places("random_eliminations", places)


@pytest.mark.usefixtures("edges")
def test_views_with_queries_privileges_and_row_security_keep_their_meaning(session, connect):
    session.execute("DROP ROLE IF EXISTS walker; CREATE ROLE walker LOGIN")
    session.execute(f"CREATE VIEW paths AS {chain(2, 'count(*)')}")
    walker = connect("walker")
    walker.execute("SET pg_gpu.eliminate_joins = always")
    for query in "TABLE paths", chain(2, "count(*)"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            walker.execute(query)
    session.execute(
        "GRANT SELECT ON edges, paths TO walker; ALTER TABLE edges ENABLE ROW LEVEL SECURITY"
    )
    session.execute(
        "CREATE POLICY light ON edges USING (w < 10 AND src IN (SELECT generate_series(0, 99)))"
    )
    shared = "WITH e AS MATERIALIZED (SELECT * FROM edges)"
    for query in (
        "TABLE paths",
        chain(3, "count(*)"),
        f"{shared} SELECT sum(c.w) FROM e a JOIN (TABLE e) b ON a.dst = b.src"
        " JOIN e c ON b.dst = c.src",
        "SELECT src, count(*) FROM edges a JOIN edges b USING (src)"
        " GROUP BY src HAVING sum(b.w) > 9",
    ):
        assert is_eliminated(walker, query)
        assert outcome(walker, query) == native_outcome(walker, query)
    assert value(walker, chain(3, "count(*)")) < value(session, chain(3, "count(*)"))
