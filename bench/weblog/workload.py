"""The web log, as the driver sees it."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb

from driver.progress import Progress
from driver.workload import Query, Workload, for_each_stream, read_query, read_script
from scratch import Cluster

FOLDER = Path(__file__).parent
VIEWS_AT_SCALE_1 = 1_000_000
FILES = 16

# Their answers follow the collation, while DuckDB orders by bytes.
COLLATED = {8, 9, 10, 11, 12, 19, 20, 21}
# Their answers follow the locale's cases, of which C has only those of ASCII.
CASED = {6, 7, 16}


class Weblog(Workload):
    query_numbers = range(1, 22)
    megabytes_at_scale_1 = 256
    generated_by_postgres = True

    def __init__(self, name: str, collation: str) -> None:
        self.name = name
        self.title = f"Web log under {collation}"
        self.folder_prefix = f"{name}-"
        self._collation = collation

    def query(self, number: int, scale: float) -> Query:
        differs = number in (CASED if self._collation == "C" else COLLATED)
        return Query(number, read_query(FOLDER, number), differs_in_duckdb=differs)

    def load(self, cluster: Cluster, database: str, scale: float, streams: int) -> None:
        views = round(VIEWS_AT_SCALE_1 * scale)
        scripts = for_each_stream(
            f"\\set views {views}\n{read_script(FOLDER, 'views')}", views, streams
        )
        cluster.psql(
            f"\\set collation {self._collation}\n{read_script(FOLDER, 'schema')}", database
        )
        with Progress(f"Generating views at scale {scale:g}"), ThreadPoolExecutor(streams) as pool:
            list(pool.map(lambda script: cluster.psql(script, database), scripts))
        with Progress("Vacuuming and analysing"):
            cluster.psql("VACUUM ANALYZE views", database)

    def add_indexes(self, cluster: Cluster, database: str, foreign_keys: bool = True) -> None:
        """None would help a query."""

    def write_files(self, folder: Path, scale: float, cluster: Cluster | None) -> None:
        assert cluster
        server = cluster

        def write(part: int) -> None:
            options = ["--no-psqlrc", "--quiet", f"--output={folder}/{part}.csv"]
            copy = f"COPY (SELECT * FROM views WHERE id % {FILES} = {part}) TO STDOUT (FORMAT csv)"
            settings = "SET pg_gpu.offload = off; SET max_parallel_workers_per_gather = 0"
            commands = [f"--command={each}" for each in (settings, copy)]
            server.client("psql", *options, *commands, database=self.name)

        with ThreadPoolExecutor() as pool:
            list(pool.map(write, range(FILES)))

    def read_files(self, folder: Path, database: duckdb.DuckDBPyConnection) -> None:
        database.execute("SET default_null_order = 'nulls_last_on_asc_first_on_desc'")
        database.execute(read_script(FOLDER, "schema").replace('COLLATE :"collation"', ""))
        options = "HEADER false, AUTO_DETECT false, ALLOW_QUOTED_NULLS false"
        database.execute(f"COPY views FROM ? ({options})", [str(folder / "*.csv")])
