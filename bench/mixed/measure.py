"""Times the reports at one rate of writes, and checks their answers."""

import statistics
import time
from dataclasses import dataclass

from mixed.load import FOLDER, Sizes
from mixed.writers import transactions_so_far, writing
from scratch import Cluster, Connection

REPORTS = {path.stem: path.read_bytes() for path in sorted((FOLDER / "reports").glob("*.sql"))}
NATIVE_ROUNDS = 3
PAUSE_SECONDS = 0.02


@dataclass(frozen=True)
class Run:
    started: float
    ms: float
    on_device: bool


@dataclass(frozen=True)
class Check:
    rows: int
    is_equal: bool
    on_device: bool


@dataclass(frozen=True)
class Phase:
    rate: int
    achieved_rate: float
    runs: dict[str, list[Run]]
    native_ms: dict[str, float]
    checks: dict[str, Check]


def device_runs(session: Connection) -> int:
    [(count,)] = session.execute("SELECT device_runs FROM gpu.stats")
    return int(count)


def run(session: Connection, report: bytes) -> Run:
    before = device_runs(session)
    started = time.perf_counter()
    session.execute(report).fetchall()
    ms = (time.perf_counter() - started) * 1000
    return Run(started, ms, device_runs(session) > before)


def run_in_turn(session: Connection, seconds: float = 0, rounds: int = 1) -> dict[str, list[Run]]:
    """For at least so long and so often. In turn, as a report repeated at once is faster."""
    runs: dict[str, list[Run]] = {name: [] for name in REPORTS}
    end = time.monotonic() + seconds
    while rounds > 0 or time.monotonic() < end:
        for name, report in REPORTS.items():
            runs[name].append(run(session, report))
            time.sleep(PAUSE_SECONDS)
        rounds -= 1
    return runs


def check(session: Connection, report: bytes) -> Check:
    """Under `always`, since `auto` might compare PostgreSQL with itself."""
    session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    session.execute("SET LOCAL pg_gpu.offload = always")
    before = device_runs(session)
    offloaded = session.execute(report).fetchall()
    on_device = device_runs(session) > before
    session.execute("SET LOCAL pg_gpu.offload = off")
    native = session.execute(report).fetchall()
    session.execute("COMMIT")
    return Check(len(native), offloaded == native, on_device)


def compile_reports(cluster: Cluster) -> None:
    """Or else the first rate would be timed beside the compiler."""
    with cluster.connect() as session:
        session.execute("SET pg_gpu.offload = always; SET pg_gpu.compile = always")
        for report in REPORTS.values():
            session.execute(report)


def measure(cluster: Cluster, sizes: Sizes, rate: int, seconds: float) -> Phase:
    with writing(cluster, sizes, rate), cluster.connect() as session:
        started, before = time.monotonic(), transactions_so_far(session)
        runs = run_in_turn(session, seconds)
        achieved_rate = (transactions_so_far(session) - before) / (time.monotonic() - started)
        session.execute("SET pg_gpu.offload = off")
        native_ms = {
            name: statistics.median(each.ms for each in native)
            for name, native in run_in_turn(session, rounds=NATIVE_ROUNDS).items()
        }
        checks = {name: check(session, report) for name, report in REPORTS.items()}
    return Phase(rate, achieved_rate, runs, native_ms, checks)
