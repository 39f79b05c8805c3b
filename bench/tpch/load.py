"""Loads TPC-H from the generator into PostgreSQL, through several COPYs at once.

The generator writes a table in key order, and each COPY takes the next megabyte when it is free. So
no row lies more than some megabytes from its place in that order; one stream keeps it exactly.
"""

from __future__ import annotations

import subprocess
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from driver.progress import Progress
from scratch import Cluster, ProgramError, output_of
from tpch.generator import SCHEMA, TABLES, generator

CHUNK_BYTES = 1 << 20
CSV_BYTES_AT_SCALE_1 = 1.1e9


def load(cluster: Cluster, database: str, scale: float, streams: int) -> None:
    """Creates, fills, vacuums and analyses the tables."""
    cluster.psql(SCHEMA, database)
    with Progress(f"Loading TPC-H at scale {scale:g}") as progress:
        _Loader(cluster, database, scale, progress).copy_tables(streams)
    with Progress("Vacuuming and analysing"):
        cluster.client("vacuumdb", "--analyze", f"--jobs={min(streams, 8)}", database=database)


class _Loader:
    def __init__(self, cluster: Cluster, database: str, scale: float, progress: Progress) -> None:
        self._cluster = cluster
        self._database = database
        self._scale = scale
        self._progress = progress
        self._copied_bytes = 0

    def copy_tables(self, streams: int) -> None:
        # About in proportion to the tables' sizes, so that they end together.
        shares = {"lineitem": streams, "orders": streams // 4, "partsupp": streams // 8}
        # The sources close before the pool is awaited, so that an interruption ends the COPYs.
        with ThreadPoolExecutor(streams * len(TABLES)) as pool, ExitStack() as opened:
            copies = []
            for table, rows in self._sources(opened):
                rows.readline()  # The header.
                turn = threading.Lock()
                for _ in range(shares.get(table) or 1):
                    copies.append(pool.submit(self._copy, table, rows, turn))
            for copy in copies:
                copy.result()

    def _sources(self, opened: ExitStack) -> Iterator[tuple[str, IO[bytes]]]:
        """A generator is slow to start, so all tables but the largest share one, by files."""
        command = generator("csv", self._scale, "--tables=lineitem", "--stdout")
        yield "lineitem", opened.enter_context(_stream_of(command))
        folder = Path(opened.enter_context(tempfile.TemporaryDirectory(prefix="pg_gpu.")))
        rest = [table for table in TABLES if table != "lineitem"]
        output_of(generator("csv", self._scale, "--tables", ",".join(rest), "--output-dir", folder))
        for table in rest:
            yield table, opened.enter_context((folder / f"{table}.csv").open("rb"))

    def _copy(self, table: str, rows: IO[bytes], turn: threading.Lock) -> None:
        # psql rather than psycopg, whose streams would take turns at the interpreter's lock.
        statement = f"COPY {table} FROM STDIN (FORMAT csv)"
        with subprocess.Popen(
            [self._cluster.bindir / "psql", "--no-psqlrc", "--quiet", "--command", statement],
            env=self._cluster.environment(self._database),
            stdin=subprocess.PIPE,
        ) as psql:
            assert psql.stdin
            while chunk := self._next_lines(rows, turn):
                psql.stdin.write(chunk)
        if psql.returncode != 0:
            raise ProgramError(f"COPY into {table} failed")

    def _next_lines(self, rows: IO[bytes], turn: threading.Lock) -> bytes:
        with turn:
            chunk = rows.read(CHUNK_BYTES) + rows.readline()
        self._copied_bytes += len(chunk)
        share = self._copied_bytes / (CSV_BYTES_AT_SCALE_1 * self._scale)
        self._progress.update(f"{min(share, 0.99):.0%}")
        return chunk


@contextmanager
def _stream_of(command: list[str | Path]) -> Iterator[IO[bytes]]:
    """The program's output, which the block must read to its end."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, pipesize=CHUNK_BYTES) as process:
        assert process.stdout
        try:
            yield process.stdout
        except BaseException:
            process.kill()
            raise
    if process.returncode != 0:
        raise ProgramError(f"{Path(command[0]).name} failed")
