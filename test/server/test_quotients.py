"""Quotients and deviations of numerics stay on the device wherever their true digits fit it."""

import psycopg
import pytest

from offload import assert_offloaded, assert_same_answer, offloading, plan, rows

GROUPS = """(SELECT kind, avg(price) AS price, avg(units) AS units, stddev_samp(units) AS spread,
                    stddev_pop(price) AS scatter, var_samp(price) AS variance, sum(units) AS total
             FROM sales GROUP BY kind) AS groups"""


@pytest.fixture
def sales(session):
    """Groups of one row, of equal values, of zeros and of NULLs, and values of many sizes."""
    session.execute(
        """CREATE TABLE sales AS
           SELECT (sqrt(n))::int AS kind,
                  CASE WHEN n BETWEEN 3 AND 6 THEN 0 WHEN n BETWEEN 7 AND 12 THEN NULL
                       WHEN n BETWEEN 13 AND 20 THEN 7 ELSE hashint4(n) % 1000 END AS units,
                  (hashint4(-n) / 10.0 ^ (2 + n / 1000))::numeric(12, 2) AS price
           FROM generate_series(0, 8000) n; ANALYZE sales"""
    )
    return session


@pytest.mark.parametrize("tier", ["off", "always"])
@pytest.mark.parametrize(
    "expression",
    [
        "price",
        "spread",
        "scatter",
        "variance",
        "price * 1.2 - 1",
        "CASE units WHEN 0 THEN NULL ELSE spread * 1.000 / units END",
        "CASE WHEN total <> 0 THEN round(100 * (price / total) / total, 3) END",
        "abs(price - units) / nullif(units, 0)",
    ],
)
def test_digits_and_scale_are_postgresqls(sales, expression, tier):
    sales.execute(f"SET pg_gpu.compile = {tier}")
    query = f"SELECT kind, {expression}, rank() OVER (ORDER BY {expression}) FROM {GROUPS}"
    assert_offloaded(sales, query)
    with offloading(sales, "always"):
        assert plan(sales, query)["Backend Values"] == 0


def test_a_zero_divisor_that_is_reached_is_an_error(sales):
    with offloading(sales, "always"), pytest.raises(psycopg.errors.DivisionByZero):
        rows(sales, f"SELECT max(spread / units) FROM {GROUPS}")


def test_the_backend_has_the_quotients_that_a_device_has_not(sales):
    sales.execute("INSERT INTO sales VALUES (-1, 1, 'NaN')")
    query = f"SELECT kind FROM {GROUPS} WHERE scatter / nullif(units, 0) > 1"
    assert_same_answer(sales, query)
    with offloading(sales, "always"):
        assert plan(sales, query)["Backend Values"] > 0


def test_a_row_that_a_case_keeps_from_a_quotient_has_a_valid_scale(session):
    session.execute(
        """CREATE TABLE z (k int, i int, p numeric(12, 2), w numeric(24, 6));
           INSERT INTO z VALUES (2, 2, 6.16, 541564.838211), (3, 26, -0.27, -0.944284),
               (10, 22, 14.07, -2190509153143.18), (10, 3, 14.90, -8917019.574014),
               (10, 54, 2.37, 30610219540.6877)"""
    )
    assert_offloaded(
        session,
        """WITH q AS (SELECT avg(i) AS mean, CASE WHEN sum(p) > avg(i)
               THEN (avg(w) - avg(i)) / (max(i) / sum(p)) / (sum(p) - avg(i)) END AS v
               FROM z GROUP BY k)
           SELECT v FROM q WHERE mean > 1 UNION ALL SELECT mean FROM q""",
    )


@pytest.mark.parametrize("tier", ["off", "always"])
@pytest.mark.parametrize("kind", ["float4", "float8"])
def test_a_float_becomes_the_numeric_that_it_prints_as(session, kind, tier):
    """Each power of ten has its own table, since all its values must fit one scale."""
    session.execute(f"SET pg_gpu.compile = {tier}; CREATE TABLE floats (x {kind})")
    for power in (-15, 0, 15, 31) if tier == "always" else range(-15, 32):
        session.execute(
            f"""TRUNCATE floats; INSERT INTO floats
                SELECT x * 1e{power}::float8 FROM (
                    SELECT sign(hashint4(n)) * (0.5 + abs(hashint4(-n) / 2.0 ^ 28))
                    FROM generate_series(1, 300) n
                    UNION ALL SELECT unnest(ARRAY[0, '-0', 1, 0.5, 9.9999995, 0.9999999999999996,
                        1.000005, 1.000015, 1.000000000000005, 1.000000000000015, 1.25,
                        NULL]::float8[])
                ) AS all_of (x)"""
        )
        query = "SELECT x::numeric, count(*) FROM floats GROUP BY x, 1"
        assert_offloaded(session, query)
        with offloading(session, "always"):
            assert plan(session, query)["Backend Values"] == 0


@pytest.mark.parametrize("odd", ["NaN", "-Infinity", "1e-300", "1e300"])
def test_the_backend_has_the_floats_that_no_scale_holds(session, odd):
    session.execute(f"CREATE TABLE floats AS SELECT unnest(ARRAY[1.5, '{odd}']::float8[]) AS x")
    assert_same_answer(session, "SELECT sum(x::numeric) FROM floats")


def test_many_quotients_of_a_result_are_the_devices(sales):
    query = "SELECT price, units, price / nullif(units, 0) FROM sales ORDER BY 1, 2"
    assert_offloaded(sales, query, ordered=True)
    with offloading(sales, "always"):
        top = plan(sales, query)
    assert (top["Backend Calls"], top["Backend Values"]) == (1, 0)
