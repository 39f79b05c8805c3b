"""Nothing that is not leakproof sees a row before its security conditions have passed it.

PG_GPU_TEST_POLICY_SEEDS makes a long run of the random queries.
"""

import os
from collections import Counter
from contextlib import contextmanager
from random import Random

import pytest

from offload import counting, nodes, offloading, plan, rows, value, wait_until
from policies import MARK, SCHEMA, SPIES, VIEWS, draw_attempt, draw_protection

OWN_ROWS = "CREATE POLICY own ON {0} USING ({1}); ALTER TABLE {0} ENABLE ROW LEVEL SECURITY"
BY_USER = "owner = current_user::text"


@pytest.fixture
def reader(session, connect):
    if not value(session, "SELECT count(*) FROM pg_roles WHERE rolname = 'reader'"):
        session.execute("CREATE ROLE reader LOGIN")
    session.execute(SCHEMA)
    opened = connect("reader")
    opened.execute("SET app.owner = reader; SET jit = off; SET max_parallel_workers_per_gather = 0")
    return opened


@contextmanager
def notices(session):
    heard = set()

    def note(notice):
        heard.add(notice.message_primary)

    session.add_notice_handler(note)
    try:
        yield heard
    finally:
        session.remove_notice_handler(note)


def derived_columns(session):
    return value(session, "SELECT count(*) FROM gpu.cache WHERE encoding LIKE 'derived%'")


def assert_nothing_leaks(reader, query, has_one_plan=True):
    """Returns whether a device ran. A fallback would tell that a hidden row raises an error."""
    with offloading(reader, "off"), notices(reader) as native:
        expected = rows(reader, query)
    with offloading(reader, "always"), counting(reader) as stats, notices(reader) as heard:
        assert Counter(rows(reader, query)) == Counter(expected), query
    assert [notice for notice in heard if MARK in notice] == [], query
    assert not has_one_plan or heard <= native, query
    assert stats.fallbacks == 0, query
    return stats.device_runs > 0


@pytest.mark.older_server
@pytest.mark.parametrize("protection", ["policy", "barrier"])
def test_spies_see_only_the_readers_rows_and_stay_offloaded(session, reader, protection):
    if protection == "policy":
        session.execute(OWN_ROWS.format("plain", BY_USER) + "; ALTER TABLE plain RENAME TO seen")
    else:
        session.execute(
            f"CREATE VIEW seen WITH (security_barrier) AS SELECT * FROM plain WHERE {BY_USER};"
            "GRANT SELECT ON seen TO reader"
        )
    for spy in SPIES:
        is_offloaded = assert_nothing_leaks(reader, f"SELECT count(*) FROM seen t WHERE {spy}")
        assert is_offloaded or "peek" in spy, spy
    for order in "max(words)::text", "count(DISTINCT word)":
        assert assert_nothing_leaks(reader, f"SELECT {order} FROM seen", has_one_plan=False)
    assert derived_columns(session) == 0


def test_a_views_constant_is_hidden_with_its_rows(session, reader):
    (body,) = (view.format(table="plain") for view in VIEWS if "secret()" in view)
    session.execute(
        f"CREATE VIEW seen WITH (security_barrier) AS {body}; GRANT SELECT ON seen TO reader"
    )
    for spy in SPIES:
        for query in (
            f"SELECT count(*) FROM seen t WHERE {spy}",
            f"INSERT INTO sink SELECT count(*) FROM seen t WHERE {spy} RETURNING n",
            f"SELECT count(*) FROM members WHERE true IN (SELECT {spy} FROM seen t)",
        ):
            assert assert_nothing_leaks(reader, query), query


@pytest.mark.parametrize(
    ("table", "condition", "query"),
    [
        ("parted", "current_user::text = 'admin'", "SELECT count(*) FROM parted t WHERE {spy}"),
        ("plain", BY_USER, "SELECT count(*) FROM plain t WHERE owner = 'other' AND {spy}"),
        (
            "plain",
            BY_USER,
            "SELECT count(*) FROM plain t NATURAL JOIN members WHERE owner = 'other' AND {spy}",
        ),
        (
            "plain",
            BY_USER,
            "SELECT (SELECT count(*) FROM plain t WHERE owner = name AND {spy}) FROM members",
        ),
    ],
)
def test_a_policy_that_became_a_one_time_filter_holds(session, reader, table, condition, query):
    session.execute(OWN_ROWS.format(table, condition))
    for spy in "to_json(t.letter) IS NOT NULL", "7 / t.divisor > 0":
        assert assert_nothing_leaks(reader, query.format(spy=spy))
    assert_nothing_leaks(reader, query.format(spy="peek(t.few)"))


def test_a_policys_own_expression_is_still_derived(session, reader):
    session.execute(OWN_ROWS.format("plain", "doc ->> 'owner' = current_user::text"))
    assert assert_nothing_leaks(reader, "SELECT count(*) FROM plain WHERE lower(many) > 'a'")
    assert derived_columns(session) == 1


def test_values_that_only_the_dictionary_has_send_no_notice(session, reader):
    """Such as those of deleted rows, or of a transaction that is still open."""
    query = "SELECT count(*) FROM plain t WHERE to_regtype(rpad(t.few, 64, 'x')) IS NULL"
    session.execute("SELECT gpu.prewarm('plain')")
    session.execute("DELETE FROM plain WHERE owner = 'other'")
    assert assert_nothing_leaks(reader, query)


def test_estimates_do_not_show_the_rows_that_a_policy_let_another_see(make_cluster):
    with make_cluster({"pg_gpu.learn": "on"}).connect() as session:
        session.execute(
            """CREATE ROLE tenant;
               CREATE TABLE t AS SELECT g % 2 AS tenant, g % 100 AS a, g % 100 AS b, g AS id
               FROM generate_series(1, 400000) g;
               CREATE POLICY own ON t USING (tenant = current_setting('app.tenant')::int);
               ALTER TABLE t ENABLE ROW LEVEL SECURITY; GRANT SELECT ON t TO tenant; ANALYZE t"""
        )
        session.execute("SELECT gpu.prewarm('t')")
        session.execute("SET ROLE tenant; SET app.tenant = 1")
        query = "SELECT sum(t.a) FROM t JOIN t u USING (id) WHERE u.a = 1 AND u.b = 1"

        def estimates():
            with offloading(session, "auto"):
                top = plan(session, query, "COSTS")
            return [node["Plan Rows"] for node in nodes(top) if "Custom Plan Provider" in node]

        before = wait_until(lambda: rows(session, query) and estimates(), "a device plan")
        with counting(session) as stats:
            for _ in range(8):
                rows(session, query)
        assert stats.device_runs > 0
        assert wait_until(lambda: rows(session, query) and estimates(), "a device plan") == before


@pytest.mark.parametrize("seed", range(int(os.environ.get("PG_GPU_TEST_POLICY_SEEDS", "6"))))
def test_random_queries_see_nothing_that_is_hidden(session, reader, seed):
    random = Random(seed)
    protection = draw_protection(random)
    session.execute(protection.script)
    for _ in range(10):
        attempt = draw_attempt(random, protection)
        is_offloaded = assert_nothing_leaks(reader, attempt.query, attempt.has_one_plan)
        stays_native = "peek" in attempt.query or "(r).*" in protection.script
        assert is_offloaded or stays_native, attempt.query
    assert protection.is_derivable or derived_columns(session) == 0
