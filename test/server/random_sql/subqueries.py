"""Subqueries in expressions, and LATERAL ones."""

from dataclasses import replace

from random_sql.aggregates import Aggregates
from random_sql.expressions import COMPARISONS
from random_sql.generator import Generator
from random_sql.joins import comparable, link, source_or_join
from random_sql.relations import Relation, Source, Value, select

MOST_PAIRS = 20_000  # Of an outer and an inner row, which a native plan may visit one by one.


def with_subqueries(g: Generator, most_rows: int, depth: int) -> Relation:
    source = g.source(min(most_rows, 300), depth)
    outputs, conditions = g.outputs(source, 3), []
    for _ in range(g.random.choice([1, 1, 2])):
        if g.chance(0.3):
            outputs.append(scalar(g, source.columns, source.rows, depth))
            continue
        test = condition(g, source.columns, source.rows, depth)
        if g.chance(0.3):
            case = Value(f"CASE WHEN {test} THEN 1 ELSE 0 END", "int4")
            outputs.append(g.random.choice([Value(test, "bool"), case]))
        else:
            other = g.over(source.columns).condition(0)
            conditions.append(f"({test} OR {other})" if g.chance(0.25) else test)
    return select(outputs, g.where(source, *conditions), source.rows)


def lateral(g: Generator, most_rows: int, depth: int) -> Relation:
    outer = g.source(min(most_rows, 300), depth)
    inner, rest = _body(g, outer.columns, outer.rows, depth, correlation=1)
    outputs = [*g.outputs(inner, 2), g.over(inner.columns + outer.columns).any(1)]
    if g.chance(0.4):
        aggregates = Aggregates(g.over(inner.columns))
        query = select([aggregates.any(), aggregates.any()], rest, 1)
    elif outer.rows * inner.rows <= most_rows * 4 and g.chance(0.4):
        query = select(outputs, rest, inner.rows // 4 + 1)
    else:
        query = select(outputs, f"{rest} {_first_rows(g, inner, g.random.randint(1, 3))}", 2)
    right = query.named(g.name())
    kind = g.random.choice(["JOIN", "LEFT JOIN"])
    on = "true" if g.chance(0.8) else g.over(outer.columns + right.columns).condition(0)
    sql = f"{outer.sql} {kind} LATERAL {right.sql} ON {on}"
    source = outer.beside(right, sql, outer.rows * right.rows)
    return select(g.outputs(outer, 2) + right.columns, g.where(source), source.rows)


def scalar(g: Generator, outer: list[Value], outer_rows: int, depth: int) -> Value:
    inner, rest = _body(g, outer, outer_rows, depth, correlation=0.75)
    if g.chance(0.65):
        result = Aggregates(g.over(inner.columns)).any()
    else:
        result = g.over(inner.columns + (outer if g.chance(0.2) else [])).any(1)
        rest += " " + _first_rows(g, inner, 1)
    return replace(result, sql=f"(SELECT {result.sql} {rest})")


def condition(g: Generator, outer: list[Value], outer_rows: int, depth: int) -> str:
    form = g.random.choice(["EXISTS", "EXISTS", "IN", "IN", "row", "quantified", "scalar"])
    negated, comparison = g.random.choice(["", "NOT "]), g.random.choice(COMPARISONS)
    if form == "scalar":
        result = scalar(g, outer, outer_rows, depth)
        return f"({comparable(g, [result], outer)[1].sql} {comparison} {result.sql})"
    inner, rest = _body(g, outer, outer_rows, depth, correlation=0.95 if form == "EXISTS" else 0.4)
    if form == "EXISTS":
        return f"({negated}EXISTS (SELECT 1 {rest}))"
    pairs = [comparable(g, outer, inner.columns) for _ in range(2 if form == "row" else 1)]
    left, right = (", ".join(value.sql for value in side) for side in zip(*pairs, strict=True))
    quantifier = f"{comparison} {g.random.choice(['ANY', 'ALL'])}"
    test = quantifier if form == "quantified" else f"{negated}IN"
    return f"(({left}) {test} (SELECT {right} {rest}))"


def _body(
    g: Generator, outer: list[Value], outer_rows: int, depth: int, correlation: float
) -> tuple[Source, str]:
    """A subquery's source, and its FROM and WHERE."""
    inner = source_or_join(g, min(MOST_PAIRS // max(outer_rows, 1), 300), depth - 1)
    conditions = [link(g, inner.columns, outer)] if g.chance(correlation) else []
    if depth > 0 and g.chance(0.25):
        visible = inner.columns + (outer if g.chance(0.4) else [])
        conditions.append(condition(g, visible, outer_rows * inner.rows // 4, depth - 1))
    return inner, g.where(inner, *conditions)


def _first_rows(g: Generator, source: Source, count: int) -> str:
    keys = g.over(source.columns).sort_keys(0, 2) + source.total_order
    return f"ORDER BY {', '.join(keys)} LIMIT {count}" + (" OFFSET 1" if g.chance(0.15) else "")
