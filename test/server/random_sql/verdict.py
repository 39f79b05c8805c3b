"""Runs a case with offloading, and says how it went."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import psycopg
from psycopg import sql

from offload import Rows, rows
from places import take_place
from random_sql.cases import Case
from random_sql.planning import Planning
from scratch import Connection

SHOWN_ROWS = 3


@dataclass(frozen=True)
class Failure:
    message: str
    is_of_a_row: bool


@dataclass
class Verdict:
    place: str
    difference: str | None = None
    # A value's own error, which the native plan may merely not have reached.
    row_error: str | None = None
    # PostgreSQL's own plan under the case's settings departs from its answer in just the same way.
    is_shared: bool = False


def judge(
    session: Connection, case: Case, force_fallback: bool = False, both_tiers: bool = False
) -> Verdict:
    """Its place is of all that the server ran since the last verdict or take_place."""
    outcomes = []
    for tier in [{"pg_gpu.compile": "off"}, {"pg_gpu.compile": "always"}] if both_tiers else [{}]:
        planning = replace(case.planning, settings={**case.planning.settings, **tier})
        outcomes += _outcomes(session, planning, "always", force_fallback)
    verdict = Verdict(take_place(session))
    for outcome in outcomes:
        found = outcome.message if isinstance(outcome, Failure) else difference(case, outcome)
        if not found:
            continue
        if _are_alike(case, _outcomes(session, case.planning, "off")[0], outcome):
            verdict.is_shared = True
        elif isinstance(outcome, Failure) and outcome.is_of_a_row:
            verdict.row_error = found
        else:
            verdict.difference = found
    return verdict


def planning_failure(session: Connection, planning: Planning) -> str | None:
    """Plans the query in each way, and runs nothing. An error that `off` also has is none."""
    explain = f"EXPLAIN (VERBOSE) {planning.statement}"
    why_not = sql.SQL("SELECT gpu.why_not({})").format(planning.query).as_string(session)

    def failure(mode: str, statement: str) -> str | None:
        try:
            with _transaction(session, planning, mode):
                session.execute(statement)
        except psycopg.Error as error:
            return _failure_of(session, error).message
        return None

    for mode, statement in ("always", explain), ("auto", explain), ("always", why_not):
        if (found := failure(mode, statement)) and found != failure("off", explain):
            return f"with {mode}, {statement[:18]}: {found}"
    return None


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


def _are_alike(case: Case, native: Rows | Failure, ours: Rows | Failure) -> bool:
    if isinstance(native, Failure) or isinstance(ours, Failure):
        return native == ours
    return difference(replace(case, expected=native), ours) is None


def _outcomes(
    session: Connection, planning: Planning, mode: str, force_fallback: bool = False
) -> list[Rows | Failure]:
    """A prepared query runs twice, since a saved plan must outlive its first use. Of the others,
    some run until the session uses the plan that it has kept."""
    is_repeated = mode != "off" and len(planning.statement) % 3 == 0
    runs = 2 if planning.arguments is not None else 3 if is_repeated else 1
    outcomes: list[Rows | Failure] = []
    try:
        with _transaction(session, planning, mode, force_fallback):
            for _ in range(runs):
                outcomes.append(rows(session, planning.statement))
    except psycopg.Error as error:
        outcomes.append(_failure_of(session, error))
    return outcomes


@contextmanager
def _transaction(
    session: Connection, planning: Planning, mode: str, force_fallback: bool = False
) -> Iterator[None]:
    # No fragment runs on a device at this level, but `always` still plans them.
    begin = "BEGIN ISOLATION LEVEL SERIALIZABLE" if force_fallback else "BEGIN"
    try:
        # In one message, since an assertion build checks all its memory after each.
        session.execute(
            "; ".join([begin, f"SET LOCAL pg_gpu.offload = {mode}", *planning.preparation])
        )
        yield
    finally:
        if not session.closed:
            session.execute("COMMIT")  # Only a commit warns of what was not released.


def _failure_of(session: Connection, error: psycopg.Error) -> Failure:
    if session.closed:
        raise error
    message = f"error {error.sqlstate}: {error.diag.message_primary}"
    # PostgreSQL files NaN as an integer under features that it lacks.
    return Failure(message, isinstance(error, psycopg.DataError) or "cannot convert" in message)


def _shown(row: tuple[str | None, ...]) -> str:
    return " | ".join("NULL" if value is None else repr(value[:80]) for value in row)
