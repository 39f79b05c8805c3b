"""Helpers for tests that compare a device's answer with PostgreSQL's own."""

import os
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from psycopg.pq import TransactionStatus

from scratch import Connection

Rows = list[tuple[str | None, ...]]
T = TypeVar("T")

FEW_ROWS = 1000


@dataclass
class Stats:
    device_runs: int = 0
    fallbacks: int = 0
    pages_from_cache: int = 0
    pages_from_heap: int = 0
    runs_in_pieces: int = 0
    temporary_bytes: int = 0
    host_runs: int = 0


def value(session: Connection, query: str) -> Any:
    """The only value of the only row."""
    [(only,)] = session.execute(query).fetchall()
    return only


def rows(session: Connection, query: str) -> Rows:
    """The rows as the server spells them, so that 1.0 differs from 1.00."""
    result = session.execute(query).pgresult
    assert result is not None

    def text(row: int, column: int) -> str | None:
        spelled = result.get_value(row, column)
        return None if spelled is None else bytes(spelled).decode(session.info.encoding)

    return [tuple(text(r, c) for c in range(result.nfields)) for r in range(result.ntuples)]


def plan(session: Connection, query: str, options: str = "ANALYZE") -> dict[str, Any]:
    """The top node of EXPLAIN."""
    top: dict[str, Any] = value(session, f"EXPLAIN (FORMAT JSON, {options}) {query}")[0]["Plan"]
    return top


def plan_to_run(session: Connection, query: str) -> None:
    """Unlike a plain EXPLAIN, this may start a load in the background. Nothing runs."""
    session.execute(f"PREPARE planned AS {query}; EXPLAIN EXECUTE planned; DEALLOCATE planned")


def nodes(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield node
    for child in node.get("Plans", []):
        yield from nodes(child)


@contextmanager
def offloading(session: Connection, mode: str) -> Iterator[None]:
    """Sets pg_gpu.offload for the length of the block."""
    change = "SELECT set_config('pg_gpu.offload', %s, false)"
    before = value(session, "SHOW pg_gpu.offload")
    session.execute(change, [mode])
    try:
        yield
    finally:
        if session.info.transaction_status in (TransactionStatus.IDLE, TransactionStatus.INTRANS):
            session.execute(change, [before])


def backend_values(session: Connection, query: str) -> int:
    """For how many rows of arguments the backend computes something, under `always`."""
    with offloading(session, "always"):
        return sum(node.get("Backend Values", 0) for node in nodes(plan(session, query)))


def trace_of(session: Connection, query: str) -> str:
    """What pg_gpu.trace says of the query's first fragment."""
    traces: list[str] = []
    session.add_notice_handler(lambda notice: traces.append(notice.message_detail or ""))
    with offloading(session, "always"), session.transaction():
        session.execute("SET LOCAL pg_gpu.trace = on")
        session.execute(query)
    return traces[0]


@contextmanager
def counting(session: Connection) -> Iterator[Stats]:
    """Once the block ends, holds what it added to gpu.stats, which counts all sessions."""
    added = Stats()
    query = f"SELECT {', '.join(vars(added))} FROM gpu.stats"

    def read() -> tuple[int, ...]:
        with offloading(session, "off"):
            return session.execute(query).fetchall()[0]

    before = read()
    yield added
    for name, old, new in zip(vars(added), before, read(), strict=True):
        setattr(added, name, new - old)


def assert_same_answer(session: Connection, query: str, *, ordered: bool = False) -> Stats:
    """Asserts that `always` answers as `off` does, and returns what it added to gpu.stats."""
    with offloading(session, "off"):
        expected = rows(session, query)
    with offloading(session, "always"), counting(session) as stats:
        actual = rows(session, query)
    if ordered:
        assert actual == expected, query
    else:
        assert Counter(actual) == Counter(expected), query
    return stats


def assert_offloaded(session: Connection, query: str, *, ordered: bool = False) -> Stats:
    """As assert_same_answer, and a device really ran, with no fallback."""
    stats = assert_same_answer(session, query, ordered=ordered)
    assert stats.fallbacks == 0, f"fell back: {query}"
    assert stats.device_runs > 0, f"no device ran: {query}"
    return stats


def most_native_rows(top: dict[str, Any]) -> tuple[float, str]:
    """The most rows that a native node of an analysed plan touched or was handed, and where."""
    counts = [(0.0, "")]
    for node in nodes(top):
        if not node.get("Custom Plan Provider", "").startswith("Gpu"):
            for touched in node, *node.get("Plans", []):
                removed = sum(n for key, n in touched.items() if key.startswith("Rows Removed by"))
                count = (touched["Actual Rows"] + removed) * touched["Actual Loops"]
                counts.append((count, touched.get("Custom Plan Provider", touched["Node Type"])))
    return max(counts)


def assert_wholly_offloaded(session: Connection, query: str) -> None:
    """Asserts that a device did all the work on many rows, of which the native plan has some."""
    with offloading(session, "off"):
        native = plan(session, query, "ANALYZE, TIMING off")
    allowed = max(FEW_ROWS, native["Actual Rows"])
    assert most_native_rows(native)[0] > allowed, "too little data for this check"
    with offloading(session, "always"):
        top = plan(session, query)
    assert any("Device" in node for node in nodes(top)), "no device ran"
    assert [node["Fallback"] for node in nodes(top) if "Fallback" in node] == []
    count, where = most_native_rows(top)
    assert count <= allowed, f"{count:.0f} rows left the device or never reached it, at {where}"


def wait_until(condition: Callable[[], T | None], what: str, seconds: float = 60) -> T:
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.02)
    return result


def process_status(pid: int | str) -> list[str] | None:
    """The fields of /proc/PID/stat from the state on, or None once the process has exited."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if fields[0] == "Z" else fields


def freeze(pid: int) -> None:
    """A process's threads run on for a moment after SIGSTOP is sent."""

    def is_running(thread: Path) -> bool:
        status = process_status(thread.name)
        return status is not None and status[0] != "T"

    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: not any(map(is_running, Path(f"/proc/{pid}/task").glob("*"))), "it to stop")


def wait_for_engine(session: Connection, *, other_than: int | None = None) -> int:
    """The engine's process id once it is up; after a kill, name the old one as `other_than`."""

    def engine_pid() -> int | None:
        with offloading(session, "off"):
            pid: int | None = value(session, "SELECT max(engine_pid) FROM gpu.devices")
        return None if pid == other_than else pid

    return wait_until(engine_pid, "the engine")


def wait_for_replay(primary: Connection, standby: Connection) -> None:
    """Returns once the standby has replayed all that the primary has flushed."""
    position = value(primary, "SELECT pg_current_wal_flush_lsn()::text")
    replayed = f"SELECT pg_last_wal_replay_lsn() >= '{position}'"
    wait_until(lambda: value(standby, replayed), "the standby")
