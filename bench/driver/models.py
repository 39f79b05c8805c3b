"""Models that build on each other, made anew in each build as dbt makes its tables."""

import argparse
import time

from scratch import Cluster, Connection

SOURCES = """
CREATE TABLE raw_sales AS
SELECT n AS id, (n::bigint * 7919 % 50000)::int AS customer, n % 2000 AS product,
       n % 5 + 1 AS units, (n % 9973 / 100.0)::numeric(8, 2) AS price, n % 50 = 0 AS is_void,
       timestamp '2024-01-01' + n % 525600 * interval '1 minute' AS sold_at
FROM (SELECT generate_series(1, {rows}) AS n) numbers;
CREATE TABLE raw_products AS
SELECT n AS id, 'category ' || n % 40 AS category FROM generate_series(0, 1999) n;
CREATE TABLE raw_customers AS
SELECT n AS id, 'region ' || n % 12 AS region FROM generate_series(0, 49999) n;
VACUUM ANALYZE; CHECKPOINT
"""
MODELS = {
    "sales": """SELECT id, customer, product, sold_at::date AS day, price * units AS amount
                FROM raw_sales WHERE NOT is_void""",
    "daily": """SELECT day, category, sum(amount) AS revenue, count(DISTINCT customer) AS buyers
                FROM sales JOIN raw_products p ON p.id = product GROUP BY 1, 2""",
    "lifetime": """SELECT customer, min(day) AS first_day, count(*) AS orders, sum(amount) AS spent
                   FROM sales GROUP BY 1""",
    "cohorts": """SELECT date_trunc('week', first_day) AS cohort, (day - first_day) / 30 AS age,
                         count(DISTINCT customer) AS buyers, sum(amount) AS revenue
                  FROM sales JOIN lifetime USING (customer) GROUP BY 1, 2""",
    "best_sellers": """SELECT * FROM (
                           SELECT region, product, sum(amount) AS revenue,
                                  rank() OVER (PARTITION BY region ORDER BY sum(amount) DESC)
                           FROM sales JOIN raw_customers c ON c.id = customer GROUP BY 1, 2) ranked
                       WHERE rank <= 10""",
    "trend": """SELECT *, sum(revenue) OVER (PARTITION BY category ORDER BY day ROWS 6 PRECEDING)
                FROM daily""",
}
BUILD = """CREATE TABLE {0}__new AS {1}; DROP TABLE IF EXISTS {0};
           ALTER TABLE {0}__new RENAME TO {0}"""
DIGEST = "SELECT count(*), sum(hashtext(each::text)) FROM {} each"


def _build(session: Connection, offload: str) -> tuple[list[float], list[object]]:
    learn = "off" if offload == "off" else "on"  # Or else the statements would have been seen.
    session.execute(f"SET pg_gpu.offload = {offload}; SET pg_gpu.learn = {learn}".encode())
    times = []
    for name, query in MODELS.items():
        started = time.perf_counter()
        session.execute(BUILD.format(name, query).encode())
        times.append((time.perf_counter() - started) * 1000)
    session.execute("SET pg_gpu.offload = off")
    return times, [session.execute(DIGEST.format(name).encode()).fetchone() for name in MODELS]


def models(cluster: Cluster, options: argparse.Namespace) -> bool:
    cluster.psql(SOURCES.format(rows=options.rows))
    print(f"{'':8}{''.join(f'{name:>13}' for name in MODELS)}{'all':>13}")
    digests = []
    with cluster.connect() as session:
        for offload in ["off"] * 2 + ["auto"] * options.rounds:
            times, digest = _build(session, offload)
            digests.append(digest)
            print(f"{offload:8}{''.join(f'{ms:13.0f}' for ms in [*times, sum(times)])}", flush=True)
    return all(digest == digests[0] for digest in digests)
