"""A long run of random queries, which goes on after a difference or a crash."""

import re
import threading
from argparse import Namespace
from collections import Counter
from pathlib import Path

import psycopg

from crashes import SURVIVING, CrashWatch, connect_after_recovery
from random_sql.cases import Case, Cases
from random_sql.verdict import fallback_reason, judge
from scratch import Cluster, Connection, settings_for_tests

QUERIES_PER_SEED = 50
DATABASE = "fuzz"


class Campaign:
    def __init__(self, options: Namespace) -> None:
        self.stopping = threading.Event()
        self.places: Counter[tuple[str, str]] = Counter()  # By form, and by where it ran.
        self.fallbacks: Counter[str] = Counter()
        self.findings: Counter[str] = Counter()
        self._options = options
        self._lock = threading.Lock()
        self._batches = [
            (options.seed + i, min(QUERIES_PER_SEED, options.queries - start))
            for i, start in enumerate(range(0, options.queries, QUERIES_PER_SEED))
        ]

    def work(self, kernel_cache: Path) -> None:
        """One job. It has a server to itself, since gpu.stats counts all sessions."""
        settings = {**settings_for_tests(kernel_cache), **SURVIVING, "jit": "off"}
        settings |= {"statement_timeout": "1min", **dict(self._options.set)}
        with Cluster(settings) as cluster:
            cluster.psql("CREATE EXTENSION pg_gpu", "template1")
            cluster.wait_for_engine("template1")
            watch = CrashWatch(cluster)
            while batch := self._next_batch():
                cluster.psql(f"CREATE DATABASE {DATABASE}")
                self._try_seed(cluster, watch, *batch)
                cluster.psql(f"DROP DATABASE {DATABASE} WITH (FORCE)")

    def _next_batch(self) -> tuple[int, int] | None:
        with self._lock:
            return self._batches.pop(0) if self._batches and not self.stopping.is_set() else None

    def _try_seed(self, cluster: Cluster, watch: CrashWatch, seed: int, count: int) -> None:
        cases = Cases(seed, self._options.forms, self._options.depth)
        session = cluster.connect(DATABASE)
        cases.create_tables(session)
        for number in range(1, count + 1):
            if self.stopping.is_set():
                break
            case = None
            try:
                case = cases.draw(session)
                findings = self._try_case(session, case)
            except psycopg.OperationalError as error:
                if not session.closed:
                    raise
                findings = {"crash": str(error)}
            if session.closed:
                session = connect_after_recovery(cluster, DATABASE)
            if crashes := watch.new_crashes():
                findings["crash"] = "\n".join(crashes)
            for kind, details in findings.items():
                self._report(kind, f"seed {seed}, query {number}", case, details)
        session.close()

    def _try_case(self, session: Connection, case: Case) -> dict[str, str]:
        forced = self._options.fallback
        verdict = judge(session, case, forced)
        stats = verdict.stats
        place = "fallback" if stats.fallbacks else "device" if stats.device_runs else "native"
        reason = fallback_reason(session, case, forced) if stats.fallbacks else None
        with self._lock:
            self.places[case.form, place] += 1
            if reason:
                self.fallbacks[re.sub(r"\b\d+\b", "N", reason.partition("\n")[0])] += 1
        findings = {"difference": verdict.difference, "row error": verdict.row_error}
        return {kind: details for kind, details in findings.items() if details}

    def _report(self, kind: str, where: str, case: Case | None, details: str) -> None:
        script = case.script() if case else "(while PostgreSQL's own plan ran)"
        with self._lock:
            self.findings[kind] += 1
            print(f"\n-- {kind.upper()}: {where}\n{script}\n{details}", flush=True)
