"""pgvector's exact nearest neighbours, beside PostgreSQL with all its workers."""

import argparse
import random
import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from driver.measure import Run, first_error, run_in_psql
from driver.server import CORES
from scratch import Cluster, ProgramError

DATABASE = "postgres"
# Each vector is the sum of two drawn ones, which is far quicker than drawing all its elements.
TABLES = """
CREATE EXTENSION vector;
SELECT setseed(0.5);
CREATE TABLE drawn AS
SELECT n, (SELECT array_agg(random() - 0.5)
           FROM generate_series(1, {dimensions}) WHERE n >= 0)::vector AS v
FROM generate_series(0, 2 * {side} - 1) n;
CREATE TABLE shops AS SELECT n AS shop, n % 4 AS region FROM generate_series(0, 99) n;
CREATE TABLE items (id int, shop int, embedding vector({dimensions}))
WITH (parallel_workers = {cores})
"""
SHARE = """
INSERT INTO items SELECT id, id % 100, a.v + b.v
FROM generate_series({first}, {rows} - 1, {step}) id
JOIN drawn a ON a.n = id % {side} JOIN drawn b ON b.n = {side} + id / {side}
"""
# With the share of the vectors that each must read.
SEARCHES = {
    "<->": ("SELECT id, embedding <-> {} AS d FROM items ORDER BY d LIMIT 10", 1),
    "<#>": ("SELECT id, embedding <#> {} AS d FROM items ORDER BY d LIMIT 10", 1),
    "<=>": ("SELECT id, embedding <=> {} AS d FROM items ORDER BY d LIMIT 10", 1),
    "filter": ("SELECT id FROM items WHERE shop < 10 ORDER BY embedding <-> {} LIMIT 10", 0.1),
    "join": (
        """SELECT id FROM items JOIN shops USING (shop) WHERE region = 1
           ORDER BY embedding <=> {} LIMIT 10""",
        0.25,
    ),
}


def load(cluster: Cluster, rows: int, dimensions: int) -> None:
    side = int(rows**0.5) + 1
    cluster.psql(TABLES.format(dimensions=dimensions, side=side, cores=CORES))
    shares = [SHARE.format(first=i, step=CORES, rows=rows, side=side) for i in range(CORES)]
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(cluster.psql, shares))
    cluster.psql("VACUUM ANALYZE")


def timed(cluster: Cluster, queries: list[str], offload: str, before: str = "SELECT") -> list[Run]:
    runs = run_in_psql(cluster, DATABASE, [before, *queries], {"offload": offload})
    if error := first_error(runs):
        raise ProgramError(error)
    return runs[1:]


def kernel_ms(cluster: Cluster, query: str) -> float:
    """Of the step that reads the vectors, by pg_gpu.trace."""
    traces: list[str] = []
    with cluster.connect() as session:
        session.add_notice_handler(lambda notice: traces.append(notice.message_detail or ""))
        session.execute("SET pg_gpu.offload = always; SET pg_gpu.trace = on")
        for _ in range(3):
            session.execute(query)
    steps = (re.findall(r"([\d.]+)  bound the distances", trace) for trace in traces)
    return min(sum(map(float, each)) for each in steps)


def vectors(cluster: Cluster, options: argparse.Namespace) -> bool:
    load(cluster, options.vectors, options.dimensions)
    started = time.perf_counter()
    cluster.psql("SELECT gpu.prewarm('items'), gpu.prewarm('shops')")
    all_bytes = 4 * options.vectors * options.dimensions
    print(f"{all_bytes / 1e9:.2f} GB of vectors, cached in {time.perf_counter() - started:.1f} s")

    draw = random.Random(1)
    targets = [
        f"'{[round(draw.uniform(-1, 1), 6) for _ in range(options.dimensions)]}'"
        for _ in range(30 * options.rounds)
    ]
    print("Medians in ms, with a new target each time. Rates are of the vectors that must be read.")
    headings = "native", "auto", "ratio", "GB/s", "prepared", "ratio", "GB/s", "kernel", "GB/s"
    print(f"{'':8}{''.join(f'{each:>9}' for each in headings)}  on a device")
    are_right = True
    for name, (text, share) in SEARCHES.items():
        queries = [text.format(each) for each in targets]
        native = timed(cluster, queries[: options.rounds], "off")
        plain = timed(cluster, queries, "auto")
        prepared = timed(
            cluster,
            [f"EXECUTE search({each})" for each in targets],
            "auto",
            f"PREPARE search(vector) AS {text.format('$1')}",
        )
        native_ms = statistics.median(run.ms for run in native)
        megabytes = all_bytes * share / 1e6
        line = f"{name:8}{native_ms:9.1f}"
        for runs in plain, prepared:
            ms = statistics.median(run.ms for run in runs)
            line += f"{ms:9.2f}{native_ms / ms:9.1f}{megabytes / ms:9.1f}"
            pairs = zip(native, runs, strict=False)
            are_right = are_right and all(ours.printed == own.printed for own, ours in pairs)
        ms = kernel_ms(cluster, queries[0])
        offloaded = sum(run.stats["device_runs"] for run in plain + prepared)
        print(f"{line}{ms:9.2f}{megabytes / ms:9.1f}  {offloaded} of {len(plain + prepared)}")
    print(f"all answers right: {are_right}")
    return are_right
