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
