"""Statements that write, or call a user's function, natively and under `auto`."""

import argparse
import re
import time
from pathlib import Path

from scratch import Cluster, Connection

TABLES = """
CREATE TABLE sales AS
SELECT n AS id, n % 20000 AS customer, n % ({rows} / 4) AS basket, n % 500 AS shop,
       (n % 9973 / 100.0)::numeric(8, 2) AS price, date '2024-01-01' + n % 365 AS day
FROM (SELECT generate_series(1, {rows}) AS n) numbers;
CREATE TABLE customers (id int PRIMARY KEY, total numeric);
INSERT INTO customers SELECT n, 0 FROM generate_series(0, 19999) n;
CREATE TABLE stored (basket int, total numeric);
CREATE FUNCTION band(shop int, day date) RETURNS int LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
AS $$ BEGIN RETURN shop / 50 + extract(month FROM day); END $$;
VACUUM ANALYZE; CHECKPOINT; SELECT gpu.prewarm('sales'), gpu.prewarm('customers')
"""
TOTALS = "(SELECT customer, sum(price) AS total FROM sales GROUP BY 1) s"
BASKETS = "SELECT basket, sum(price) AS total FROM sales GROUP BY 1"
CUSTOMERS = "SELECT count(*), sum(id * total) FROM customers"
STORED = "SELECT count(*), sum(basket * total) FROM {}"
COPY = "COPY (SELECT id, customer, shop, price, day FROM sales {}) TO '/dev/null' (FORMAT csv)"
# Each statement, and a query that sums up what it has written.
STATEMENTS = {
    "UPDATE": (
        f"UPDATE customers SET total = s.total FROM {TOTALS} WHERE customer = id",
        CUSTOMERS,
    ),
    "MERGE": (
        f"""MERGE INTO customers USING {TOTALS} ON customer = id
            WHEN MATCHED THEN UPDATE SET total = s.total
            WHEN NOT MATCHED THEN INSERT VALUES (customer, s.total)""",
        CUSTOMERS,
    ),
    "DELETE": ("DELETE FROM sales WHERE shop = 7 AND price < 1", "SELECT sum(id) FROM sales"),
    "CREATE TABLE AS": (f"CREATE TABLE made AS {BASKETS}", STORED.format("made")),
    "INSERT": (f"INSERT INTO stored {BASKETS}", STORED.format("stored")),
    "COPY of a 20th": (COPY.format("WHERE customer < 1000"), None),
    "COPY of all": (COPY.format(""), None),
    "PL/pgSQL key": ("SELECT band(shop, day), sum(price) FROM sales GROUP BY 1", None),
    "all distinct": ('SELECT max(md5(id::text || shop) COLLATE "C") FROM sales', None),
}


def _run(session: Connection, text: str, check: str | None, offload: str) -> tuple[float, object]:
    learn = "off" if offload == "off" else "on"  # Or else the statement would have been seen.
    session.execute(f"SET pg_gpu.offload = {offload}; SET pg_gpu.learn = {learn}".encode())
    with session.transaction(force_rollback=True):
        started = time.perf_counter()
        cursor = session.execute(text.encode())
        ms = (time.perf_counter() - started) * 1000
        session.execute("SET LOCAL pg_gpu.offload = off")
        cursor = session.execute(check.encode()) if check else cursor
        answer = set(cursor) if cursor.description else cursor.rowcount
    session.execute("VACUUM customers, stored")
    return ms, answer


def _bulk_write_ms(session: Connection, file: Path) -> float:
    """Of the rows that CREATE TABLE AS stores, from a binary file."""
    session.execute(f"COPY ({BASKETS}) TO '{file}' (FORMAT binary)".encode())
    load = f"CREATE TABLE made (LIKE stored); COPY made FROM '{file}' (FORMAT binary)"
    return min(_run(session, load, None, "off")[0] for _ in range(2))


def batch(cluster: Cluster, options: argparse.Namespace) -> bool:
    cluster.psql(TABLES.format(rows=options.rows))
    are_right = True
    print(f"{'':16}{'native':>8}{'first':>8}{'best':>8}  native / best")
    with cluster.connect() as session:
        for name, (text, check) in STATEMENTS.items():
            if not re.search(options.only, name):
                continue
            modes = ["off"] * 2 + ["auto"] * options.rounds
            times, answers = zip(*(_run(session, text, check, mode) for mode in modes), strict=True)
            native, first, best = min(times[:2]), times[2], min(times[2:])
            print(f"{name:16}{native:8.0f}{first:8.0f}{best:8.0f}  {native / best:.1f}", flush=True)
            if name == "CREATE TABLE AS":
                bulk = _bulk_write_ms(session, cluster.data / "baskets")
                print(
                    f"{'its bulk write':16}{bulk:8.0f}  best / that: {best / bulk:.2f}", flush=True
                )
            are_right = are_right and all(answer == answers[0] for answer in answers)
    return are_right
