"""What the driver needs of a workload."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import duckdb

from scratch import Cluster


@dataclass(frozen=True)
class Query:
    number: int
    text: str
    # Rows that agree in these columns may change places. None if the order is total.
    tie_columns: list[str] | None = None
    runs_in_duckdb: bool = True
    differs_in_duckdb: bool = False  # So it is timed there, but its answer is not compared.
    # DuckDB divides in floating point, and so may round a half the other way.
    rounds: bool = False


class Workload(ABC):
    name: str  # Of the command's argument, and of the database.
    title: str
    query_numbers: range
    megabytes_at_scale_1: int  # With the indexes.
    folder_prefix: str  # Keeps workloads apart under --work.
    generated_by_postgres: bool

    @abstractmethod
    def query(self, number: int, scale: float) -> Query: ...

    @abstractmethod
    def load(self, cluster: Cluster, database: str, scale: float, streams: int) -> None:
        """Creates, fills, vacuums and analyses the tables."""

    @abstractmethod
    def add_indexes(self, cluster: Cluster, database: str, foreign_keys: bool = True) -> None:
        """Builds those that are missing."""

    @abstractmethod
    def write_files(self, folder: Path, scale: float, cluster: Cluster | None) -> None:
        """Writes the tables for DuckDB. If PostgreSQL generates them, `cluster` holds them."""

    @abstractmethod
    def read_files(self, folder: Path, database: duckdb.DuckDBPyConnection) -> None:
        """Creates and fills DuckDB's tables."""


def read_query(workload_folder: Path, number: int) -> str:
    return (workload_folder / "queries" / f"q{number:02}.sql").read_text().strip().removesuffix(";")


def read_script(workload_folder: Path, name: str) -> str:
    return (workload_folder / f"{name}.sql").read_text()


def for_each_stream(script: str, rows: int, streams: int) -> list[str]:
    """Copies of a psql script, each with its own stretch of the rows as :first and :last."""
    ends = [rows * stream // streams for stream in range(streams + 1)]
    return [
        f"\\set first {before + 1}\n\\set last {last}\n{script}" for before, last in pairwise(ends)
    ]
