"""Brings a workload's tables into DuckDB, by way of files that --work keeps."""

from pathlib import Path

import duckdb

from driver.progress import Progress
from driver.workload import Workload
from scratch import Cluster


def write_missing_files(
    workload: Workload, folder: Path, scale: float, cluster: Cluster | None
) -> None:
    if not folder.exists():
        with Progress("Writing DuckDB's files"):
            unfinished = folder.with_suffix(".new")
            unfinished.mkdir(exist_ok=True)
            workload.write_files(unfinished, scale, cluster)
            unfinished.rename(folder)


def load_duckdb(workload: Workload, folder: Path) -> duckdb.DuckDBPyConnection:
    """A database in memory."""
    with Progress("Loading DuckDB"):
        database = duckdb.connect()
        database.execute("SET enable_progress_bar = false")
        workload.read_files(folder, database)
    return database
