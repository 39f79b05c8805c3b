"""Aggregates from CREATE AGGREGATE and from extensions, which the backend assembles."""

import psycopg
import pytest

from offload import assert_offloaded, assert_wholly_offloaded, counting, offloading, rows

pytestmark = [pytest.mark.older_server, pytest.mark.in_pieces]


def function(signature, result, body, marks=""):
    return f"""CREATE FUNCTION {signature} RETURNS {result} LANGUAGE plpgsql
               IMMUTABLE PARALLEL SAFE {marks} AS $$ BEGIN {body}; END $$;"""


SCHEMA = f"""
CREATE EXTENSION citext;
CREATE TABLE visit AS
SELECT g AS id, nullif(g % 40, 7) AS shop, nullif(g * 37 % 101, 0) AS n,
       (ARRAY['Ann', 'bo', NULL])[g % 3 + 1] || g % 30 AS name
FROM generate_series(1, 4000) g; ANALYZE visit;
{function("keep(a anyelement, b anyelement)", "anyelement", "RETURN a", "STRICT")}
{function("newer(a anyelement, b anyelement)", "anyelement", "RETURN coalesce(b, a)")}
{function("until_nine(a int, b int)", "int", "RETURN CASE WHEN b <> 9 THEN a + b END", "STRICT")}
{function("middle(a int[])", "int", "a[1] := 0; RETURN coalesce(a[cardinality(a) / 2], -1)")}
{function("weigh(a text, b text, c int)", "text", "RETURN md5(concat(a, b, c))")}
{function("push(a int[], b int)", "int[]", "a := a || b; RETURN a")}
{function("add_up(a visit, b int)", "visit", "a.n := concat(a.n % 9, b)::int; RETURN a")}
CREATE AGGREGATE pushed(int) (SFUNC = push, STYPE = int[], INITCOND = '{{}}');
CREATE AGGREGATE added(int) (SFUNC = add_up, STYPE = visit, INITCOND = '(1,1,1,x)');
CREATE AGGREGATE first(anyelement) (SFUNC = keep, STYPE = anyelement);
CREATE AGGREGATE latest(anyelement) (SFUNC = newer, STYPE = anyelement);
CREATE AGGREGATE spoilt(int) (SFUNC = until_nine, STYPE = int);
CREATE AGGREGATE median(int) (SFUNC = array_append, STYPE = int[], FINALFUNC = middle,
                              INITCOND = '{{}}');
CREATE AGGREGATE digest(text, int) (SFUNC = weigh, STYPE = text);
CREATE AGGREGATE tally(*) (SFUNC = int8inc, STYPE = bigint, INITCOND = 0);"""


@pytest.fixture
def visits(session):
    session.execute(SCHEMA)
    return session


def reasons(session, query):
    with offloading(session, "always"):
        return " ".join(why for _, why in rows(session, f"SELECT * FROM gpu.why_not('{query}')"))


@pytest.mark.parametrize(
    "query",
    [
        "SELECT shop, first(name), latest(n), sum(n), tally(*) FROM visit GROUP BY 1",
        "SELECT shop, spoilt(n), median(n), digest(name, n) FROM visit GROUP BY 1",
        "SELECT shop, median(DISTINCT n % 9), first(n ORDER BY name, id) FROM visit GROUP BY 1",
        "SELECT shop, median(n) FILTER (WHERE shop > 9 AND n > 50) FROM visit GROUP BY 1",
        "SELECT shop, pushed(n), added(n), latest(visit), first(visit) FROM visit GROUP BY 1",
        """SELECT pushed(n) OVER w, added(n) OVER w, latest(visit) OVER w FROM visit
           WINDOW w AS (PARTITION BY shop ORDER BY id)""",
        "SELECT min(name::citext), max(name::citext), first(id) FROM visit",
        "SELECT first(n), latest(name) FROM visit WHERE id + n < 0",
        "SELECT id, latest(name) OVER w, median(n) OVER w FROM visit WINDOW w AS (ORDER BY id)",
        """SELECT id, tally(*) OVER w, spoilt(n) OVER w FROM visit
           WINDOW w AS (PARTITION BY shop ORDER BY id ROWS BETWEEN 5 PRECEDING AND 2 PRECEDING)""",
        "SELECT id, (SELECT first(n) FROM visit WHERE shop = v.id) FROM visit v WHERE id < 50",
    ],
)
def test_it_is_wholly_offloaded(visits, query):
    assert_offloaded(visits, query)
    assert reasons(visits, query) == ""


@pytest.mark.parametrize(
    "query",
    [
        "SELECT tally(*), median(n) FROM visit WHERE id + n < 0",
        "SELECT shop, tally(*) FROM visit WHERE id + n < 0 GROUP BY ROLLUP (shop)",
        "SELECT id, (SELECT median(n) FROM visit WHERE shop = v.id) FROM visit v WHERE id < 50",
    ],
)
def test_a_value_for_no_rows(visits, query):
    assert_offloaded(visits, query)
    assert "may have a value for no rows" in reasons(visits, query)


@pytest.mark.parametrize(
    ("change", "call", "reason"),
    [
        ("ALTER FUNCTION until_nine STABLE", "spoilt(n)", "is not declared IMMUTABLE"),
        ("ALTER FUNCTION middle PARALLEL UNSAFE", "median(n)", "is not declared PARALLEL SAFE"),
        (
            """CREATE AGGREGATE once(int) (SFUNC = int4pl, STYPE = int, FINALFUNC = int4um,
                                           FINALFUNC_MODIFY = READ_WRITE)""",
            "once(n)",
            "changes its state",
        ),
        (
            """CREATE AGGREGATE moving(int) (SFUNC = int4pl, STYPE = int, MSFUNC = int4larger,
                                             MINVFUNC = int4mi, MSTYPE = int)""",
            "moving(shop) OVER (ORDER BY shop ROWS 1 PRECEDING)",
            "for a moving frame",
        ),
    ],
)
def test_what_stays_native(visits, change, call, reason):
    visits.execute(change)
    query = f"SELECT {call} FROM visit GROUP BY shop"
    assert_offloaded(visits, query)
    assert reason in reasons(visits, query)


@pytest.mark.parametrize("beside", ["", ", (SELECT count(*) FROM pg_am)"])
def test_a_prepared_plan_follows_a_change_of_its_functions(visits, beside):
    visits.execute(
        f"""ALTER FUNCTION middle STRICT; SET pg_gpu.offload = always;
            CREATE AGGREGATE mid(int) (SFUNC = push, STYPE = int[], FINALFUNC = middle);
            PREPARE p AS SELECT mid(n) {beside} FROM visit WHERE id + n < 0"""
    )
    with counting(visits) as stats:
        assert rows(visits, "EXECUTE p")[0][0] is None
    assert stats.device_runs == 1
    visits.execute("ALTER FUNCTION middle CALLED ON NULL INPUT")
    assert rows(visits, "EXECUTE p")[0][0] == "-1"


def test_a_long_array_is_not_copied_for_each_row(visits):
    visits.execute("CREATE TABLE many AS SELECT generate_series(1, 400000) AS n; ANALYZE many")
    assert_wholly_offloaded(visits, "SELECT median(n) FROM many GROUP BY n < 0")


def test_its_own_statements_stay_native(visits):
    body = "RETURN a + (SELECT count(*) FROM visit WHERE shop = b)"
    visits.execute(
        f"""{function("look(a int, b int)", "int", body, "STRICT")}
            CREATE AGGREGATE looked(int) (SFUNC = look, STYPE = int)"""
    )
    with offloading(visits, "always"):
        assert rows(visits, "SELECT looked(id) FROM visit WHERE id < 4") == [("201",)]


def test_privileges_and_hidden_rows(visits, database):
    visits.execute(
        f"""{function("tell(a int, b int)", "int", "RAISE NOTICE '%', b; RETURN b")}
            CREATE AGGREGATE told(int) (SFUNC = tell, STYPE = int); CREATE ROLE {database};
            GRANT SELECT ON visit TO {database}; ALTER TABLE visit ENABLE ROW LEVEL SECURITY;
            CREATE POLICY own ON visit USING (shop = 3); SET ROLE {database}"""
    )
    notices = set()
    visits.add_notice_handler(lambda notice: notices.add(notice.message_primary))
    query = "SELECT told(shop) FROM visit"
    assert_offloaded(visits, query)
    assert (notices, reasons(visits, query)) == ({"3"}, "")
    for change in [
        "REVOKE ALL ON FUNCTION told FROM public",
        f"ALTER AGGREGATE told(int) OWNER TO {database}; REVOKE ALL ON FUNCTION tell FROM public",
    ]:
        visits.execute(f"RESET ROLE; {change}; SET ROLE {database}")
        with offloading(visits, "always"), pytest.raises(psycopg.errors.InsufficientPrivilege):
            visits.execute(query)
