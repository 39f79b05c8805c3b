"""Queries with GROUP BY, grouping sets or aggregates alone."""

from random_sql import subqueries
from random_sql.aggregates import Aggregates
from random_sql.generator import Generator
from random_sql.joins import source_or_join
from random_sql.relations import Relation, Source, Value, listed, select


def grouped(g: Generator, most_rows: int, depth: int) -> Relation:
    source = source_or_join(g, max(most_rows, 300), depth)
    keys = g.over(source.columns).keys(0, 3 if most_rows > 100 else 1)
    return aggregated(g, source, keys, listed(keys), [], depth)


def grouping_sets(g: Generator, most_rows: int, depth: int) -> Relation:
    source = source_or_join(g, max(most_rows, 300), depth)
    # Bare columns: before version 18, PostgreSQL may confuse a key with a part of another.
    count = min(len(source.columns), g.random.randint(1, 3 if most_rows > 100 else 1))
    keys = g.random.sample(source.columns, count)
    subsets = [keys, *(g.random.sample(keys, g.random.randint(0, count)) for _ in range(2))]
    sets = ", ".join(f"({listed(subset)})" for subset in subsets)
    clauses = [f"ROLLUP ({listed(keys)})", f"CUBE ({listed(keys)})", f"GROUPING SETS ({sets})"]
    clauses.append(f"{keys[0].sql}, ROLLUP ({listed(keys[1:] or keys)})")
    level = [Value(f"grouping({listed(keys)})", "int4")] if g.chance(0.7) else []
    return aggregated(g, source, keys, g.random.choice(clauses), level, depth)


def aggregated(
    g: Generator, source: Source, keys: list[Value], clause: str, extra: list[Value], depth: int
) -> Relation:
    aggregates = Aggregates(g.over(source.columns))
    calls = [aggregates.any() for _ in range(g.random.randint(1, 4))]
    shown_keys = [key.canonical() for key in keys if g.chance(0.9)]
    outputs = shown_keys + extra + calls
    if g.chance(0.2):
        outputs.append(g.over(outputs).any(1))
    groups = min(source.rows, 7 ** len(keys)) + 1
    rest = g.where(source) + (f" GROUP BY {clause}" if clause else "")
    if g.chance(0.15):
        rest += f" HAVING {g.over([*outputs, aggregates.any()]).condition(0)}"
    elif g.chance(0.15):
        # A subquery may name a grouped column, but not a grouped expression.
        visible = [key.canonical() for key in keys if key in source.columns]
        visible = visible or [Value("2", "int4")]
        result = subqueries.scalar(g, visible, groups, depth - 1)
        tests = [
            subqueries.condition(g, visible, groups, depth - 1),
            f"{g.over(calls).of(result.kind, 0).sql} >= {result.sql}",
        ]
        rest += f" HAVING {g.random.choice(tests)}"
    return select(outputs, rest, groups)
