"""TPC-H, as the driver sees it."""

import re
from pathlib import Path

import duckdb

from driver.workload import Query, Workload, read_query
from scratch import Cluster, output_of
from tpch.generator import SCHEMA, TABLES, generator
from tpch.indexes import add_indexes
from tpch.load import load


class Tpch(Workload):
    name = "tpch"
    title = "TPC-H"
    query_numbers = range(1, 23)
    megabytes_at_scale_1 = 2048
    folder_prefix = ""
    generated_by_postgres = False

    def query(self, number: int, scale: float) -> Query:
        text = read_query(Path(__file__).parent, number)
        if number == 11:
            text = text.replace("0.0001", f"{0.0001 / scale:.10f}")
        order_by = re.search(r"^order by (.*)$", text, re.M)
        keys = [key.split()[0] for key in order_by[1].split(",")] if order_by else []
        return Query(number, text, tie_columns=keys)

    def load(self, cluster: Cluster, database: str, scale: float, streams: int) -> None:
        load(cluster, database, scale, streams)

    def add_indexes(self, cluster: Cluster, database: str, foreign_keys: bool = True) -> None:
        add_indexes(cluster, database, foreign_keys)

    def write_files(self, folder: Path, scale: float, cluster: Cluster | None) -> None:
        options = ["--compression=UNCOMPRESSED", "--overwrite", "--output-dir", str(folder)]
        output_of(generator("parquet", scale, *options))

    def read_files(self, folder: Path, database: duckdb.DuckDBPyConnection) -> None:
        database.execute(SCHEMA)
        for table in TABLES:
            source = str(folder / f"{table}.parquet")
            database.execute(f"INSERT INTO {table} FROM read_parquet(?)", [source])
