"""What the backend computes for a device: users' functions, hashes, and long calls in parallel."""

import psycopg
import pytest

from offload import (
    assert_offloaded,
    assert_same_answer,
    assert_wholly_offloaded,
    offloading,
    plan,
    rows,
    value,
)

pytestmark = pytest.mark.older_server

VISITS = """CREATE TABLE visit AS SELECT g AS id, nullif(g % 40, 7) AS shop,
                (ARRAY['Ann', 'ann', 'ÄNN', 'Bo', NULL])[g % 5 + 1] || g % 30 AS name
            FROM generate_series(1, 4000) g; ANALYZE visit"""


def function(name, body, marks="IMMUTABLE PARALLEL SAFE", result="int"):
    return f"""CREATE FUNCTION {name}(n int) RETURNS {result} LANGUAGE plpgsql {marks}
               AS $$ BEGIN {body}; END $$"""


def notices_of(session, query):
    notices = []
    session.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    with offloading(session, "always"):
        session.execute(query)
    return list(notices)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT region(shop), count(*) FROM visit GROUP BY 1",
        "SELECT sum(region(shop + 1)) FROM visit WHERE region(id % 9) <> 2",
        "SELECT count(*) FROM visit a JOIN visit b ON region(a.shop) = b.id",
        "SELECT count(b.id) FROM visit a LEFT JOIN visit b ON b.id = a.id AND region(b.shop) > 1",
    ],
)
def test_a_users_function_keeps_nothing_native(session, query):
    session.execute(f"{VISITS}; {function('region', 'RETURN coalesce(n / 8, -1)')}")
    assert_offloaded(session, query)
    assert_wholly_offloaded(session, query)


@pytest.mark.parametrize(
    ("marks", "reason"),
    [
        ("IMMUTABLE", "region(integer) is not declared PARALLEL SAFE"),
        ("STABLE PARALLEL SAFE", "region(integer) is not declared IMMUTABLE"),
    ],
)
def test_other_functions_stay_native(session, marks, reason):
    session.execute(f"{VISITS}; {function('region', 'RETURN n / 8', marks)}")
    query = "SELECT count(*) FROM visit GROUP BY region(shop)"
    assert (reason,) in rows(session, f"SELECT reason FROM gpu.why_not('{query}')")


def test_a_function_sees_only_values_that_reach_it(session):
    tell = function("tell", "RAISE NOTICE '%', n; RETURN 10 / n")
    session.execute(f"{VISITS}; {tell}")
    query = "SELECT sum(CASE WHEN shop IN (2, 3) THEN tell(shop) END) FROM visit"
    assert_offloaded(session, query)
    assert sorted(notices_of(session, query)) == ["2", "3"]
    with offloading(session, "always"), pytest.raises(psycopg.errors.DivisionByZero):
        session.execute("SELECT sum(tell(shop)) FROM visit")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM visit WHERE id > 2 OR tell(id) IN (SELECT shop FROM visit)",
        "SELECT sum(CASE WHEN id < 3 THEN (SELECT max(tell(v.id) + id) FROM one) END) FROM visit v",
        "SELECT sum((SELECT tell(v.id) + id FROM one)) FILTER (WHERE id < 3) FROM visit v",
    ],
)
def test_a_function_in_a_subquery_sees_only_values_that_reach_it(session, query):
    tell = function("tell", "RAISE NOTICE '%', n; RETURN n")
    session.execute(f"{VISITS}; {tell}; CREATE TABLE one AS SELECT 1 AS id")
    assert_offloaded(session, query)
    assert set(notices_of(session, query)) == {"1", "2"}


def test_a_function_that_keeps_failing_is_given_up(session):
    fail = function("fail", "RAISE NOTICE '%', n; RETURN 1 / (n - n)")
    session.execute(f"{fail}; CREATE TABLE t AS SELECT generate_series(1, 50000) AS n")
    notices = []
    session.add_notice_handler(notices.append)
    with offloading(session, "always"), pytest.raises(psycopg.errors.DivisionByZero):
        session.execute("SELECT sum(fail(n)) FROM t")
    assert 1 < len(notices) < 5000


def test_a_function_runs_as_its_caller_and_sees_no_hidden_row(session, database):
    tell = function("tell", "RAISE NOTICE '% %', current_user, n; RETURN n")
    session.execute(
        f"""{VISITS}; {tell}; CREATE ROLE {database}; GRANT SELECT ON visit TO {database};
            ALTER TABLE visit ENABLE ROW LEVEL SECURITY;
            CREATE POLICY own ON visit USING (shop = 3); SET ROLE {database}"""
    )
    query = "SELECT count(*) FROM visit WHERE tell(shop) > 0"
    assert_offloaded(session, query)
    assert notices_of(session, query) == [f"{database} 3"]
    session.execute(f"RESET ROLE; REVOKE ALL ON FUNCTION tell FROM public; SET ROLE {database}")
    with offloading(session, "always"), pytest.raises(psycopg.errors.InsufficientPrivilege):
        session.execute(query)


def test_a_functions_own_statements_stay_native(session):
    body = "RETURN (SELECT count(*) FROM visit WHERE shop = n)"
    session.execute(f"{VISITS}; {function('visits', body)}")
    stats = assert_same_answer(session, "SELECT sum(visits(id % 3)) FROM visit WHERE id < 9")
    assert stats.device_runs == 1


SLOW = "PERFORM pg_sleep(0.002); RAISE NOTICE '%', pg_backend_pid();"


@pytest.mark.parametrize(("workers", "is_parallel"), [(2, True), (0, False)])
def test_a_long_call_has_parallel_workers(make_cluster, workers, is_parallel):
    session = make_cluster({"max_parallel_workers_per_gather": str(workers)}).connect()
    label = function("label", f"{SLOW} RETURN nullif(n, 5) || 'x'", result="text")
    session.execute(f"{VISITS}; {label}; SET plan_cache_mode = force_generic_plan")
    session.execute(
        "PREPARE labels (int) AS SELECT label(id % 400) || $1::text, count(*) FROM visit GROUP BY 1"
    )
    with offloading(session, "always"):
        found = rows(session, "EXECUTE labels(8)")
    assert set(found) == {(None if n == 5 else f"{n}x8", "10") for n in range(400)}
    processes = notices_of(session, "EXECUTE labels(8)")
    assert (len(processes), len(set(processes)) > 1) == (400, is_parallel)
    assert value(session, "SELECT device_runs FROM gpu.stats") == 2


def test_an_error_in_a_worker_counts_only_if_its_row_is_reached(session):
    session.execute(f"{VISITS}; {function('share', f'{SLOW} RETURN 900 / (n % 50)')}")
    session.execute("SET max_parallel_workers_per_gather = 2")
    assert_offloaded(
        session,
        """SELECT count(b.id) FROM visit a LEFT JOIN (SELECT * FROM visit WHERE id < 200) b
           ON b.id = a.id * 2 + 1 AND share(b.id) > a.id""",
    )
    with offloading(session, "always"), pytest.raises(psycopg.errors.DivisionByZero):
        session.execute("SELECT sum(share(id)) FROM visit WHERE id < 200")


KEYS = {
    "citext": ("CREATE EXTENSION citext", "name::citext"),
    "collation": (
        """CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1',
                                   deterministic = false)""",
        "name COLLATE blind",
    ),
    "jsonb": (
        "SELECT",
        "jsonb_build_array(name, (id % 2)::numeric(3, 1) * (id % 3 + 1.0) / (id % 3 + 1))",
    ),
    "array": ("SELECT", "ARRAY[shop, id % 3]"),
    "inet": ("SELECT", "('10.0.0.' || shop || '/' || 24 + id % 2)::inet"),
}


@pytest.mark.parametrize("kind", KEYS)
def test_keys_that_only_postgresql_can_compare(session, kind):
    setup, key = KEYS[kind]
    session.execute(
        f"""{VISITS}; {setup}; CREATE TABLE a AS SELECT id, {key} AS key FROM visit;
            CREATE TABLE b AS SELECT * FROM a WHERE id % 97 = 0; ANALYZE a, b"""
    )
    for query in (
        *(
            f"SELECT count(*), sum(a.id), sum(b.id) FROM a {join} JOIN b ON a.key = b.key"
            for join in ("INNER", "LEFT", "FULL")
        ),
        "SELECT count(*) FROM a WHERE EXISTS (SELECT FROM b WHERE b.key = a.key)",
        "SELECT count(*) FROM a WHERE key NOT IN (SELECT key FROM b WHERE key IS NOT NULL)",
        "SELECT sum((SELECT max(id) FROM a WHERE a.key = b.key)) FROM b",
        "SELECT sum(n * n) FROM (SELECT count(*) AS n FROM a GROUP BY key) s",
    ):
        assert_offloaded(session, query)
        assert_wholly_offloaded(session, query)


@pytest.fixture
def notes(session):
    session.execute(
        """CREATE TYPE mood AS ENUM ('sad', 'calm', 'glad');
           CREATE TABLE notes AS SELECT g AS id, g % 5 AS k, nullif(g % 11, 0) AS few,
               (enum_range(NULL::mood))[1 + g % 4] AS mood, nullif(md5(g::text), md5('9')) AS note
           FROM generate_series(1, 40000) g; ANALYZE notes"""
    )
    return session


@pytest.mark.parametrize(
    ("query", "most"),
    [
        ("SELECT k FROM notes WHERE note ILIKE ANY (ARRAY['%AB%', 'f%', NULL])", 0),
        ("SELECT count(*) FROM notes GROUP BY note NOT LIKE ALL ('{%ab%,f%,NULL}')", 0),
        ("SELECT count(*) FROM notes GROUP BY note ~ ALL (ARRAY['a.b', '^[0-7]'])", 0),
        ("SELECT max(mood::text || ' at ' || note COLLATE \"C\") FROM notes", 4),
        ("SELECT k, array_agg(DISTINCT few ORDER BY few) FROM notes GROUP BY k", 60),
        (
            "SELECT k, string_agg(note, '' ORDER BY id) FILTER (WHERE id<4) FROM notes GROUP BY k",
            9,
        ),
        (
            """SELECT DISTINCT k, few, array_agg(id % 1) FILTER (WHERE id % 1000 = 0)
               OVER (PARTITION BY k ORDER BY few RANGE BETWEEN 3 PRECEDING AND 1 PRECEDING)::text
               FROM notes""",
            200,
        ),
        *(
            (
                f"""SELECT {key}, string_agg(note, ','{order}) FROM notes GROUP BY 1
                    HAVING count(*) > 0 ORDER BY sum(id) DESC, 1 LIMIT 5 OFFSET 2""",
                200,
            )
            for key in ("nullif(id / 10, 3999)", "left(note, 3)", "id / 10 * 0.5")
            for order in ("", " ORDER BY id DESC")
        ),
    ],
)
def test_the_backend_sees_only_what_it_must(notes, query, most):
    notes.execute("SET enable_sort = off; SET work_mem = '64MB'")  # Keeps a scan's order natively.
    assert_offloaded(notes, query)
    with offloading(notes, "always"):
        assert plan(notes, query).get("Backend Values", 0) <= most


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id FROM a WHERE EXISTS ({})",
        "SELECT id FROM a WHERE NOT EXISTS ({})",
        "SELECT id, EXISTS ({}) FROM a",
    ],
)
def test_a_skewed_exists_stops_near_its_first_match(session, query):
    session.execute(
        """CREATE TABLE a AS SELECT g AS id, CASE WHEN g % 2 = 0 THEN 0 ELSE g END AS k
               FROM generate_series(1, 6000) g;
           CREATE TABLE b AS SELECT * FROM a; ANALYZE a, b"""
    )
    # Most rows meet a match at once, two only one of all 3,000, and some none.
    matches = "CASE WHEN a.id < 5 THEN b.id = 1000 * a.id ELSE gcd(a.id, b.id) = 2 END"
    query = query.format(f"SELECT FROM b WHERE b.k = a.k AND {matches}")
    assert_offloaded(session, query)
    with offloading(session, "always"):
        assert plan(session, query)["Backend Values"] < 3000 * 3000 / 20
