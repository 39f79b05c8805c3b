"""Statements that the server has never seen, on a table that is not cached."""

import argparse
import time

from scratch import Cluster, Connection

TABLE = """
CREATE TABLE sales AS
SELECT n AS id, n % 500 AS shop, (ARRAY['card', 'cash', 'voucher'])[n % 3 + 1] AS kind,
       (n % 9973 / 100.0)::numeric(8, 2) AS price, n % 7 AS units,
       date '2024-01-01' + n % 365 AS day
FROM (SELECT generate_series(1, {rows}) AS n) numbers;
VACUUM ANALYZE sales; CHECKPOINT
"""
STATEMENTS = {
    "count": "SELECT count(*) FROM sales WHERE units = 3",
    "sum": "SELECT sum(price) FROM sales WHERE day > '2024-03-01'",
    "groups": "SELECT shop, kind, sum(price * units), avg(price) FROM sales GROUP BY 1, 2",
    "new table": """CREATE TABLE daily AS SELECT shop, day, sum(price) FROM sales GROUP BY 1, 2;
                    SELECT count(*), sum(sum) FROM daily; DROP TABLE daily""",
}


def _run(session: Connection, text: str, offload: str) -> tuple[float, set[object]]:
    learn = "off" if offload == "off" else "on"  # Or else the statement would have been seen.
    session.execute(f"SET pg_gpu.offload = {offload}; SET pg_gpu.learn = {learn}".encode())
    started = time.perf_counter()
    cursor = session.execute(text.encode())
    ms = (time.perf_counter() - started) * 1000
    while cursor.description is None:
        cursor.nextset()
    return ms, set(cursor)


def cold(cluster: Cluster, options: argparse.Namespace) -> bool:
    cluster.psql(TABLE.format(rows=options.rows))
    are_right = True
    print(f"{'':10}{'native':>8}{'first':>8}{'second':>8}  first / native")
    with cluster.connect() as session:
        for name, text in STATEMENTS.items():
            session.execute("SELECT gpu.evict('sales')")
            runs = [_run(session, text, offload) for offload in ("off", "off", "auto", "auto")]
            native, first, second = (ms for ms, _ in runs[1:])
            print(f"{name:10}{native:8.0f}{first:8.0f}{second:8.0f}  {first / native:.2f}")
            are_right = are_right and all(answer == runs[0][1] for _, answer in runs)
    return are_right
