"""Where statements ran, and the records of it in test/places."""

import re
from pathlib import Path

from offload import value
from scratch import Connection

RECORDS = Path(__file__).parents[1] / "places"
NEWEST = 18


def take_place(session: Connection) -> str:
    """`device`, `fallback: REASON` or `native`, for all that the server ran since the last call."""
    cursor = session.execute(
        """SELECT device_runs, fallback_reasons FROM gpu.statements;
           SELECT gpu.reset_statements()"""
    )
    counts = cursor.fetchall()
    reasons = {_in_general(reason) for _, fallbacks in counts for reason in fallbacks or {}}
    if reasons:
        return f"fallback: {'; '.join(sorted(reasons))}"
    return "device" if any(runs for runs, _ in counts) else "native"


def _in_general(reason: str) -> str:
    return re.sub(r"\b\d+\b", "N", reason.partition("\n")[0])


def assert_recorded(session: Connection, name: str, lines: list[str], rewrite: bool) -> None:
    """Runs on an older server, or in pieces, have a record of their own where they differ."""
    major = session.info.server_version // 10000
    is_in_pieces = value(session, "SHOW pg_gpu.piece_size") != "0"
    variant = ".pieces" if is_in_pieces else f".{major}" if major != NEWEST else ""
    common, own = RECORDS / f"{name}.txt", RECORDS / f"{name}{variant}.txt"
    found = "".join(f"{line}\n" for line in lines)
    if rewrite:
        own.unlink(missing_ok=True)
        if not common.exists():
            common.write_text(found)
        elif common.read_text() != found:
            own.write_text(found)
    record = own if own.exists() else common
    advice = "if that is right, run the test with --record-places"
    assert record.exists(), f"there is no {record}: run the test with --record-places"
    assert found == record.read_text(), f"not where {record} says; {advice}"
