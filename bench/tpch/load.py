"""Streams TPC-H from the generator into PostgreSQL, through several COPYs at once.

One generator writes a table in key order, and each COPY takes the next megabyte when it is free. So
no row lies more than a few megabytes from its place in that order; one stream keeps it exactly.
"""

import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from scratch import Cluster, ProgramError
from tpch.progress import Progress
from tpch.workload import SCHEMA, TABLES, generator

CHUNK_BYTES = 1 << 20
CSV_BYTES_AT_SCALE_1 = 1.1e9


def load(cluster: Cluster, database: str, scale: float, streams: int) -> None:
    """Creates, fills, vacuums and analyses the tables."""
    cluster.psql(SCHEMA, database)
    with Progress(f"Loading TPC-H at scale {scale:g}") as progress:
        _copy_tables(cluster, database, scale, streams, progress)
    with Progress("Vacuuming and analysing"):
        cluster.client("vacuumdb", "--analyze", f"--jobs={min(streams, 8)}", database=database)


def _copy_tables(
    cluster: Cluster, database: str, scale: float, streams: int, progress: Progress
) -> None:
    copied = 0

    def advance(size: int) -> None:
        nonlocal copied
        copied += size
        progress.update(f"{min(copied / (CSV_BYTES_AT_SCALE_1 * scale), 0.99):.0%}")

    # The generators are killed before the pool is awaited, so that an interruption ends the COPYs.
    with ThreadPoolExecutor(streams * len(TABLES)) as pool, ExitStack() as generators:
        sources = [generators.enter_context(_Source(t, scale, advance)) for t in TABLES]
        copies = [
            pool.submit(_copy, cluster, database, source)
            for source in sources
            for _ in range(_streams_for(source.table, streams))
        ]
        for copy in copies:
            copy.result()


def _streams_for(table: str, streams: int) -> int:
    """About in proportion to the tables' sizes, so that they end together."""
    return {"lineitem": streams, "orders": streams // 4, "partsupp": streams // 8}.get(table) or 1


class _Source:
    """A table's rows as CSV, in chunks of whole lines, for any number of threads."""

    def __init__(self, table: str, scale: float, advance: Callable[[int], None]) -> None:
        self.table = table
        self._advance = advance
        self._lock = threading.Lock()
        command = generator("csv", scale, "--tables", table, "--stdout")
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, pipesize=CHUNK_BYTES)
        assert self._process.stdout
        self._rows = self._process.stdout
        self._header_read = False

    def __enter__(self) -> "_Source":
        return self

    def __exit__(self, *error: object) -> None:
        self._process.kill()
        self._process.wait()
        with self._lock:
            self._rows.close()

    def next_chunk(self) -> bytes:
        with self._lock:
            if not self._header_read:
                self._header_read = bool(self._rows.readline())
            chunk = self._rows.read(CHUNK_BYTES) + self._rows.readline()
            self._advance(len(chunk))
        if not chunk and self._process.wait() != 0:
            raise ProgramError(f"tpchgen-cli failed on {self.table}")
        return chunk


def _copy(cluster: Cluster, database: str, source: _Source) -> None:
    # psql rather than psycopg, whose streams would take turns at the interpreter's lock.
    statement = f"COPY {source.table} FROM STDIN (FORMAT csv)"
    with subprocess.Popen(
        [cluster.bindir / "psql", "--no-psqlrc", "--quiet", "--command", statement],
        env=cluster.environment(database),
        stdin=subprocess.PIPE,
    ) as psql:
        assert psql.stdin
        while chunk := source.next_chunk():
            psql.stdin.write(chunk)
    if psql.returncode != 0:
        raise ProgramError(f"COPY into {source.table} failed")
