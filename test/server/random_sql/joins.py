"""Joins of every kind, and the conditions that tie two sets of columns together."""

from random_sql.expressions import COMPARISONS
from random_sql.generator import Generator
from random_sql.relations import Relation, Source, Value, select
from random_sql.values import family

KINDS = ("JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN", "FULL JOIN")


def comparable(g: Generator, left: list[Value], right: list[Value]) -> tuple[Value, Value]:
    """A value of each side, of kinds that compare."""
    kinds = {kind for column in right for kind in family(column.kind)}
    first = g.over([column for column in left if column.kind in kinds] or left).key()
    return first, g.over(right).among(family(first.kind), g.random.choice([0, 0, 0, 1]))


def equality(g: Generator, left: list[Value], right: list[Value]) -> str:
    first, second = comparable(g, left, right)
    return f"{first.sql} = {second.sql}"


def link(g: Generator, left: list[Value], right: list[Value], by_equality: bool = False) -> str:
    """A join's condition, or a subquery's correlation."""
    first, second = comparable(g, left, right)
    upper = g.over(right).among(family(first.kind), 1)
    loose = [
        f"{first.sql} IS NOT DISTINCT FROM {second.sql}",
        f"{first.sql} {g.random.choice(COMPARISONS[1:])} {second.sql}",
        f"{first.sql} BETWEEN {second.sql} AND {upper.sql}",
        f"{first.sql} >= {second.sql} AND {first.sql} < {upper.sql}",
        f"({first.sql} = {second.sql} OR {equality(g, left, right)})",
    ]
    if not by_equality and g.chance(0.3):
        return g.random.choice(loose)
    further = [equality(g, left, right), g.random.choice(loose), g.over(left + right).condition()]
    return " AND ".join([equality(g, left, right), *(c for c in further if g.chance(0.17))])


def joined(g: Generator, most_rows: int, depth: int) -> Source:
    source = _join(g, g.source(min(most_rows, g.random.choice([40, 300])), depth), most_rows, depth)
    if source.rows * 2 <= most_rows and g.chance(0.4):
        return _join(g, source, most_rows, depth - 1)
    return source


def join(g: Generator, most_rows: int, depth: int) -> Relation:
    source = joined(g, most_rows, depth)
    return select(g.outputs(source, 6), g.where(source), source.rows)


def source_or_join(g: Generator, most_rows: int, depth: int) -> Source:
    return joined(g, most_rows, depth - 1) if g.chance(0.25) else g.source(most_rows, depth)


def _join(g: Generator, left: Source, most_rows: int, depth: int) -> Source:
    room = most_rows // max(left.rows, 1)
    if g.chance(0.07):
        right = g.source(room, depth)
        return left.beside(right, f"({left.sql} CROSS JOIN {right.sql})", left.rows * right.rows)
    right = g.source(room * 4, depth)
    kind = g.random.choice(KINDS)
    # PostgreSQL has no full join without an equality.
    on = link(g, left.columns, right.columns, by_equality=kind == "FULL JOIN")
    first, second = g.random.sample([left, right], 2)
    rows = max(left.rows * right.rows // 4, left.rows, right.rows)
    return first.beside(second, f"({first.sql} {kind} {second.sql} ON {on})", rows)
