"""Statements of well under a millisecond, on a server with pg_gpu and on one without."""

import argparse
import random
import statistics
import time

from driver.server import without_extension
from scratch import Cluster, Connection

TABLES = """
CREATE TABLE shops AS SELECT n AS id, n % 50 AS city, 'shop ' || n AS name
  FROM generate_series(0, 4999) n;
CREATE TABLE cities AS SELECT n AS id, 'city ' || n AS name FROM generate_series(0, 49) n;
CREATE TABLE orders AS SELECT n AS id, n * 7 % 5000 AS shop, n / 10 AS customer, n % 997 AS total
  FROM generate_series(0, 499999) n;
CREATE TABLE items AS SELECT n / 3 AS order_id, n % 3 AS line, n % 101 AS price
  FROM generate_series(0, 1499999) n;
ALTER TABLE shops ADD PRIMARY KEY (id);
ALTER TABLE cities ADD PRIMARY KEY (id);
ALTER TABLE orders ADD PRIMARY KEY (id);
ALTER TABLE items ADD PRIMARY KEY (order_id, line);
CREATE INDEX ON orders (customer);
VACUUM ANALYZE; CHECKPOINT
"""
STATEMENTS = {
    "key": "SELECT * FROM orders WHERE id = $1",
    "index": "SELECT * FROM orders WHERE customer = $1",
    "range": "SELECT sum(total) FROM orders WHERE id BETWEEN $1 AND $1 + 100",
    "limit": "SELECT * FROM orders WHERE id > $1 ORDER BY id LIMIT 10",
    "join": "SELECT * FROM orders JOIN shops ON shops.id = shop WHERE orders.id = $1",
    "three joins": """SELECT cities.name, sum(price) FROM orders JOIN items ON order_id = orders.id
        JOIN shops ON shops.id = shop JOIN cities ON cities.id = city
        WHERE customer = $1 GROUP BY 1""",
    "subquery": """SELECT id, (SELECT max(price) FROM items WHERE order_id = id) FROM orders
        WHERE customer = $1""",
}
RUNS_IN_A_TURN = 50


def _seconds(session: Connection, statements: list[str]) -> float:
    """In one message, so that the client's share of the time hides nothing."""
    message = ";".join(statements).encode()
    started = time.perf_counter()
    session.pgconn.exec_(message)
    return time.perf_counter() - started


def _compare(sessions: list[Connection], text: str, seconds: float) -> tuple[float, float]:
    """In short turns, since a machine's speed drifts by more than the difference."""
    draws = random.Random(1)
    pairs = []
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        keys = [str(draws.randrange(50000)) for _ in range(RUNS_IN_A_TURN)]
        statements = [text.replace("$1", key) for key in keys]
        times = {id(each): _seconds(each, statements) for each in draws.sample(sessions, 2)}
        pairs.append([times[id(each)] for each in sessions])
    ratio = statistics.median(ours / plain for ours, plain in pairs)
    return statistics.median(plain for _, plain in pairs) / RUNS_IN_A_TURN * 1e6, ratio


def short(cluster: Cluster, options: argparse.Namespace) -> bool:
    cluster.psql("SELECT gpu.calibrate()")  # A new server would do so in the midst of the runs.
    with without_extension(cluster) as plain:
        for each in cluster, plain:
            each.psql(TABLES)
        print("microseconds without pg_gpu, and the time with it as a multiple of that")
        for name, text in STATEMENTS.items():
            with cluster.connect() as ours, plain.connect() as theirs:
                for session in ours, theirs:
                    session.execute(f"PREPARE short (int) AS {text}".encode())
                figures = [
                    _compare([ours, theirs], each, options.seconds / 4)
                    for each in (text, "EXECUTE short($1)")
                ]
            print(f"{name:12}", "; prepared".join(f"{us:6.0f} {by:.3f}" for us, by in figures))
    return cluster.psql("SELECT device_runs FROM gpu.stats").strip() == "0"
