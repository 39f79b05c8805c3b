"""TPC-DS, as the driver sees it. Its texts come from a folder outside the project."""

import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb

from driver.progress import Progress
from driver.workload import Query, Workload
from scratch import Cluster, output_of

FACTS = re.compile(r"_sales$|_returns$|^inventory$")


class Tpcds(Workload):
    name = "tpcds"
    title = "TPC-DS"
    query_numbers = range(1, 100)
    megabytes_at_scale_1 = 3072
    folder_prefix = "tpcds-"
    generated_by_postgres = False

    def __init__(self, outside: Path) -> None:
        """`outside` has schema/TABLE.sql, and queries/01.sql to 99.sql."""
        self._outside = outside
        self._tables = {file.stem: file.read_text() for file in (outside / "schema").glob("*.sql")}

    def query(self, number: int, scale: float) -> Query:
        text = (self._outside / "queries" / f"{number:02}.sql").read_text()
        # Many orders leave ties open, so the rows are compared as sets.
        return Query(number, text.strip().removesuffix(";"), tie_columns=[], rounds=True)

    def load(self, cluster: Cluster, database: str, scale: float, streams: int) -> None:
        cluster.psql("\n".join(self._tables.values()), database)
        with (
            Progress(f"Loading TPC-DS at scale {scale:g}"),
            tempfile.TemporaryDirectory(prefix="pg_gpu.") as folder,
            ThreadPoolExecutor(streams) as pool,
        ):
            self._generate("csv", scale, Path(folder), streams)

            def copy(file: Path) -> None:
                cluster.psql(
                    f"\\copy {file.parent.name} FROM '{file}' (FORMAT csv, HEADER)", database
                )
                file.unlink()

            list(pool.map(copy, sorted(Path(folder).glob("*/*.csv"))))
        with Progress("Vacuuming and analysing"):
            cluster.client("vacuumdb", "--analyze", f"--jobs={min(streams, 8)}", database=database)

    def add_indexes(self, cluster: Cluster, database: str, foreign_keys: bool = True) -> None:
        """Only the dimensions' keys, each of which is its table's first column."""
        for table, definition in self._tables.items():
            if not FACTS.search(table):
                key = re.findall(r"\(\s*(\w+)", definition)[0]
                index = f"CREATE UNIQUE INDEX IF NOT EXISTS {table}_key ON {table} ({key})"
                cluster.psql(index, database)

    def write_files(self, folder: Path, scale: float, cluster: Cluster | None) -> None:
        self._generate("parquet", scale, folder, 1)

    def read_files(self, folder: Path, database: duckdb.DuckDBPyConnection) -> None:
        database.execute("SET integer_division = true")
        database.execute("SET default_null_order = nulls_last_on_asc_first_on_desc")
        for table, definition in self._tables.items():
            database.execute(definition)
            files = str(folder / table / "*.parquet")
            database.execute(f"INSERT INTO {table} FROM read_parquet(?)", [files])

    def _generate(self, file_format: str, scale: float, folder: Path, parts: int) -> None:
        program = Path(sys.executable).with_name("tpcgen-cli")
        options = [f"--scale-factor={scale}", f"--parts={parts}", f"--output-dir={folder}"]
        tables = f"--tables={','.join(self._tables)}"
        output_of([program, "tpcds", file_format, "--quiet", "--overwrite", tables, *options])
