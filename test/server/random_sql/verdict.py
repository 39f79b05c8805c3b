"""Runs a case with offloading, and says how it went."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psycopg

from offload import Rows, Stats, counting, nodes, offloading, plan, rows
from random_sql.cases import Case
from scratch import Connection

SHOWN_ROWS = 3


@dataclass
class Verdict:
    stats: Stats
    difference: str | None = None
    # A value's own error, which the native plan may merely not have reached.
    row_error: str | None = None


def judge(session: Connection, case: Case, force_fallback: bool = False) -> Verdict:
    with counting(session) as stats:
        verdict = Verdict(stats)
        try:
            with _offloaded(session, force_fallback):
                verdict.difference = difference(case, rows(session, case.query))
        except psycopg.Error as error:
            if session.closed:
                raise
            message = f"error {error.sqlstate}: {error.diag.message_primary}"
            # PostgreSQL files NaN as an integer under features that it lacks.
            if isinstance(error, psycopg.DataError) or "cannot convert" in message:
                verdict.row_error = message
            else:
                verdict.difference = message
    return verdict


def fallback_reason(session: Connection, case: Case, force_fallback: bool = False) -> str:
    """Runs the query again, since only EXPLAIN ANALYZE gives the reason."""
    reasons = []
    with suppress(psycopg.DatabaseError), _offloaded(session, force_fallback):
        reasons = [n["Fallback"] for n in nodes(plan(session, case.query)) if "Fallback" in n]
    return str(reasons[0]) if reasons else "(not in EXPLAIN)"


def difference(case: Case, actual: Rows) -> str | None:
    missing = Counter(case.expected) - Counter(actual)
    surplus = Counter(actual) - Counter(case.expected)
    if missing or surplus:
        lines = [f"{len(case.expected)} rows with off, {len(actual)} with always"]
        lines += [f"only with off:    {_shown(row)}" for row in list(missing)[:SHOWN_ROWS]]
        lines += [f"only with always: {_shown(row)}" for row in list(surplus)[:SHOWN_ROWS]]
        return "\n".join(lines)
    if case.is_ordered:
        for number, (native, ours) in enumerate(zip(case.expected, actual, strict=True), 1):
            if native != ours:
                shown = f"with off:    {_shown(native)}\nwith always: {_shown(ours)}"
                return f"the order differs from row {number}\n{shown}"
    return None


@contextmanager
def _offloaded(session: Connection, force_fallback: bool) -> Iterator[None]:
    with offloading(session, "always"):
        if force_fallback:
            # No fragment runs on a device at this level, but `always` still plans them.
            with session.transaction():
                session.execute("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE")
                yield
        else:
            yield


def _shown(row: tuple[str | None, ...]) -> str:
    return " | ".join("NULL" if value is None else repr(value[:80]) for value in row)
