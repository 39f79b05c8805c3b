"""A long run of random queries, which goes on after a difference or a crash."""

import shutil
import threading
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random

import psycopg

from crashes import SURVIVING, CrashWatch, connect_after_recovery
from random_sql.cases import Case, Cases, TextCases
from random_sql.planning import Planning
from random_sql.verdict import Verdict, judge, planning_failure
from scratch import Cluster, Connection, Settings, give_to_server, settings_for_tests

QUERIES_PER_SEED = 50
DATABASE = "fuzz"

Findings = dict[str, str | None]  # What went wrong, by its kind.


def prepare_settings(kernel_cache: Path) -> Settings:
    """The compiler's path is in each kernel's key, so it is the same for all jobs and runs."""
    settings = {**settings_for_tests(kernel_cache), **SURVIVING, "jit": "off"}
    folder = kernel_cache / "compiler"
    shutil.rmtree(folder, ignore_errors=True)  # Its precompiled prelude may be another build's.
    compiler = shutil.copy(Path(__file__).with_name("precompiling.sh"), give_to_server(folder))
    return {**settings, "pg_gpu.host_compiler": compiler, "statement_timeout": "1min"}


def cases_for(options: Namespace, seed: int) -> Cases | TextCases:
    if options.texts:
        return TextCases(seed)
    return Cases(seed, options.forms, options.depth, options.plan_only or 1)


class Campaign:
    def __init__(self, options: Namespace) -> None:
        self.stopping = threading.Event()
        self.places: Counter[tuple[str, str]] = Counter()  # By form, and by where it ran.
        self.fallbacks: Counter[str] = Counter()
        self.findings: Counter[str] = Counter()
        self.shared = 0  # Changes of an answer that PostgreSQL's own plan has too.
        self._options = options
        self._lock = threading.Lock()
        self._batches = [
            (options.seed + i, min(QUERIES_PER_SEED, options.queries - start))
            for i, start in enumerate(range(0, options.queries, QUERIES_PER_SEED))
        ]

    def work(self, settings: Settings) -> None:
        """One job. It has a server to itself, since take_place counts all sessions."""
        with Cluster({**settings, **dict(self._options.set)}) as cluster:
            cluster.psql("CREATE EXTENSION pg_gpu", "template1")
            cluster.wait_for_engine("template1")
            watch = CrashWatch(cluster)
            while batch := self._next_batch():
                cluster.psql(f"CREATE DATABASE {DATABASE}")
                self._try_seed(cluster, watch, *batch)
                cluster.psql(f"DROP DATABASE {DATABASE} WITH (FORCE)")
                self._report({}, watch, f"seed {batch[0]}", "(as the session ended)")

    def _next_batch(self) -> tuple[int, int] | None:
        with self._lock:
            return self._batches.pop(0) if self._batches and not self.stopping.is_set() else None

    def _try_seed(self, cluster: Cluster, watch: CrashWatch, seed: int, count: int) -> None:
        options = self._options
        cases = cases_for(options, seed)
        session = cluster.connect(DATABASE)
        cases.create_tables(session)

        def attempt(step: Callable[[Connection], Findings], where: str, script: str) -> None:
            nonlocal session
            try:
                findings = step(session)
            except psycopg.OperationalError as error:
                if not session.closed:
                    raise
                findings = {"crash": str(error)}
                session = connect_after_recovery(cluster, DATABASE)
            self._report(findings, watch, where, script)

        for number in range(1, count + 1):
            if self.stopping.is_set():
                break
            where = f"seed {seed}, query {number}"
            try:
                case = cases.draw(session)
            except psycopg.OperationalError as error:
                session = connect_after_recovery(cluster, DATABASE)
                self._report({"crash": str(error)}, watch, where, "(in PostgreSQL's own plan)")
                continue
            if options.plan_only:
                self._count(case, Verdict("planned"))
                for each in case.plannings:
                    attempt(partial(self._plan, each), where, each.script())
            else:
                both_tiers = Random(where).random() < options.compiled
                attempt(partial(self._run, case, both_tiers), where, case.planning.script())
        session.close()

    def _plan(self, planning: Planning, session: Connection) -> Findings:
        return {"difference": planning_failure(session, planning)}

    def _run(self, case: Case, both_tiers: bool, session: Connection) -> Findings:
        verdict = judge(session, case, self._options.fallback, both_tiers)
        self._count(case, verdict)
        return {"difference": verdict.difference, "row error": verdict.row_error}

    def _count(self, case: Case, verdict: Verdict) -> None:
        place, _, reason = verdict.place.partition(": ")
        with self._lock:
            self.places[case.form, place] += 1
            self.shared += verdict.is_shared
            if reason:
                self.fallbacks[reason] += 1

    def _report(self, findings: Findings, watch: CrashWatch, where: str, script: str) -> None:
        if crashes := watch.new_crashes():
            findings["crash"] = "\n".join(crashes)
        with self._lock:
            for kind, details in findings.items():
                if details:
                    self.findings[kind] += 1
                    print(f"\n-- {kind.upper()}: {where}\n{script}\n{details}", flush=True)
