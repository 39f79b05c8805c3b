"""Times a statement's planning and its first run, at a tenth of a limit and near it."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

from driver.measure import time_in_psql
from scratch import Cluster


@dataclass
class Shape:
    name: str
    sizes: tuple[int, int]
    query: Callable[[int], str]
    setup: Callable[[int], str] = lambda _: ""


def _partitions(count: int) -> str:
    parts = (
        f"CREATE TABLE p{count}_{i} PARTITION OF p{count} FOR VALUES IN ({i});"
        for i in range(count)
    )
    return f"""CREATE TABLE p{count} (n int) PARTITION BY LIST (n); {"".join(parts)}
               INSERT INTO p{count} SELECT generate_series(0, {count - 1}); ANALYZE p{count}"""


def _columns(count: int) -> str:
    columns = ", ".join(f"n + {i} AS c{i}" for i in range(count))
    return f"CREATE TABLE w{count} AS SELECT {columns} FROM t; ANALYZE w{count}"


def _joins(count: int) -> str:
    joins = "".join(f" JOIN t t{i + 1} ON t{i + 1}.n = t{i}.n + 0" for i in range(count))
    return f"SELECT count(*) FROM t t0{joins}"


def _calls(count: int) -> str:
    return f"SELECT {', '.join(f'max(n + {i})' for i in range(count))} FROM t"


SHAPES = [
    Shape("items", (1000, 10000), lambda n: f"SELECT sum(n) FROM t WHERE n IN {(*range(n),)}"),
    Shape("partitions", (100, 1000), lambda n: f"SELECT sum(n) FROM p{n}", _partitions),
    Shape("joins", (3, 30), _joins),
    Shape("joins, past the limit", (50, 100), _joins),
    Shape("depth", (6, 60), lambda n: f"SELECT max(n{' + 1' * n}) FROM t"),
    Shape("calls", (16, 160), _calls),
    Shape("columns", (160, 1600), lambda n: f"SELECT sum(c{n - 1}) FROM w{n}", _columns),
]


def growth(cluster: Cluster, _: argparse.Namespace) -> bool:
    cluster.psql("ALTER DATABASE postgres SET pg_gpu.eliminate_joins = off")
    cluster.psql("CREATE TABLE t AS SELECT n FROM generate_series(1, 50) n; ANALYZE t")
    agree = True
    for shape in SHAPES:
        for size in shape.sizes:
            cluster.psql(shape.setup(size))
            query = shape.query(size)
            native_planning, planning = (
                time_in_psql(cluster, "postgres", f"EXPLAIN {query}", 2, offload).best_ms()
                for offload in ("off", "always")
            )
            native, first = (
                time_in_psql(cluster, "postgres", query, 0, offload).runs[0]
                for offload in ("off", "always")
            )
            agree &= first.printed == native.printed
            print(
                f"{shape.name}, {size}: EXPLAIN {planning:.1f} ms ({native_planning:.1f} natively),"
                f" first run {first.ms:.0f} ms, {first.stats['device_runs']} on the device"
            )
    return agree
