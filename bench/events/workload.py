"""The events workload, as the driver sees it."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb

from driver.progress import Progress
from driver.workload import Query, Workload, for_each_stream, read_query, read_script
from scratch import Cluster

FOLDER = Path(__file__).parent
ROWS_AT_SCALE_1 = {
    "accounts": 5_000,
    "users": 50_000,
    "events": 1_000_000,
    "invoices": 30_000,
    "tickets": 25_000,
}
TABLES = [*ROWS_AT_SCALE_1, "campaigns"]

# DuckDB lacks one of their operators or functions, or in Q10 compares the enum as a text.
POSTGRES_ONLY = {10, 17, 25, 27}


class Events(Workload):
    name = "events"
    title = "Events"
    query_numbers = range(1, 31)
    megabytes_at_scale_1 = 512
    folder_prefix = "events-"
    generated_by_postgres = True

    def query(self, number: int, scale: float) -> Query:
        text = read_query(FOLDER, number)
        return Query(
            number, text, runs_in_duckdb=number not in POSTGRES_ONLY, rounds="round(" in text
        )

    def load(self, cluster: Cluster, database: str, scale: float, streams: int) -> None:
        """Each stream writes a stretch of time, in the order of its events' arrival."""
        cluster.psql(f"ALTER DATABASE {database} SET timezone = 'UTC'")
        rows = {name: round(n * scale) for name, n in ROWS_AT_SCALE_1.items()}
        draws = "".join(f"\\set {name} {n}\n" for name, n in rows.items()) + read_script(
            FOLDER, "draws"
        )
        scripts = [
            read_script(FOLDER, "data"),
            *for_each_stream(read_script(FOLDER, "events"), rows["events"], streams),
        ]
        cluster.psql(read_script(FOLDER, "schema"), database)
        with Progress(f"Generating events at scale {scale:g}"), ThreadPoolExecutor(streams) as pool:
            list(pool.map(lambda script: cluster.psql(draws + script, database), scripts))
        with Progress("Vacuuming and analysing"):
            cluster.client("vacuumdb", f"--jobs={min(streams, 8)}", database=database)
            # Unlike vacuumdb, this analyses the partitioned table as well as its partitions.
            cluster.psql("ANALYZE", database)

    def add_indexes(self, cluster: Cluster, database: str, foreign_keys: bool = True) -> None:
        with Progress("Indexing"):
            cluster.psql(
                f"\\set foreign_keys {foreign_keys}\n{read_script(FOLDER, 'indexes')}", database
            )

    def write_files(self, folder: Path, scale: float, cluster: Cluster | None) -> None:
        assert cluster
        server = cluster

        def write(table: str) -> None:
            options = ["--no-psqlrc", "--quiet", f"--output={folder / table}.csv"]
            copy = f"--command=COPY {table} TO STDOUT (FORMAT csv)"
            server.client("psql", *options, copy, database=self.name)

        stored = "SELECT relname FROM pg_stat_user_tables WHERE pg_relation_size(relid) > 0"
        with ThreadPoolExecutor() as pool:
            list(pool.map(write, cluster.psql(stored, self.name).split()))

    def read_files(self, folder: Path, database: duckdb.DuckDBPyConnection) -> None:
        database.execute(read_script(FOLDER, "schema_duckdb"))
        for table in TABLES:
            options = "HEADER false, AUTO_DETECT false, ALLOW_QUOTED_NULLS false"
            database.execute(f"COPY {table} FROM ? ({options})", [str(folder / f"{table}*.csv")])
