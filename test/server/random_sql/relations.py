"""What the parts of a query know of each other."""

from __future__ import annotations

from dataclasses import dataclass, replace

from random_sql.values import CANONICAL_FORM


@dataclass(frozen=True)
class Value:
    """A column or an expression."""

    sql: str
    kind: str
    is_canonical: bool = False  # Known never to hold both 1.0 and 1.00, or the like.

    @property
    def is_ambiguous(self) -> bool:
        return self.kind in CANONICAL_FORM and not self.is_canonical

    def canonical(self) -> Value:
        """The same whichever of some equal values a plan has kept."""
        if not self.is_ambiguous:
            return self
        return Value(CANONICAL_FORM[self.kind].format(self.sql), self.kind, is_canonical=True)

    def total_order(self) -> list[str]:
        """Sort keys under which only values that print alike tie."""
        return [self.sql, f'({self.sql})::text COLLATE "C"'] if self.is_ambiguous else [self.sql]


@dataclass(frozen=True)
class Source:
    """An item of FROM."""

    sql: str
    columns: list[Value]
    rows: int  # A guess, which keeps joins and subqueries quick.
    total_order: list[str]  # Only rows that are alike in every column tie under these keys.
    has_twins: bool  # Whether there may be such rows.

    def beside(self, other: Source, sql: str, rows: int) -> Source:
        order = self.total_order + other.total_order
        twins = self.has_twins or other.has_twins
        return Source(sql, self.columns + other.columns, rows, order, twins)


@dataclass(frozen=True)
class Relation:
    """A table, a WITH query's name or a whole query, with its columns by their bare names."""

    sql: str
    columns: list[Value]
    rows: int
    has_id: bool = False  # A unique column `id`.
    is_ordered: bool = False

    def named(self, alias: str) -> Source:
        columns = [replace(column, sql=f"{alias}.{column.sql}") for column in self.columns]
        order = [key for column in columns for key in column.total_order()]
        item = self.sql if self.sql.isidentifier() else f"({self.sql})"
        keys = [f"{alias}.id"] if self.has_id else order
        return Source(f"{item} AS {alias}", columns, self.rows, keys, has_twins=not self.has_id)


def select(outputs: list[Value], rest: str, rows: int, modifier: str = "") -> Relation:
    """SELECT, with the outputs named o0, o1 and so on."""
    listed = ", ".join(f"{output.sql} AS o{i}" for i, output in enumerate(outputs))
    columns = [replace(output, sql=f"o{i}") for i, output in enumerate(outputs)]
    return Relation(f"SELECT {modifier}{listed} {rest}", columns, rows)


def listed(values: list[Value]) -> str:
    return ", ".join(value.sql for value in values)
