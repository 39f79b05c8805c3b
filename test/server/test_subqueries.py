"""Subqueries of statements that are only partly offloaded."""

from offload import assert_offloaded


def test_a_subquery_that_was_translated_in_vain_still_runs_natively(session):
    session.execute(
        """CREATE TABLE a AS SELECT g AS id, g % 10 AS k FROM generate_series(1, 1000) g;
           CREATE TABLE b AS SELECT g AS id FROM generate_series(1, 5) g; ANALYZE a, b;
           CREATE FUNCTION opaque(int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN $1; END'"""
    )
    # The innermost subquery is moved up to the join, before the function is refused.
    assert_offloaded(
        session,
        """SELECT n, (SELECT sum(opaque(a.id)) FROM a JOIN b USING (id)
                      WHERE b.id > n AND a.k < (SELECT max(x.id) FROM b x WHERE x.id <> a.k))
           FROM (SELECT DISTINCT k AS n FROM a) d""",
    )
