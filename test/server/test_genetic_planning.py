"""Memory that the planner frees, as it does after each trial from geqo_threshold tables on."""

import pytest

from offload import assert_offloaded, assert_same_answer, counting, offloading, rows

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
    assert any(reason.startswith("place(text,text) is volatile") for (reason,) in reasons)


def test_a_part_leaves_the_relation_sets_of_the_plan_alone(session):
    """Past 64 relations a set needs more memory, and the old is freed."""
    session.execute("CREATE TABLE parted (id int) PARTITION BY HASH (id)")
    for n in range(70):
        session.execute(
            f"CREATE TABLE part{n} PARTITION OF parted FOR VALUES WITH (MODULUS 70, REMAINDER {n})"
        )
    session.execute("INSERT INTO parted SELECT id FROM g; ANALYZE parted")
    query = "SELECT count(*) FROM parted a JOIN g ON place(a.id::text, g.s) = 0 WHERE a.id < 9"
    session.execute(f"PREPARE q AS {query}")  # A saved plan is copied, which reads all its sets.
    with offloading(session, "always"), counting(session) as stats:
        saved = rows(session, "EXECUTE q")
    assert stats.device_runs > 0
    with offloading(session, "off"):
        assert saved == rows(session, query)
