"""WITH RECURSIVE, of a few levels."""

from dataclasses import replace

from random_sql.generator import Generator
from random_sql.grouping import grouped
from random_sql.joins import join, link
from random_sql.relations import Relation, Value, select
from random_sql.subqueries import with_subqueries
from random_sql.values import type_name


def _as_column(value: Value, is_distinct: bool) -> Value:
    """Both terms must have just the same type and collation."""
    value = value.canonical() if is_distinct else value
    collation = ' COLLATE "default"' if value.kind in ("text", "bpchar", "texts") else ""
    return replace(value, sql=f"({value.sql})::{type_name(value.kind)}{collation}")


def recursion(g: Generator, most_rows: int, depth: int) -> Relation:
    if g.chance(0.75):
        return _recursion(g, most_rows, depth, [])
    outer = g.source(6, depth - 1)
    inner = _recursion(g, most_rows, depth, outer.columns).named(g.name())
    both = outer.beside(inner, f"{outer.sql} LEFT JOIN LATERAL {inner.sql} ON true", inner.rows)
    return select(g.outputs(outer, 2) + inner.columns, g.where(both), both.rows)


def _recursion(g: Generator, most_rows: int, depth: int, outer: list[Value]) -> Relation:
    """Its terms may use the `outer` columns."""
    name, is_distinct = g.name("q"), g.chance(0.4)
    is_read_plainly = bool(outer) or g.chance(0.4)  # Else its rows may be joined with themselves.
    start = g.source(40 if is_read_plainly and not outer else 6, depth - 1)
    firsts = [_as_column(key, is_distinct) for key in g.over(start.columns + outer).keys(1, 3)]
    anchor = select([Value("0", "int4"), *firsts], g.where(start), start.rows)
    columns = [Value(column.sql, column.kind) for column in anchor.columns]

    source = Relation(name, columns, start.rows).named(g.name())
    level, levels = source.columns[0].sql, g.random.choice([3, 12])
    if g.chance(0.8):
        other = g.source(40 if is_distinct else 6, depth - 1)
        on = link(g, source.columns + outer, other.columns)
        kind = g.random.choice(["JOIN", "JOIN", "LEFT JOIN"])
        source = source.beside(other, f"{source.sql} {kind} {other.sql} ON {on}", other.rows)
        levels = levels if is_distinct else 2
    expressions = g.over(source.columns + outer)
    nexts = [expressions.of(first.kind, g.random.choice([0, 0, 1])) for first in firsts]
    outputs = [Value(f"{level} + 1", "int4"), *(_as_column(v, is_distinct) for v in nexts)]
    step = select(outputs, g.where(source, f"{level} < {levels}"), source.rows)

    rows = Relation(name, columns, 300)
    body = select(columns, f"FROM {name}", rows.rows)
    if not is_read_plainly:
        g.with_queries.append(rows)
        body = g.random.choice([join, with_subqueries, grouped])(g, most_rows, 0)
        g.with_queries.pop()
    union = "UNION" if is_distinct else "UNION ALL"
    return replace(
        body, sql=f"WITH RECURSIVE {name} AS ({anchor.sql} {union} {step.sql}) {body.sql}"
    )
