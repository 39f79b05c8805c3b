"""From geqo_threshold tables on, PostgreSQL tries each order of joins in memory that it deletes."""

import pytest

from offload import assert_offloaded, assert_same_answer

pytestmark = pytest.mark.older_server

TABLES = range(12)
JOIN = (
    f"SELECT count(*) FROM {', '.join(f'g t{n}' for n in TABLES)} WHERE "
    + " AND ".join(f"t{n}.id = t{n - 1}.id" for n in TABLES[1:])
    + " AND {}(t0.s, t11.s) > 0"
)


@pytest.fixture(autouse=True)
def table(session):
    session.execute(
        """CREATE TABLE g AS SELECT i AS id, 'n' || i % 50 AS s FROM generate_series(1, 1000) i;
           CREATE FUNCTION place(text, text) RETURNS int LANGUAGE plpgsql
             AS 'BEGIN RETURN strpos($1, $2); END'; ANALYZE g"""
    )


def test_a_join_that_needs_the_backend_is_offloaded(session):
    assert_offloaded(session, JOIN.format("strpos"))


def test_reasons_outlast_the_trials(session):
    query = JOIN.format("place")
    assert assert_same_answer(session, query).device_runs > 0
    reasons = session.execute("SELECT DISTINCT reason FROM gpu.why_not(%s)", [query]).fetchall()
    assert ("place(text,text) is volatile",) in reasons
