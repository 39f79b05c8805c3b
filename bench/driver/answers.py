"""Compares answers, given as CSV with a header. Rows that tie in ORDER BY may change places."""

import csv
import io
import math
from decimal import Decimal, InvalidOperation
from itertools import groupby

from driver.workload import Query

Row = list[str]


def same_text(query: Query, actual: str, expected: str) -> bool:
    """Byte for byte, as two plans of PostgreSQL agree."""
    return _rows(query, actual) == _rows(query, expected)


def same_values(query: Query, actual: str, duckdb: str) -> bool:
    """By value: DuckDB pads no char(n), and divides in floating point."""
    ours, theirs = _rows(query, actual)[1:], _rows(query, duckdb)[1:]
    return [len(row) for row in ours] == [len(row) for row in theirs] and all(
        _same_value(a, b, query.rounds)
        for our_row, their_row in zip(ours, theirs, strict=True)
        for a, b in zip(our_row, their_row, strict=True)
    )


def _rows(query: Query, printed: str) -> list[Row]:
    """The header, then the rows with each run of ties sorted."""
    # A lone NULL is printed as an empty line.
    header, *rows = (row or [""] for row in csv.reader(io.StringIO(printed)))
    if query.tie_columns is None:
        return [header, *rows]
    keys = [header.index(column) for column in query.tie_columns]
    ties = groupby(rows, lambda row: [row[key] for key in keys])
    return [header, *(row for _, tied in ties for row in sorted(tied))]


def _same_value(ours: str, theirs: str, rounded: bool) -> bool:
    try:
        a, b = Decimal(ours), Decimal(theirs)
    except InvalidOperation:
        return ours.rstrip(" ") == {"True": "t", "False": "f"}.get(theirs, theirs.rstrip(" "))
    decimals = len(ours.partition(".")[2])
    if rounded and decimals and abs(a - b) <= Decimal(10) ** -decimals:
        return True
    # Sums are exact on both sides, with at most six decimals; only a quotient has more.
    return math.isclose(a, b, rel_tol=1e-12) if decimals > 6 else a == b
