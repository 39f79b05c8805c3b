"""The queries of the mix, and one run of one."""

import random
import statistics
import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from choices import application
from driver.options import WORKLOADS
from driver.server import load_once
from scratch import Cluster, Connection

_words = random.Random(1)


@dataclass
class Times:
    native: float
    device: float


def _medians(runs: dict[str, list[float]]) -> Times:
    return Times(statistics.median(runs["off"]), statistics.median(runs["always"]))


@dataclass
class Entry:
    name: str
    database: str
    text: str
    sessions: dict[str, Connection]  # By pg_gpu.offload, whose change would renew prepared plans.
    auto_ms: list[float] = field(default_factory=list)
    on_device: list[bool] = field(default_factory=list)
    forced_ms: dict[str, list[float]] = field(default_factory=dict)  # By pg_gpu.offload.
    executed_ms: dict[str, list[float]] = field(default_factory=dict)  # Of those, in the executor.
    # Predictions from before it had ever run in that place; 0 if it never did.
    learned: Times = field(default_factory=lambda: Times(0, 0))
    fixed: Times = field(default_factory=lambda: Times(0, 0))
    seen_at_other_size: set[str] = field(default_factory=set)  # By then, in these places.

    @property
    def session(self) -> Connection:
        return self.sessions["auto"]

    @property
    def is_predictable(self) -> bool:
        return self.database != application.DATABASE

    @property
    def forced(self) -> Times:
        return _medians(self.forced_ms)

    @property
    def executed(self) -> Times:
        """What is predicted: the time from the end of planning until the last row is sent."""
        return _medians(self.executed_ms)

    def total_executed_ms(self) -> float:
        if not self.is_predictable:
            return 0
        [(total,)] = self.session.execute(
            "SELECT coalesce(sum(total_exec_time), 0) FROM pg_stat_statements(false)"
            " WHERE queryid = %s",
            [self.query_id],
        )
        return float(total)

    @cached_property
    def query_id(self) -> int:
        explain = f"EXPLAIN (VERBOSE, FORMAT json) {self.text}"
        [([plan],)] = self.sessions["off"].execute(explain.encode())
        return int(plan["Query Identifier"])

    def run(self, offload: str) -> tuple[float, bool]:
        """Its milliseconds until the client has all rows, and whether a device ran."""
        text = self.text.replace("WORD", _words.randbytes(2).hex()).encode()
        runs = self._device_runs()
        started = time.perf_counter()
        self.sessions[offload].execute(text)
        return (time.perf_counter() - started) * 1000, self._device_runs() > runs

    def predict(self) -> Times:
        [([plan],)] = self.sessions["always"].execute(f"EXPLAIN (FORMAT json) {self.text}".encode())
        return Times(plan.get("Predicted Native Time", 0), plan.get("Predicted Device Time", 0))

    def _device_runs(self) -> int:
        [(runs,)] = self.session.execute("SELECT device_runs FROM gpu.stats")
        return int(runs)


def database_name(workload: str, scale: float) -> str:
    return f"{workload}_{scale:g}".replace(".", "_")


def load(cluster: Cluster, workload: str, scale: float, streams: int) -> None:
    """Unless the cluster has it."""
    name = database_name(workload, scale)
    load_once(cluster, WORKLOADS[workload], name, scale, streams)
    WORKLOADS[workload].add_indexes(cluster, name)


def _sessions(cluster: Cluster, database: str) -> dict[str, Connection]:
    cluster.psql("DROP EXTENSION IF EXISTS pg_gpu; CREATE EXTENSION pg_gpu", database)
    cluster.psql("CREATE EXTENSION IF NOT EXISTS pg_stat_statements", database)
    sessions = {offload: cluster.connect(database) for offload in ("auto", "off", "always")}
    for forced in "off", "always":
        sessions[forced].execute(f"SET pg_gpu.offload = {forced}; SET pg_gpu.learn = off".encode())
    sessions["always"].execute("SET pg_gpu.compile = always")
    return sessions


def application_entries(cluster: Cluster) -> list[Entry]:
    sessions = _sessions(cluster, application.DATABASE)
    for session in sessions.values():
        session.execute(application.SESSION_START.encode())
    return [
        Entry(label, application.DATABASE, text, sessions)
        for label, text in application.STATEMENTS.items()
    ]


def entries(cluster: Cluster, workload: str, scale: float) -> list[Entry]:
    name = database_name(workload, scale)
    sessions = _sessions(cluster, name)
    source = WORKLOADS[workload]
    texts = {f"Q{number}": source.query(number, scale).text for number in source.query_numbers}
    if workload == "tpch":
        others = (Path(__file__).parent / "others.sql").read_text().splitlines()[1:]
        texts |= {f"other {number}": text for number, text in enumerate(others, 1)}
    return [Entry(label, name, text, sessions) for label, text in texts.items()]
