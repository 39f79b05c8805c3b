"""A folder of tables and queries, as the driver sees it."""

import hashlib
import re
from pathlib import Path

import duckdb

from driver.progress import Progress
from driver.workload import Query, Workload
from scratch import Cluster

# By a file's suffix: the options of PostgreSQL's COPY.
FORMATS = {".csv": "FORMAT csv", ".tsv": "FORMAT text"}


def read_text(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig")


class Own(Workload):
    name = "own"
    title = "Your workload"
    generated_by_postgres = True

    def __init__(self, folder: Path) -> None:
        """Raises ValueError unless it has create.sql, queries.sql and a file for some table."""
        self._files = sorted(file for file in folder.glob("*") if file.suffix.lower() in FORMATS)
        try:
            self._schema = read_text(folder / "create.sql")
            lines = [line.strip() for line in read_text(folder / "queries.sql").splitlines()]
        except (OSError, UnicodeError) as error:
            raise ValueError(
                f"{folder} needs create.sql and queries.sql in UTF-8: {error}"
            ) from None
        self._queries = [
            re.sub(r";\s*(--[^']*)?$", "", line).rstrip()
            for line in lines
            if line and not line.startswith("--")
        ]
        if not self._files or not self._queries:
            raise ValueError(f"{folder} needs a TABLE.csv or TABLE.tsv, and a query in queries.sql")
        self.query_numbers = range(1, len(self._queries) + 1)
        self.megabytes_at_scale_1 = 1 + (sum(file.stat().st_size for file in self._files) >> 19)
        # What --work has kept serves only for the same tables and files.
        files = [
            (file.resolve(), file.stat().st_size, file.stat().st_mtime) for file in self._files
        ]
        self.folder_prefix = (
            f"own-{hashlib.sha256(repr((self._schema, files)).encode()).hexdigest()[:12]}-"
        )

    def check_for_duckdb(self) -> None:
        """Raises ValueError, before anything is timed, if DuckDB cannot create the tables."""
        try:
            duckdb.connect().execute(self._schema)
        except duckdb.Error as error:
            raise ValueError(f"DuckDB cannot run create.sql; try --skip duckdb: {error}") from None

    def query(self, number: int, scale: float) -> Query:
        # Nothing is known of its order, or of how DuckDB prints its types.
        return Query(number, self._queries[number - 1], tie_columns=[], differs_in_duckdb=True)

    def load(self, cluster: Cluster, database: str, scale: float, streams: int) -> None:
        cluster.psql(self._schema, database)
        with Progress("Loading the tables"):
            for file in self._files:
                path = str(file.resolve()).replace("'", "''")
                options = FORMATS[file.suffix.lower()]
                copy = f"\\copy {table_of(file)} FROM '{path}' ({options})"
                # So that foreign keys allow any order.
                cluster.psql(f"SET session_replication_role = replica;\n{copy}", database)
        with Progress("Vacuuming and analysing"):
            cluster.psql("VACUUM ANALYZE", database)

    def add_indexes(self, cluster: Cluster, database: str, foreign_keys: bool = True) -> None:
        """create.sql has all that are wanted."""

    def write_files(self, folder: Path, scale: float, cluster: Cluster | None) -> None:
        """By way of PostgreSQL, whose escapes in a .tsv DuckDB does not know."""
        assert cluster
        for file in self._files:
            options = ["--no-psqlrc", "--quiet", f"--output={folder / file.stem}.csv"]
            copy = f"--command=COPY {table_of(file)} TO STDOUT (FORMAT csv)"
            cluster.client("psql", *options, copy, database=self.name)

    def read_files(self, folder: Path, database: duckdb.DuckDBPyConnection) -> None:
        database.execute(self._schema)
        options = "HEADER false, AUTO_DETECT false, ALLOW_QUOTED_NULLS false"
        # Those that others refer to were created first.
        names = database.execute("SELECT lower(table_name) FROM duckdb_tables() ORDER BY table_oid")
        order = [name for [name] in names.fetchall()]
        for file in sorted(self._files, key=lambda file: order.index(file.stem.lower())):
            path = f"{folder / file.stem}.csv"
            database.execute(f"COPY {table_of(file)} FROM ? ({options})", [path])


def table_of(file: Path) -> str:
    return '"{}"'.format(file.stem.lower().replace('"', '""'))
