"""What a server's users meet beside one warm query: loads, small tables, and each other."""

import re
import statistics
import time
from dataclasses import dataclass

from driver.measure import rate_of, time_in_psql
from scratch import Cluster, temporary_folder

LOADING_WORKERS = 4
CLIENTS = 16
SECONDS = 4
SHORT_RUNS = 200

SHORT_QUERY = "SELECT k, count(*), sum(v) FROM few WHERE v > 10 GROUP BY k ORDER BY k"
LONG_QUERY = "SELECT count(*) FROM many a JOIN many b ON a.k = b.k AND a.v < b.v"


@dataclass(frozen=True)
class Load:
    table: str
    columns: int
    rows_per_core_second: float
    cached_bytes: int
    heap_bytes: int


def prewarm(cluster: Cluster, database: str) -> None:
    tables = "SELECT relid FROM pg_stat_user_tables JOIN pg_class ON oid = relid AND relkind = 'r'"
    script = f"SET statement_timeout = 0; SELECT gpu.prewarm(relid) FROM ({tables}) AS tables"
    cluster.psql(script, database)


def time_load(cluster: Cluster, database: str, queries: list[str], cores: int) -> Load:
    """Loads again the columns of the largest table that the queries name."""
    workers = min(LOADING_WORKERS, cores)
    with cluster.connect(database) as session:
        [(table, columns, cached_bytes, heap_bytes, rows)] = session.execute(
            """SELECT relation::text, array_agg(column_name::text), sum(bytes)::bigint,
                      pg_relation_size(relation), max(reltuples)
               FROM gpu.cache JOIN pg_class ON oid = relation
               WHERE column_name = ANY (%s) AND encoding NOT LIKE 'derived%%'
               GROUP BY relation ORDER BY 4 DESC LIMIT 1""",
            [re.findall(r"\w+", " ".join(queries))],
        )
        session.execute("SELECT gpu.evict(%s)", [table])
        session.execute(f"SET max_parallel_workers_per_gather = {workers}".encode())
        started = time.perf_counter()
        session.execute("SELECT gpu.prewarm(%s, %s)", [table, columns])
        seconds = time.perf_counter() - started
    return Load(table, len(columns), rows / seconds / workers, cached_bytes, heap_bytes)


def queries_per_second(cluster: Cluster, database: str, queries: list[str]) -> dict[int, float]:
    """By the number of clients, each of which picks from the queries at random."""
    rates = {}
    with temporary_folder() as folder:
        files = []
        for number, query in enumerate(queries):
            (folder / str(number)).write_text(f"SET pg_gpu.offload = always;\n{query};\n")
            files.append(f"--file={folder / str(number)}")
        for clients in (1, CLIENTS):
            options = ["--no-vacuum", f"--time={SECONDS}", f"--client={clients}", "--jobs=4"]
            report = cluster.client("pgbench", *options, *files, database=database)
            rates[clients] = rate_of(report)
    return rates


def time_short_query(cluster: Cluster, database: str, on_gpu: bool) -> dict[str, float]:
    """Median milliseconds on 1,000 rows: natively, offloaded, and beside a long query."""

    def median_ms(query: str, offload: str, runs: int = SHORT_RUNS) -> float:
        measured = time_in_psql(cluster, database, query, runs, offload)
        assert measured.ran_on_device() == (offload == "always")
        return statistics.median(run.ms for run in measured.runs[1:])

    rows = "SELECT g % {} AS k, g AS v FROM generate_series(1, {}) AS g"
    cluster.psql(
        f"""DROP TABLE IF EXISTS few, many;
            CREATE TABLE few AS {rows.format(10, 1_000)};
            CREATE TABLE many AS {rows.format(200, 2_000_000 if on_gpu else 100_000)};
            VACUUM ANALYZE few, many""",
        database,
    )
    times = {
        "native": median_ms(SHORT_QUERY, "off"),
        "offloaded": median_ms(SHORT_QUERY, "always"),
        "long_query": median_ms(LONG_QUERY, "always", runs=1),
    }
    with temporary_folder() as folder:
        (folder / "long").write_text(f"SET pg_gpu.offload = always;\n{LONG_QUERY};\n")
        options = ["--no-vacuum", "--time=600", f"--file={folder / 'long'}"]
        with cluster.background("pgbench", *options, database=database):
            time.sleep(0.2)
            times["beside_long_query"] = median_ms(SHORT_QUERY, "always", runs=SHORT_RUNS // 5)
    cluster.psql("DROP TABLE few, many", database)
    return times
