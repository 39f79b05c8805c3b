"""What a run found: a table for the terminal, and JSON."""

import statistics
from collections.abc import Callable, Container
from dataclasses import asdict, astuple, dataclass, field
from typing import Any

from driver.answers import same_text, same_values
from driver.measure import Measurement
from driver.profile import Profile
from driver.workload import Query

SYSTEMS = ("pg_gpu", "postgres", "duckdb")


@dataclass
class Result:
    """One query on each system. One that was skipped, failed or cannot run it is not measured."""

    query: Query
    measured: dict[str, Measurement] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    given_up_ms: dict[str, float] = field(default_factory=dict)
    plan: str | None = None
    profile: Profile | None = None

    def best_ms(self, system: str) -> float | None:
        if system in self.measured:
            return self.measured[system].best_ms()
        return self.given_up_ms.get(system)

    def first_ms(self) -> float | None:
        return self.measured["pg_gpu"].runs[0].ms if "pg_gpu" in self.measured else None

    def ran_on_device(self) -> bool:
        return "pg_gpu" in self.measured and self.measured["pg_gpu"].ran_on_device()

    def agreement(self) -> dict[str, bool]:
        """Whether every answer of the first system measured equals that of each of the others."""
        subject, *peers = [system for system in SYSTEMS if system in self.measured] or [""]
        if self.query.differs_in_duckdb:
            peers = [peer for peer in peers if peer != "duckdb"]
        return {peer: self._agree(subject, peer) for peer in peers}

    def is_sound(self) -> bool:
        return not self.errors and all(self.agreement().values())

    def _agree(self, subject: str, peer: str) -> bool:
        same = same_values if peer == "duckdb" else same_text
        expected = self.measured[peer].runs[0].printed
        answers = {run.printed for run in self.measured[subject].runs}
        return all(same(self.query, answer, expected) for answer in answers)


def as_json(results: list[Result], systems: list[str]) -> dict[str, Any]:
    lists = {
        f"{system}_ms": [result.best_ms(system) for result in results]
        if system in systems
        else None
        for system in SYSTEMS
    }
    details = [
        {
            "query": result.query.number,
            "ran_on_device": result.ran_on_device(),
            "answer_agrees_with": result.agreement(),
            "errors": result.errors,
            "given_up_ms": result.given_up_ms,
            "plan": result.plan,
            "profile": result.profile and asdict(result.profile),
            **{system: measured.summary() for system, measured in result.measured.items()},
        }
        for result in results
    ]
    return {"queries": [result.query.number for result in results], **lists, "details": details}


def as_table(results: list[Result], systems: list[str]) -> str:
    peers = [system for system in systems if system != "pg_gpu"] if "pg_gpu" in systems else []
    header = ["query", *(f"{system} ms" for system in systems), *(f"vs {peer}" for peer in peers)]
    first_header = ["first run ms", *(f"vs {peer}" for peer in peers)]
    lines = [[*header, *first_header, "offloaded", "answers"]]
    for result in results:
        times = {system: result.best_ms(system) for system in systems}
        figures = _figures(times, peers, failed=result.errors)
        first = _first_figures(result.first_ms(), times, peers)
        lines.append([f"Q{result.query.number}", *figures, *first, *_remarks(result)])
    if not any(result.errors for result in results):
        totals = {system: _total(results, system) for system in systems}
        first = _first_figures(sum(result.first_ms() or 0 for result in results), totals, peers)
        lines.append(["total", *_figures(totals, peers), *first])
        means = [_mean_ratio(results, p, lambda result: result.best_ms("pg_gpu")) for p in peers]
        first = ["-", *(_mean_ratio(results, peer, Result.first_ms) for peer in peers)]
        lines.append(["geomean", *["-"] * len(systems), *means, *first])
    return aligned(lines)


def as_profile_table(results: list[Result]) -> str:
    """The rest is parsing, messages and returning rows."""
    lines = [["query", "planning", "engine", "kernels", "launches", "floor", "rest"]]
    for result in results:
        if parts := result.profile:
            explained = parts.planning_ms + parts.engine_ms + parts.kernels_ms
            figures = [*astuple(parts), max((result.best_ms("pg_gpu") or 0) - explained, 0)]
            lines.append([f"Q{result.query.number}", *(f"{round(n, 2):g}" for n in figures)])
    return aligned(lines)


def aligned(lines: list[list[str]]) -> str:
    widths = [max(len(cell), 7) + 2 for cell in lines[0]]
    return "\n".join("".join(map(str.rjust, line, widths)) for line in lines)


def _mean_ratio(results: list[Result], peer: str, time: Callable[[Result], float | None]) -> str:
    pairs = [(result.best_ms(peer), time(result)) for result in results]
    ratios = [theirs / ours for theirs, ours in pairs if theirs and ours]
    return f"{statistics.geometric_mean(ratios):.1f}x" if ratios else "-"


def _total(results: list[Result], system: str) -> float | None:
    """None if the system left a query out."""
    times = [ms for result in results if (ms := result.best_ms(system)) is not None]
    return sum(times) if len(times) == len(results) else None


def _figures(
    times: dict[str, float | None], peers: list[str], failed: Container[str] = ()
) -> list[str]:
    ours = times.get("pg_gpu")
    ratios = [f"{ms / ours:.1f}x" if ours and (ms := times[peer]) else "-" for peer in peers]
    shown = [
        "failed" if system in failed else "-" if ms is None else f"{ms:.2f}"
        for system, ms in times.items()
    ]
    return [*shown, *ratios]


def _first_figures(
    first_ms: float | None, times: dict[str, float | None], peers: list[str]
) -> list[str]:
    """Beside the peers' best runs."""
    figures = _figures({**times, "pg_gpu": first_ms}, peers)
    return [f"{first_ms:.1f}" if first_ms else "-", *figures[len(figures) - len(peers) :]]


def _remarks(result: Result) -> list[str]:
    agreement = result.agreement()
    answers = ("equal" if all(agreement.values()) else "DIFFER") if agreement else "-"
    if not (ours := result.measured.get("pg_gpu")):
        return ["-", answers]
    fell_back = any(run.stats["fallbacks"] for run in ours.runs)
    offloaded = "fallback" if fell_back else "yes" if ours.ran_on_device() else "no"
    if offloaded == "yes" and not ours.runs[0].stats["device_runs"]:
        offloaded = "not first"
    return [offloaded, answers]
