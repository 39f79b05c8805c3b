"""The state in which a query is drawn, and the choice of what it reads.

`most_rows` bounds the rows of a query or a source, roughly, and `depth` the nesting beneath it.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from random import Random

from random_sql.expressions import Expressions
from random_sql.relations import Relation, Source, Value, select

Form = Callable[["Generator", int, int], Relation]


class Generator:
    def __init__(self, random: Random, tables: list[Relation], nested_forms: list[Form]) -> None:
        self.random = random
        self.with_queries: list[Relation] = []  # Those in scope.
        self._tables = tables
        self._nested_forms = nested_forms
        self._names = itertools.count(1)
        # Some queries are to be offloaded only in part.
        self._native_share = random.choice([0, 0, 0, 0.15])
        # Most should have rows to work on, but each operator must also meet none.
        self._least_weight = random.choice([0.5] * 5 + [100])

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def name(self, prefix: str = "r") -> str:
        return f"{prefix}{next(self._names)}"

    def over(self, columns: list[Value]) -> Expressions:
        return Expressions(self.random, columns, self._native_share)

    def query(self, most_rows: int, depth: int) -> Relation:
        return self.random.choice(self._nested_forms)(self, most_rows, depth)

    def source(self, most_rows: int, depth: int) -> Source:
        """A table, a WITH query or a subquery."""
        if self.with_queries and self.chance(0.8):
            relation = self.random.choice(self.with_queries)
        elif depth > 0 and self.chance(0.5):
            relation = self.query(most_rows, depth - 1)
        else:
            relation = self.table(most_rows)
        return relation.named(self.name())

    def outputs(self, source: Source, most: int = 4) -> list[Value]:
        expressions, count = self.over(source.columns), self.random.randint(2, most)
        return [expressions.any(self.random.choice([0, 0, 1, 2])) for _ in range(count)]

    def where(self, source: Source, *conditions: str) -> str:
        """FROM, and WHERE with these conditions and perhaps one more."""
        if self.chance(0.35):
            conditions += (self.over(source.columns).condition(),)
        return f"FROM {source.sql}" + (f" WHERE {' AND '.join(conditions)}" if conditions else "")

    def canonical(self, query: Relation) -> Relation:
        """For a query that keeps any one of several equal rows."""
        if not any(column.is_ambiguous for column in query.columns):
            return query
        source = query.named(self.name())
        outputs = [column.canonical() for column in source.columns]
        return select(outputs, f"FROM {source.sql}", query.rows)

    def table(self, most_rows: int) -> Relation:
        fitting = [table for table in self._tables if table.rows <= max(most_rows, 6)]
        weights = [min(table.rows, 60) + self._least_weight for table in fitting]
        return self.random.choices(fitting, weights)[0]
